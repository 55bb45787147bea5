//! The IR passes, by the names that pipelines know them by.

mod fences;
mod snapshot;

pub use snapshot::Snapshot;

use std::fmt;
use std::io::Write;
use std::pin::Pin;

use super::bridge;
use super::handle::FunctionHandle;
use super::remarks::Remarks;
use crate::adce::{self, Sweep};
use crate::graph::Flow;
use crate::report::Report;
use crate::session::Session;

/// Returns whether it changed the function.
type Pass = fn(&Session, FunctionHandle) -> bool;

pub fn pass_named(name: &str) -> Option<Pass> {
    Some(match name {
        "heddle" => run_stage,
        "heddle-adce" => run_adce,
        "print<heddle-loops>" => {
            |_, function| print(function, |report, out| report.write_loops(out))
        }
        "print<heddle-domtree>" => {
            |_, function| print(function, |report, out| report.write_dominators(out))
        }
        "print<heddle-divergence>" => |_, function| {
            function.is_for_nvptx() && print(function, |report, out| report.write_divergence(out))
        },
        _ => return None,
    })
}

fn may_change(session: &Session, function: FunctionHandle) -> bool {
    function.is_for_nvptx() && session.may_change(&function.name())
}

fn run_stage(session: &Session, function: FunctionHandle) -> bool {
    if !session.options.ir || !may_change(session, function) {
        return false;
    }
    let swept = run_adce(session, function);
    let fenced = session.options.atomic_fences && fences::run(function);
    swept || fenced
}

/// Prints to standard error, as LLVM's own printers do.
fn print(function: FunctionHandle, write: fn(&Report, &mut dyn fmt::Write) -> fmt::Result) -> bool {
    let snapshot = Snapshot::take(function);
    let mut text = String::new();
    write(&Report::new(&snapshot.function, &snapshot.names()), &mut text).expect("strings grow");
    // There is nowhere left to report that standard error is closed.
    _ = std::io::stderr().write_all(text.as_bytes());
    false
}

fn run_adce(session: &Session, function: FunctionHandle) -> bool {
    if !may_change(session, function) {
        return false;
    }
    let snapshot = Snapshot::take(function);
    let flow = Flow::compute(&snapshot.function.cfg);
    let sweep = adce::plan(&snapshot.function, &flow, &session.options);

    let remarks = Remarks::new(function.for_shim(), "heddle-adce");
    if remarks.are_wanted {
        for (value, rule) in adce::kept_in_divergent_regions(&snapshot.function, &flow) {
            let message = || {
                format!(
                    "kept in a divergent region, with the branches that lead here (R1, R3): {rule}"
                )
            };
            remarks.noted("Kept", Some(snapshot.values[value]), message);
        }
    }
    if sweep.is_empty() {
        return false;
    }
    remarks.changed("Removed", None, || {
        format!(
            "removed dead code: {} instructions, {} branches",
            sweep.dead.len(),
            sweep.jumps.len()
        )
    });
    apply_sweep(function, snapshot, &sweep);
    true
}

/// Consumes the snapshot, whose references the edits make stale.
fn apply_sweep(function: FunctionHandle, snapshot: Snapshot, sweep: &Sweep) {
    let dead: Vec<usize> =
        sweep.dead.iter().map(|&value| snapshot.values[value] as usize).collect();
    // SAFETY: the function is ours for the length of the pass, and the sweep names each of its
    // instructions at most once. A jump's target has no phi left, or else is a successor already.
    unsafe {
        bridge::erase_instructions(&dead);
        for &(from, to) in &sweep.jumps {
            bridge::branch_always(snapshot.blocks[from].cast(), snapshot.blocks[to].cast());
        }
        bridge::remove_unreachable_blocks(Pin::new_unchecked(&mut *function.raw()));
    }
}
