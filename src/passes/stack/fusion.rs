//! Keeps unrolling and SROA from changing which products are fused into an FMA.
//!
//! LLVM and ptxas fuse a product with a sum that reads it in the same block. A product that reached
//! its sum through memory, a phi or a branch was rounded first, and must still be once those are
//! gone. And a product that was fused must not be folded into a constant, which would round it.

use index_vec::IndexVec;

use crate::gpu::Format;
use crate::graph::Block;
use crate::ir::{Computation, Edit, Editor, Function, Op, Place, Type, Users, Value};

const FENCE: &str = "llvm.arithmetic.fence";
/// How far an operand is traced before it is taken to be one that may become a constant.
const MAX_DEPTH: u32 = 4;

/// `is_merged` marks the blocks that unrolling may join.
pub fn pin(editor: &mut Editor, is_merged: &IndexVec<Block, bool>) {
    let (function, users) = (editor.function, editor.function.users());
    for (value, data) in function.values.iter_enumerated() {
        let is_product = data.op == Op::Compute(Computation::FloatMultiply);
        let is_arithmetic = matches!(data.op, Op::Compute(_) | Op::Call(_))
            && matches!(data.ty.scalar(), Type::Float(_));
        let (Some(block), Some(next)) = (data.block, function.after(value)) else { continue };
        if !(is_product || is_arithmetic && data.math.may_reassociate) {
            continue;
        }
        let may_come_near = |&user: &Value| match function[user].op {
            Op::Store(_) => may_be_on_stack(function, function[user].operands[1]),
            Op::Compute(Computation::FloatAdd | Computation::FloatMultiply) | Op::Call(_) => {
                function[user].block != Some(block)
                    && (is_merged[block]
                        || function[user].block.is_some_and(|other| is_merged[other]))
            }
            _ => !is_fused_into(function, &users, user, block),
        };
        let far: Vec<Value> = users[value].iter().copied().filter(may_come_near).collect();
        let is_fused =
            users[value].iter().any(|&user| is_fused_into(function, &users, user, block));
        match rounded_product(function, data.ty) {
            _ if far.is_empty() => {}
            // This alone stops ptxas as well.
            Some(name) if is_product && !is_fused => {
                let new = editor.before(value).call_plain(name, &data.operands);
                editor.replace(value, new);
            }
            _ => {
                let fenced = editor.before(next).call(FENCE, &[value]);
                editor.redirect(value, &far, fenced);
            }
        }
        if is_product
            && is_fused
            && data
                .operands
                .iter()
                .all(|&operand| may_become_constant(function, operand, MAX_DEPTH))
        {
            let index = usize::from(function[data.operands[0]].block.is_none());
            let to = editor.before(value).call(FENCE, &[data.operands[index]]);
            editor.edit(Edit::SetOperand { user: value, index, to });
        }
    }
}

/// Whether a user is a sum in a block, or leads to nothing else there by a change of sign or width.
fn is_fused_into(function: &Function, users: &Users, user: Value, block: Block) -> bool {
    let is = |value: Value, kind| {
        function[value].op == Op::Compute(kind) && function[value].block == Some(block)
    };
    is(user, Computation::FloatAdd)
        || is(user, Computation::FloatExact)
            && users[user].iter().all(|&next| is(next, Computation::FloatAdd))
}

fn rounded_product(function: &Function, ty: Type) -> Option<&'static str> {
    match ty {
        Type::Float(Format::Single) if function.flushes_to_zero => Some("llvm.nvvm.mul.rn.ftz.f"),
        Type::Float(Format::Single) => Some("llvm.nvvm.mul.rn.f"),
        Type::Float(Format::Double) => Some("llvm.nvvm.mul.rn.d"),
        _ => None,
    }
}

fn may_be_on_stack(function: &Function, pointer: Value) -> bool {
    matches!(
        function[Place::of(function, pointer).base].op,
        Op::Alloca(_) | Op::Phi(_) | Op::Select | Op::Freeze | Op::Derive(_)
    )
}

fn may_become_constant(function: &Function, value: Value, depth: u32) -> bool {
    let data = &function[value];
    match data.op {
        Op::Argument(_) | Op::Atomic(_) => false,
        Op::Load(_) => match function[Place::of(function, data.operands[0]).base].op {
            Op::Address(address) => function.variables[address.variable].is_private_constant,
            _ => may_be_on_stack(function, data.operands[0]),
        },
        Op::Phi(_) | Op::Select | Op::Assemble => true,
        _ => {
            depth == 0
                || data
                    .operands
                    .iter()
                    .all(|&operand| may_become_constant(function, operand, depth - 1))
        }
    }
}
