//! Lints for what divergence does to a kernel.
//!
//! An error is a fault that is proved for the block shape. A warning is harm to speed, or a fault
//! that could not be ruled out.

mod control;
mod memory;

use fixedbitset::FixedBitSet;
use index_vec::IndexVec;
use serde::Serialize;

use crate::gpu::{BlockShape, Coordinate};
use crate::graph::{Block, Cfg};
use crate::ir::divergence::{Analysis, Assumptions};
use crate::ir::{Function, Op, Type, Value};
use crate::options::{Kind, Options};

const ONE_ROW: BlockShape = BlockShape([1024, 1, 1]);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Warning,
    Error,
}

impl std::fmt::Display for Severity {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

pub struct Finding {
    pub kind: Kind,
    pub severity: Severity,
    pub at: Value,
    pub message: String,
    /// The branch or the address that is to blame.
    pub culprit: Value,
    pub remedy: &'static str,
}

/// The kinds to keep quiet about, and those to make errors of.
pub struct Policy<'a> {
    pub allow: &'a [Kind],
    pub deny: &'a [Kind],
}

impl<'a> From<&'a Options> for Policy<'a> {
    fn from(options: &'a Options) -> Policy<'a> {
        Policy { allow: &options.check_allow, deny: &options.check_deny }
    }
}

/// Each function's findings in order, with the analysis that explains them.
pub fn check<'a>(
    functions: &'a [Function],
    block_shape: Option<BlockShape>,
    policy: &Policy,
) -> Vec<(Analysis<'a>, Vec<Finding>)> {
    // A race is another tool's to find; without this, every flag in shared memory would be suspect.
    let analyses = Analysis::together(functions, Assumptions { block_shape, is_race_free: true });
    let lint = |analysis: Analysis<'a>| {
        let arrivals = arrivals(&analysis);
        let mut findings = control::findings(&analysis, arrivals.as_ref());
        if !findings.is_empty()
            && analysis.threads.shape.is_none()
            && reads_only_x(analysis.function)
        {
            // Such a kernel is almost surely launched in one dimension. That guess proves nothing,
            // but it spares the user a warning on every `if (threadIdx.x / 32 == 0)`.
            let guessed = Analysis::alone(
                analysis.function,
                Assumptions { block_shape: Some(ONE_ROW), is_race_free: true },
            );
            let suspects = control::findings(&guessed, None);
            findings.retain(|finding| suspects.iter().any(|suspect| suspect.at == finding.at));
        }
        findings.extend(memory::findings(&analysis, arrivals.as_ref()));
        findings.retain(|finding| !policy.allow.contains(&finding.kind));
        for finding in findings.iter_mut().filter(|finding| policy.deny.contains(&finding.kind)) {
            finding.severity = Severity::Error;
        }
        findings.sort_by_key(|finding| finding.at);
        (analysis, findings)
    };
    analyses.into_iter().map(lint).collect()
}

fn reads_only_x(function: &Function) -> bool {
    let is_other_axis = |value| {
        matches!(
            function.behaviour(value).coordinate,
            Some(Coordinate::Thread(1..) | Coordinate::Size(1..))
        )
    };
    !function.values.indices().any(is_other_axis)
}

/// For each block, the threads that can get there, going by the conditions known for every thread.
type Arrivals = IndexVec<Block, FixedBitSet>;

fn arrivals(analysis: &Analysis) -> Option<Arrivals> {
    let (function, threads) = (analysis.function, analysis.threads.shape?.threads());
    let mut arrivals = function.cfg.map(FixedBitSet::with_capacity(threads));
    arrivals[Cfg::ENTRY].insert_range(..);
    let mut pending = vec![Cfg::ENTRY];
    while let Some(block) = pending.pop() {
        let terminator = &function[function.terminator(block)];
        let condition = match (&terminator.op, &terminator.operands[..]) {
            (Op::Branch { targets, .. }, &[condition])
                if targets.len() == 2 && function[condition].ty == Type::Integer(1) =>
            {
                analysis.threads.table(condition).map(|table| (table, targets))
            }
            _ => None,
        };
        for &next in function.cfg.successors(block) {
            let goes = |&thread: &usize| {
                condition
                    .is_none_or(|(table, targets)| targets[usize::from(table[thread] == 0)] == next)
            };
            let new: Vec<usize> =
                arrivals[block].difference(&arrivals[next]).filter(goes).collect();
            pending.extend((!new.is_empty()).then_some(next));
            arrivals[next].extend(new);
        }
    }
    Some(arrivals)
}
