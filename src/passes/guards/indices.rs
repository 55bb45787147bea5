//! Keeps the back end's passes on addresses from taking a narrow index apart.
//!
//! Three of them rewrite `p[ext(x + c)]` as `p[ext(x)] + c` without making sure that the sum cannot
//! wrap round. A `freeze` hides the sum. A 32-bit sum is left as it is, unless it was cut from a
//! wider one: its wrapping matters only in an array of 2^31 elements, and hiding it would cost every
//! front end that writes no `nsw` its constant offsets.

use crate::ir::{Binary, Editor, Function, Op, Type, Value, Wraps};
use crate::passes::ir_stage::Job;

const MAX_CASTS: usize = 8;

pub fn run(editor: &mut Editor, _: &mut Job) {
    let function = editor.function;
    let (mut is_seen, mut pending) = (function.map(false), vec![]);
    for (address, data) in function.values.iter_enumerated() {
        if matches!(data.op, Op::Derive(_)) {
            pending.extend((1..data.operands.len()).map(|index| (address, index)));
        }
    }
    // Each is an operand on the way from an address back through its index's arithmetic.
    while let Some((user, index)) = pending.pop() {
        let operand = function[user].operands[index];
        let signed = match function[user].op {
            Op::Extend { signed } => Some(signed),
            Op::Derive(_) => Some(true),
            _ => None,
        };
        if signed.is_some_and(|signed| may_wrap(function, operand, signed)) {
            editor.step(
                "Wraps",
                Some(user),
                "kept an index that may wrap round from being taken apart",
            );
            editor.freeze_operand(user, index);
        } else if is_looked_through(&function[operand].op)
            && !std::mem::replace(&mut is_seen[operand], true)
        {
            pending.extend((0..function[operand].operands.len()).map(|index| (operand, index)));
        }
    }
}

fn is_looked_through(op: &Op) -> bool {
    use Binary::{Add, Multiply, Or, ShiftLeft, Sub};
    matches!(
        op,
        Op::Extend { .. } | Op::Truncate | Op::Binary(Add | Sub | Or | Multiply | ShiftLeft, _)
    )
}

/// Whether LLVM may take a value that is about to be widened for a sum that does not wrap.
fn may_wrap(function: &Function, value: Value, signed: bool) -> bool {
    let data = &function[value];
    match (&data.op, data.ty) {
        (Op::Binary(Binary::Add | Binary::Sub | Binary::Xor, wraps), Type::Integer(..32)) => {
            !if signed { wraps.never_signed } else { wraps.never_unsigned }
        }
        (Op::Truncate, Type::Integer(bits @ ..64)) => {
            let mut sum = data;
            // Unreachable code may cast in a circle.
            for _ in 0..MAX_CASTS {
                if matches!(sum.op, Op::Truncate | Op::Extend { .. }) {
                    sum = &function[sum.operands[0]];
                }
            }
            matches!(sum.op, Op::Binary(Binary::Add | Binary::Sub | Binary::Or, wraps) if bits < 32 || wraps != Wraps::default())
        }
        _ => false,
    }
}
