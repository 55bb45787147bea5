//! Finds the address space of the generic pointers at which LLVM's own inference stops: those that
//! are loaded, made of an integer, passed in or returned.
//!
//! Each is cast to its space and back, and LLVM carries that on to the accesses. A generic access
//! costs a little more, and a generic atomic becomes a test of its address with a path for each space.

mod origins;

use index_vec::IndexVec;

use super::Data;
use super::ir_stage::Member;
use crate::gpu::{Format, Space, atomics};
use crate::ir::{
    Combine, Computation, Editor, Function, Op, Ordering, Passing, Reach, Recipe, Scope, Type,
    Update, Usage, Users, Value, spaces,
};
use origins::Origins;

pub fn run(members: &mut [Member], data: &dyn Data) {
    let functions: Vec<&Function> = members.iter().map(|member| member.editor.function).collect();
    if !functions.iter().any(|function| {
        function
            .values
            .indices()
            .any(|value| is_root(function, value) || scoped_atomic(function, value).is_some())
    }) {
        return;
    }
    let users: Vec<Users> = functions.iter().map(|function| function.users()).collect();
    let variables: Vec<_> = data.variables().into_iter().map(|(_, variable)| variable).collect();
    let solution = origins::solve(&functions, &users, &variables);

    for (index, Member { editor, job, .. }) in members.iter_mut().enumerate() {
        let function = functions[index];
        let (known, is_accessed) = (spaces(function), accessed(function));
        for root in function.values.indices().filter(|&value| {
            is_root(function, value) && is_accessed[value] && known[value] == Space::Generic
        }) {
            let (
                Some(space @ (Space::Global | Space::Shared | Space::Local | Space::Constant)),
                Some(next),
            ) = (solution.values[index][root].only(), function.after(root))
            else {
                let cause = match solution.leaks[index] {
                    _ if !function.is_kernel && !function.is_private => {
                        "not all the function's callers are known; make it static, or inline it"
                            .into()
                    }
                    Some((leaker, _)) if matches!(function[root].op, Op::Load(_)) => {
                        format!(
                            "'{}' may put a shared or local address into memory; keep such addresses in variables",
                            functions[leaker].name
                        )
                    }
                    _ => "it may point into several spaces; give each its own code".into(),
                };
                job.missed(
                    "Generic",
                    Some(root),
                    format!("accesses through this pointer stay generic, since {cause}"),
                );
                continue;
            };
            // PTX has no atomics on the stack or on constants, and LLVM does not mend them all.
            let is_atomic = || {
                Reach::of(function, &users[index], &[root])
                    .uses
                    .iter()
                    .any(|used| used.usage == Usage::Ordered)
            };
            if matches!(space, Space::Local | Space::Constant) && is_atomic() {
                continue;
            }
            editor.step(
                "Space",
                Some(root),
                format!("found that a pointer is {}", format!("{space:?}").to_lowercase()),
            );
            let mut code = editor.before(next);
            let narrow = code.reinterpret(root, Type::Pointer(space));
            let to = code.reinterpret(narrow, Type::GENERIC);
            editor.redirect(root, &users[index][root], to);
        }
        // The scope is lost again unless the late stage prints it.
        if job.options.atomic_scopes {
            open_scoped_atomics(editor, &solution.values[index]);
        }
    }
}

/// LLVM has the intrinsics with a scope only for generic addresses. An `atomicrmw` can have a space.
fn open_scoped_atomics(editor: &mut Editor, origins: &IndexVec<Value, Origins>) {
    let function = editor.function;
    for (call, data) in function.values.iter_enumerated() {
        let Some((combine, scope)) = scoped_atomic(function, call) else { continue };
        let Some(space @ (Space::Global | Space::Shared)) = origins[data.operands[0]].only() else {
            continue;
        };
        editor.step("Atomic", Some(call), "gave an atomic with a scope its address space");
        let (mut code, update) = (
            editor.before(call),
            Update { combine, ordering: Ordering::Relaxed, scope, is_in_cluster: false },
        );
        let address = code.reinterpret(data.operands[0], Type::Pointer(space));
        let new = code.make(Recipe::Update { update, address, value: data.operands[1] });
        editor.replace(call, new);
    }
}

fn scoped_atomic(function: &Function, call: Value) -> Option<(Combine, Scope)> {
    let found = atomics::scoped_intrinsic(function.intrinsic(call)?)?;
    let is_plain = matches!(
        function[call].ty,
        Type::WORD | Type::LONG | Type::Float(Format::Single | Format::Double)
    );
    (is_plain && function[function[call].operands[0]].ty == Type::GENERIC).then_some(found)
}

fn is_root(function: &Function, value: Value) -> bool {
    function[value].ty == Type::GENERIC
        && match function[value].op {
            Op::Argument(passing) => passing == Passing::Direct && !function.is_kernel,
            Op::Load(_)
            | Op::IntegerToPointer
            | Op::Call(_)
            | Op::Atomic(_)
            | Op::Compute(Computation::Extract) => true,
            _ => false,
        }
}

/// The pointers from which LLVM would carry a space on to an access.
fn accessed(function: &Function) -> IndexVec<Value, bool> {
    let mut pending: Vec<Value> = vec![];
    for data in &function.values {
        match &data.op {
            Op::Load(_) | Op::Atomic(_) => pending.extend(data.operands.first()),
            Op::Store(_) => pending.push(data.operands[1]),
            Op::Call(call) if call.behaviour.memory.is_some() => {
                pending.extend(data.operands.iter().take(2))
            }
            _ => {}
        }
    }
    let mut is_accessed = function.map(false);
    while let Some(pointer) = pending.pop() {
        if !std::mem::replace(&mut is_accessed[pointer], true)
            && matches!(function[pointer].op, Op::Derive(_) | Op::Phi(_) | Op::Select)
        {
            pending.extend(&function[pointer].operands);
        }
    }
    is_accessed
}
