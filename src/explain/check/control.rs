//! Barriers and warp operations that not all of their threads may reach.

use super::{Arrivals, Finding, Severity};
use crate::gpu::Level;
use crate::gpu::calls::Waits;
use crate::ir::divergence::{Analysis, WARP};
use crate::ir::{Function, Value};
use crate::options::Kind;

/// Only a whole block or a whole warp is judged.
fn waits(function: &Function, value: Value) -> Option<Waits> {
    match function.behaviour(value).waits? {
        Waits::Lanes { mask } if !function.is_full_mask(function[value].operands[mask]) => None,
        waits => Some(waits),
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
        let (block, is_of_warp) = (function[at].block?, matches!(waits, Waits::Lanes { .. }));
        let culprit = if is_of_warp { splits_warp[block] } else { splits_block[block] }?;
        let arriving = arrivals.map(|arrivals| &arrivals[block]);
        if arriving.is_some_and(|threads| threads.is_clear()) {
            return None;
        }
        // The most that arrive of a group that is sure to be incomplete, and the group's size.
        let shortfall = arriving.and_then(|threads| {
            let size = if is_of_warp { WARP } else { threads.len() };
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
            Waits::Lanes { .. } => (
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
