//! The IR passes, by the names that pipelines know them by.

mod fences;
mod names;
mod reassociate;
mod snapshot;
pub mod whole;

pub use snapshot::Snapshot;

use std::collections::BTreeSet;
use std::pin::Pin;

use super::bridge;
use super::handle::FunctionHandle;
use super::remarks::Remarks;
use crate::graph::{Block, Flow};
use crate::ir::Slots;
use crate::ir::Sweep;
use crate::ir::divergence::{Analysis, Assumptions};
use crate::options::{Fault, Options};
use crate::passes::adce;

/// Returns whether it changed the function.
type Pass = fn(FunctionHandle, &Options) -> bool;

pub fn pass_named(name: &str) -> Option<Pass> {
    Some(match name {
        "heddle" => run_stage,
        "heddle-late" => run_late_stage,
        "heddle-adce" => run_adce,
        "heddle-dead-slots" => run_dead_slots,
        _ => return None,
    })
}

fn run_stage(function: FunctionHandle, options: &Options) -> bool {
    if !options.ir {
        return false;
    }
    options.fail_if_asked(Fault::Ir);
    let mut changed = options.adce && run_adce(function, options);
    changed |= options.dead_slots && run_dead_slots(function, options);
    changed |= options.atomic_fences && fences::run(function);
    changed
}

fn run_late_stage(function: FunctionHandle, options: &Options) -> bool {
    if !options.ir {
        return false;
    }
    options.fail_if_asked(Fault::LateIr);
    options.reassociate && reassociate::run(function, options.recurrence_chain_limit)
}

fn run_adce(function: FunctionHandle, options: &Options) -> bool {
    let snapshot = Snapshot::take(function);
    let flow = Flow::compute(&snapshot.function.cfg);
    let remarks = Remarks::new(function.for_shim(), "heddle-adce");
    if remarks.are_wanted {
        let analysis = Analysis::alone(&snapshot.function, Assumptions::from(options));
        for (value, rule) in adce::kept_in_divergent_regions(&analysis) {
            let message =
                format!("kept in a divergent region, with the branches to it (R1, R3): {rule}");
            remarks.noted("Kept", Some(snapshot.values[value]), &message);
        }
    }
    let sweep = adce::plan(&snapshot.function, &flow, None, options);
    if sweep.is_empty() {
        return false;
    }
    let (instructions, branches) = (sweep.dead.len(), sweep.jumps.len());
    let message = format!("removed dead code: {instructions} instructions, {branches} branches");
    remarks.changed("Removed", None, &message);
    apply_sweep(function, snapshot, &sweep);
    true
}

fn run_dead_slots(function: FunctionHandle, options: &Options) -> bool {
    if !function.has_stack_slots() {
        return false;
    }
    let snapshot = Snapshot::take(function);
    let code = &snapshot.function;
    let sweep = adce::plan(code, &Flow::compute(&code.cfg), Some(&Slots::compute(code)), options);
    let writes = sweep.dead.iter().filter(|&&value| code[value].has_side_effects).count();
    if writes == 0 {
        return false;
    }
    let others = sweep.dead.len() - writes;
    let message = format!(
        "removed {writes} writes to stack slots that nothing live reads, and {others} other instructions"
    );
    Remarks::new(function.for_shim(), "heddle-dead-slots").changed("Removed", None, &message);
    apply_sweep(function, snapshot, &sweep);
    true
}

/// Consumes the snapshot, whose references the edits make stale.
fn apply_sweep(function: FunctionHandle, snapshot: Snapshot, sweep: &Sweep) {
    let dead: Vec<usize> =
        sweep.dead.iter().map(|&value| snapshot.values[value] as usize).collect();
    let homes = sweep.dead.iter().filter_map(|&value| snapshot.function[value].block);
    let emptied: BTreeSet<Block> = homes.chain(sweep.jumps.iter().map(|&(from, _)| from)).collect();
    // SAFETY: the function is ours for the length of the pass, and the sweep names each of its
    // instructions at most once. A jump's target has no phi left, or else is a successor already.
    unsafe {
        bridge::erase_instructions(&dead);
        for &(from, to) in &sweep.jumps {
            bridge::branch_always(snapshot.blocks[from].cast(), snapshot.blocks[to].cast());
        }
        emptied
            .into_iter()
            .for_each(|block| bridge::bypass_if_empty(snapshot.blocks[block].cast()));
        bridge::remove_unreachable_blocks(Pin::new_unchecked(&mut *function.raw()));
    }
}
