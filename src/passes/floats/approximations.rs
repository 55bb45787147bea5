//! Keeps ptxas from computing an approximate instruction itself.
//!
//! It does that where it finds the operand to be a constant, and more exactly than the GPU would. Whether it finds
//! that depends on the build: a specialised size is a constant, and so is the counter of a loop that it unrolls. So an
//! operand that comes of constants alone is mixed with a zero that only the launch knows. One that is written as a
//! constant is that in every build, and stays.

use index_vec::IndexVec;

use crate::ir::{
    Binary, Builder, Callee, Computation, Edit, Editor, Effect, Function, Op, Recipe, Type, Value,
};
use crate::passes::code::Target;
use crate::passes::ir_job::Job;

/// No launch has 2^31 of these bytes.
const SHARED_BYTES: &str = "llvm.nvvm.read.ptx.sreg.dynamic_smem_size";
/// The back end has only approximate instructions for these.
const ALWAYS: [&str; 6] =
    ["llvm.sin", "llvm.cos", "llvm.sincos", "llvm.exp2", "llvm.log2", "llvm.tanh"];

pub fn hide_constants(editor: &mut Editor, job: &mut Job) {
    let function = editor.function;
    let is_approximate = |&at: &Value| is_approximate(function, at, job.target);
    let mut users = function.values.indices().filter(is_approximate).peekable();
    if !function.has_fixed_arithmetic || users.peek().is_none() {
        return;
    }
    let varies = varying(function);
    for user in users {
        for (index, &operand) in function[user].operands.iter().enumerate() {
            let data = &function[operand];
            let has_bits = matches!(data.ty.scalar().bits(), Some(16 | 32 | 64));
            if has_bits && data.block.is_some() && !varies[operand] {
                editor.step("Hidden", Some(user), "left an approximation of a constant to the GPU");
                let to = editor.before(user).by_lanes([operand], with_unknown_zero);
                editor.edit(Edit::SetOperand { user, index, to });
            }
        }
    }
}

fn is_approximate(function: &Function, at: Value, target: Target) -> bool {
    let has_flag = function[at].math.may_approximate;
    let is_root = function.calls(at, "llvm.sqrt") || function.calls(at, "llvm.nvvm.sqrt.f");
    match function[at].op {
        Op::Compute(Computation::FloatDivide) => target.approximates_divisions.unwrap_or(has_flag),
        _ if is_root => target.approximates_roots.unwrap_or(has_flag),
        _ => {
            is_spelled_approximate(function, at)
                || ALWAYS.iter().any(|name| function.calls(at, name))
        }
    }
}

/// Whether it is an intrinsic or asm that says so.
pub fn is_spelled_approximate(function: &Function, at: Value) -> bool {
    let Op::Call(call) = &function[at].op else { return false };
    let (Callee::Intrinsic(text) | Callee::Asm { text, .. }) = &*call.callee else { return false };
    text.contains(".approx") || text.contains("div.full")
}

/// The values that come of an argument, of memory or of a special register. A choice among constants does not, since ptxas may copy the code after it.
fn varying(function: &Function) -> IndexVec<Value, bool> {
    let is_source = |&value: &Value| match function[value].op {
        Op::Argument(_) => true,
        Op::Call(_) if function[value].operands.len() == 1 => true,
        _ => function.effect(value) != Effect::None,
    };
    let (users, mut varies) = (function.users(), function.map(false));
    let mut pending: Vec<Value> = function.values.indices().filter(is_source).collect();
    while let Some(value) = pending.pop() {
        if !std::mem::replace(&mut varies[value], true) {
            let carries = |user: &&Value| {
                function[**user].op != Op::Select || function[**user].operands[1..].contains(&value)
            };
            pending.extend(users[value].iter().filter(carries));
        }
    }
    varies
}

fn with_unknown_zero(code: &mut Builder, [number]: [Value; 1]) -> Value {
    let ty = code.type_of(number);
    let integer = Type::Integer(ty.bits().expect("it is a number"));
    let size = code.make(Recipe::Intrinsic {
        name: SHARED_BYTES,
        overloads: vec![],
        operands: vec![],
        ty: Type::WORD,
    });
    let zero = code.binary_with(Binary::ShiftRight { signed: false }, size, 31);
    let [zero, bits] = [code.resize(zero, integer, false), code.reinterpret(number, integer)];
    let mixed = code.binary(Binary::Xor, bits, zero);
    code.reinterpret(mixed, ty)
}
