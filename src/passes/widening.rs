//! Widens a 32-bit index again in each block that scales it.
//!
//! Instruction selection sees one block at a time. Where it sees the widening and the scaling
//! together it makes a `mul.wide`, which ptxas joins with the addition of the base into one
//! `IMAD.WIDE`. Otherwise that takes two to four instructions, and a register more.

use rustc_hash::FxHashMap;

use super::ir_stage::Job;
use crate::graph::Flow;
use crate::ir::{Binary, Edit, Editor, Function, Op, Type, Value};

pub fn run(editor: &mut Editor, _: &mut Job) {
    let function = editor.function;
    let flow = std::cell::OnceCell::new();
    for block in function.cfg.blocks() {
        let mut copies: FxHashMap<Value, Value> = FxHashMap::default();
        for user in function.instructions(block) {
            for (index, &wide) in function[user].operands.iter().enumerate() {
                let (data, Some(home)) = (&function[wide], function[wide].block) else { continue };
                let (&Op::Extend { signed }, Type::LONG) = (&data.op, data.ty) else { continue };
                if home == block
                    || function[data.operands[0]].ty != Type::WORD
                    || !scales(function, user, index)
                {
                    continue;
                }
                // In a deeper loop the product is invariant, and LLVM would only lift it out again.
                let loops = &flow.get_or_init(|| Flow::compute(&function.cfg)).loops;
                if loops.depth(block) > loops.depth(home) {
                    continue;
                }
                let to = *copies.entry(wide).or_insert_with(|| {
                    editor.step("Widened", Some(user), "widened an index beside its address");
                    editor.before(user).resize(data.operands[0], Type::LONG, signed)
                });
                editor.edit(Edit::SetOperand { user, index, to });
            }
        }
    }
}

/// Whether an instruction multiplies one of its operands by a constant that fits 32 bits.
fn scales(function: &Function, user: Value, index: usize) -> bool {
    let constant = || function.integer(function[user].operands[1]);
    match &function[user].op {
        Op::Derive(offsets) => index > 0 && (2..1 << 31).contains(&offsets.scales[index - 1]),
        Op::Binary(Binary::ShiftLeft, _) => matches!(constant(), Some(1..31)),
        Op::Binary(Binary::Multiply, _) => matches!(constant(), Some(2..0x8000_0000)),
        _ => false,
    }
}
