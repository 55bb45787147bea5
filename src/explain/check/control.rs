//! Barriers and warp operations that not all of their threads may reach.

use super::{Arrivals, Finding, Severity};
use crate::gpu::Level;
use crate::ir::divergence::{Analysis, WARP};
use crate::ir::{Callee, Function, Op, Value};
use crate::options::Kind;

/// Whom an instruction waits for.
#[derive(Clone, Copy, PartialEq)]
enum Waits {
    /// The whole block, at this very instruction.
    BlockHere,
    /// The whole block, at any barrier of the same number.
    Block,
    Warp,
}

fn waits(function: &Function, value: Value) -> Option<Waits> {
    let Op::Call(call) = &function[value].op else { return None };
    let has_full_mask = |index: usize| {
        (function.integer(*function[value].operands.get(index)?)? == -1).then_some(Waits::Warp)
    };
    match &call.callee {
        Callee::Intrinsic(name) => {
            match name.strip_prefix("llvm.nvvm.")?.split('.').collect::<Vec<_>>()[..] {
                ["barrier", "cta", .., "aligned", "all"] => Some(Waits::BlockHere),
                ["barrier", "cta", .., "all"] => Some(Waits::Block),
                ["shfl" | "elect", "sync", ..]
                | ["vote" | "match", _, "sync", ..]
                | ["bar", "warp", "sync"] => has_full_mask(0),
                ["redux", "sync", ..] => has_full_mask(1),
                _ => None,
            }
        }
        // With a second operand, a barrier waits for only that many threads.
        Callee::Asm { text, .. } if !text.contains(',') && text.trim().starts_with("bar.sync") => {
            Some(Waits::BlockHere)
        }
        _ => None,
    }
}

pub fn findings(analysis: &Analysis, arrivals: Option<&Arrivals>) -> Vec<Finding> {
    let function = analysis.function;
    let [splits_block, splits_warp] =
        [Level::Warp, Level::Divergent].map(|level| analysis.deciding_branches(level));
    let waiting: Vec<(Value, Waits)> = function
        .values
        .indices()
        .filter_map(|value| Some((value, waits(function, value)?)))
        .collect();
    let finding = |&(at, waits): &(Value, Waits)| {
        let block = function[at].block?;
        let culprit = if waits == Waits::Warp { splits_warp[block] } else { splits_block[block] }?;
        let arriving = arrivals.map(|arrivals| &arrivals[block]);
        if arriving.is_some_and(|threads| threads.is_clear()) {
            return None;
        }
        // The most that arrive of a group that is sure to be incomplete, and the group's size.
        let shortfall = arriving.and_then(|threads| {
            let size = if waits == Waits::Warp { WARP } else { threads.len() };
            let groups = (0..threads.len())
                .step_by(size)
                .map(|first| first..threads.len().min(first + size));
            groups
                .map(|group| (threads.count_ones(group.clone()), group.len()))
                .find(|&(count, size)| 0 < count && count < size)
        });
        // Except at an aligned barrier, the missing threads may do the same elsewhere.
        let has_twin = waits != Waits::BlockHere
            && waiting.iter().any(|&(other, _)| {
                function[other].block != Some(block)
                    && function.intrinsic(other) == function.intrinsic(at)
            });
        let (kind, what, group, remedy) = match waits {
            Waits::Warp => (
                Kind::DivergentWarpOp,
                "a warp operation with a full mask",
                "warp",
                "move it out of the branch, or pass the mask of a ballot taken before the branch",
            ),
            _ => (
                Kind::DivergentBarrier,
                "a barrier",
                "block",
                "move the barrier out of the branch, or make the condition the same for the whole block",
            ),
        };
        let message = match shortfall {
            Some((count, size)) => {
                format!("{what} is reached by at most {count} of the {group}'s {size} threads")
            }
            None => format!("{what} is under a condition that may differ within the {group}"),
        };
        let severity =
            if shortfall.is_some() && !has_twin { Severity::Error } else { Severity::Warning };
        Some(Finding { kind, severity, at, message, culprit, remedy })
    };
    waiting.iter().filter_map(finding).collect()
}
