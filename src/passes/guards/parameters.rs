//! Mends one fault in the passing of parameters, and warns of two that no local change can mend.
//!
//! A kernel reads a `byval` parameter in place unless LLVM sees a write to it. It overlooks
//! atomics, and whatever is done through a `freeze`.

use crate::ir::{Editor, Function, Layout, Op, Passing, Reach, Recipe, Type, Users, Value};
use crate::passes::ir_stage::Job;

pub fn run(editor: &mut Editor, job: &mut Job) {
    let function = editor.function;
    if function.has_odd_signature {
        job.warn("LLVM 22 passes vectors and aggregates of odd integers, such as <8 x i1>, out of bounds or only in part; pass whole bytes, or have the function inlined");
    }
    if function.values.iter().any(|data| data.op == Op::NextArgument && data.ty == Type::Integer(8))
    {
        job.warn("LLVM 22 steps too far after a va_arg of i8; pass an i32");
    }

    let users = std::cell::OnceCell::new();
    for (index, &layout) in function.layouts.iter().enumerate().filter(|_| function.is_kernel) {
        let parameter = Value::new(index);
        let Some(Layout { bytes, align }) = layout else { continue };
        let users = users.get_or_init(|| function.users());
        if function[parameter].op == Op::Argument(Passing::ReadOnlyCopy) {
            thaw(editor, users, parameter);
            continue;
        }
        if !is_written_unseen(function, users, parameter) {
            continue;
        }
        editor.step(
            "Copied",
            None,
            format!("copied parameter {index} to the stack, since it may be written"),
        );
        let mut code = editor.before(function.start());
        let (to, bytes) =
            (code.make(Recipe::Slot { bytes, align }), code.integer(Type::LONG, bytes as i64));
        code.make(Recipe::Move {
            to,
            from: parameter,
            bytes,
            align,
            may_overlap: false,
            is_volatile: false,
        });
        editor.redirect(parameter, &users[parameter], to);
    }
}

/// A parameter that is never written may have to stay in place, so the `freeze` goes instead.
fn thaw(editor: &mut Editor, users: &Users, parameter: Value) {
    let function = editor.function;
    for pointer in Reach::of(function, users, &[parameter]).pointers {
        if function[pointer].op == Op::Freeze {
            editor.step("Thawed", Some(pointer), "took a freeze off the address of a parameter");
            editor.replace(pointer, function[pointer].operands[0]);
        }
    }
}

fn is_written_unseen(function: &Function, users: &Users, parameter: Value) -> bool {
    let reach = Reach::of(function, users, &[parameter]);
    reach.pointers.iter().any(|&pointer| function[pointer].op == Op::Freeze)
        || reach.uses.iter().any(|used| matches!(function[used.user].op, Op::Atomic(_)))
}
