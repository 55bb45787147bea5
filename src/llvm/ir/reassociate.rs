//! Rebuilds each slow recurrence so that the carried value enters last.

use llvm_sys::core::*;

use super::Snapshot;
use crate::graph::Flow;
use crate::ir::{Chain, slow_recurrences};
use crate::llvm::bridge;
use crate::llvm::handle::FunctionHandle;
use crate::llvm::remarks::Remarks;

pub fn run(function: FunctionHandle, limit: u32) -> bool {
    let mut snapshot = Snapshot::take(function);
    let chains =
        slow_recurrences(&snapshot.function, &Flow::compute(&snapshot.function.cfg), limit);
    let remarks = Remarks::new(function.for_shim(), "heddle-reassociate");
    for chain in &chains {
        let message =
            format!("shortened a recurrence from {} instructions to 1", chain.links.len());
        remarks.changed("Reassociated", Some(snapshot.values[chain.links[0]]), &message);
        rebuild(&mut snapshot, chain);
    }
    !chains.is_empty()
}

/// The new instructions have no `nsw`, `nuw` or `disjoint`: those held for the old partial results.
fn rebuild(snapshot: &mut Snapshot, chain: &Chain) {
    let Chain { carried, links, terms } = chain;
    let last = links[links.len() - 1];
    let values = &mut snapshot.values;
    // SAFETY: the links are live instructions of one opcode, and belong to no other chain. Each term
    // is used where its link stood, or later. A later chain that names `last` gets the replacement.
    unsafe {
        let builder = LLVMCreateBuilderInContext(LLVMGetValueContext(values[last]));
        let mut partial = values[terms[0]];
        for (&place, &operand) in links.iter().zip(terms).skip(1).chain([(&last, carried)]) {
            LLVMPositionBuilderBefore(builder, values[place]);
            let opcode = LLVMGetInstructionOpcode(values[place]);
            partial = LLVMBuildBinOp(builder, opcode, partial, values[operand], c"".as_ptr());
        }
        LLVMDisposeBuilder(builder);
        LLVMReplaceAllUsesWith(values[last], partial);
        let old: Vec<usize> = links.iter().rev().map(|&link| values[link] as usize).collect();
        bridge::erase_instructions(&old);
        values[last] = partial;
    }
}
