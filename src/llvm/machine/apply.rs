//! Carries a checked plan out on LLVM's machine function.

use std::collections::BTreeMap;
use std::ops::Range;
use std::pin::Pin;

use index_vec::IndexVec;

use super::lower::{DebugInstruction, Lowered};
use crate::graph::Block;
use crate::llvm::bridge::MachineView;
use crate::machine::{Edit, Function, Inst, Reg};

pub fn apply(mut view: Pin<&mut MachineView>, lowered: &Lowered, plan: &[Edit], new: &Function) {
    let old = &lowered.function;
    let mut members: IndexVec<Inst, Range<u32>> =
        lowered.sources.iter().map(|source| source.range.clone()).collect();
    // Such asm often lacks its `&`, and works only while each operand is still live after it. A new
    // order can end that, and the coalescer would then give a result its operand's register.
    for (inst, source) in lowered.sources.iter_enumerated() {
        if source.may_write_early && old.is_ssa && !old[inst].operation.is_asynchronous {
            view.as_mut().mark_early_clobber(source.range.start);
        }
    }
    let mut redefined = vec![];
    for edit in plan {
        match *edit {
            Edit::Clone(source) => {
                let copy = view.as_mut().clone_instruction(members[source].start);
                members.push(copy..copy + 1);
                for from in &new[source].defs {
                    view.as_mut().redefine(copy, from.raw());
                }
            }
            Edit::Redefine { inst, from } => {
                view.as_mut().redefine(members[inst].start, from.raw());
                redefined.push(from);
            }
            Edit::Copy { from, to } => {
                let copy = view.as_mut().create_copy(from.raw(), to.raw());
                members.push(copy..copy + 1);
            }
            Edit::Rename { inst, edge: Some(block), to, .. } => {
                view.as_mut().replace_incoming(members[inst].start, block.raw(), to.raw());
            }
            Edit::Rename { inst, edge: None, from, to } => {
                for member in members[inst].clone() {
                    view.as_mut().replace_use(member, from.raw(), to.raw());
                }
            }
            Edit::Erase(inst) => view.as_mut().erase(members[inst].start),
            Edit::KeepRolled { latch } => view.as_mut().forbid_unrolling(latch.raw()),
            Edit::Arrange { .. } => {}
        }
    }

    // A variable whose register is gone, or holds its value later than before, is not shown at all.
    let defined = new.unique_definitions();
    let is_stale =
        |reg: &Reg| if old.is_ssa { defined[*reg].is_none() } else { redefined.contains(reg) };
    for debug in lowered.debug.iter().flatten().chain(&lowered.debug_in_calls) {
        if debug.regs.iter().any(is_stale) {
            view.as_mut().forget_debug_value(debug.index);
        }
    }
    let mut positions = new.inst_map(None);
    for block in old.cfg.blocks().filter(|&block| old.blocks[block] != new.blocks[block]) {
        let mut order: Vec<(usize, Option<u32>, Range<u32>)> = vec![];
        for (position, &inst) in new.blocks[block].iter().enumerate() {
            positions[inst] = Some(position + 1);
            order.push((position + 1, None, members[inst].clone()));
        }
        for (debug, position) in place_debug(lowered, block, &positions) {
            order.push((position, Some(debug.index), debug.index..debug.index + 1));
        }
        order.sort_by_key(|&(position, debug, _)| (position, debug));
        let order: Vec<u32> = order.into_iter().flat_map(|(.., members)| members).collect();
        view.as_mut().arrange(block.raw(), &order);
    }
    view.clear_kill_flags();
}

/// Says after how many instructions of the new order each debug instruction goes: after the one
/// that it followed, but never before the value that it describes.
fn place_debug<'a>(
    lowered: &'a Lowered,
    block: Block,
    positions: &IndexVec<Inst, Option<usize>>,
) -> Vec<(&'a DebugInstruction, usize)> {
    let function = &lowered.function;
    let results = |inst: Inst| {
        function[inst].defs.iter().filter_map(move |&reg| Some((reg, positions[inst]?)))
    };
    // Instruction selection may have put a record ahead of its value's only definition.
    let early = function.blocks[block].iter().filter(|_| function.is_ssa);
    let mut defined_at: BTreeMap<Reg, usize> = early.flat_map(|&inst| results(inst)).collect();
    let (mut seen, mut followed) = (0, 0);
    let place = |debug: &'a DebugInstruction| {
        for &inst in &function.blocks[block][seen..debug.after] {
            followed = positions[inst].unwrap_or(followed);
            defined_at.extend(results(inst));
        }
        seen = debug.after;
        let values = debug.regs.iter().filter_map(|reg| defined_at.get(reg).copied());
        (debug, values.fold(followed, usize::max))
    };
    lowered.debug[block].iter().map(place).collect()
}
