//! Accesses whose lanes are spread badly: over global memory's sectors, or shared memory's banks.
//!
//! The base of a warp's addresses is unknown, and is taken to be aligned as well as can be.

use std::collections::BTreeSet;

use super::{Arrivals, Finding, Severity};
use crate::gpu::{Level, Space};
use crate::ir::divergence::{Analysis, WARP};
use crate::ir::{Op, Value};
use crate::options::Kind;

const SECTOR: u64 = 32;
const BANKS: u64 = 32;
const BANK_WIDTH: u64 = 4;
/// The widest access that one instruction makes.
const MAX_BYTES: u64 = 16;

pub fn findings(analysis: &Analysis, arrivals: Option<&Arrivals>) -> Vec<Finding> {
    let function = analysis.function;
    let guards = analysis.deciding_branches(Level::Divergent);
    let finding = |at: Value| {
        let (operand, verb, bytes) = match function[at].op {
            Op::Load(access) => (0, "load", access.bytes),
            Op::Store(access) => (1, "store", access.bytes),
            _ => return None,
        };
        let (culprit, block) = (function[at].operands[operand], function[at].block?);
        let pattern =
            analysis.pattern_at(at, operand).filter(|_| (1..=MAX_BYTES).contains(&bytes))?;
        let warps: Vec<Vec<(usize, u64)>> = pattern
            .warps()
            .iter()
            .enumerate()
            .map(|(warp, offsets)| {
                let arrives = |&(lane, _): &(usize, &i64)| {
                    arrivals.is_none_or(|arrivals| arrivals[block].contains(warp * WARP + lane))
                };
                let lanes = offsets.iter().enumerate().filter(arrives);
                let base = lanes.clone().map(|(_, &offset)| offset).min().unwrap_or(0);
                lanes
                    .map(|(lane, offset)| {
                        (lane, u64::from(offset.wrapping_sub(base) as u64 as u32))
                    })
                    .collect()
            })
            .collect();
        let extent = if guards[block].is_some() { "up to " } else { "" };
        let (kind, message, remedy) = match analysis.spaces[culprit] {
            Space::Global => {
                let (touched, needed) = warps
                    .iter()
                    .map(|lanes| sectors(lanes, bytes))
                    .max_by_key(|&(touched, needed)| touched - needed)?;
                let message = if pattern.has_unknown_factor
                    && warps.iter().any(|lanes| lanes.len() > 1)
                {
                    format!(
                        "the lanes of a global {verb} are apart by a value that is not a constant"
                    )
                } else {
                    (touched >= 2 * needed.max(1)).then(|| format!("a warp's global {verb} touches {extent}{touched} sectors where {needed} would do"))?
                };
                (
                    Kind::UncoalescedAccess,
                    message,
                    "let neighbouring lanes access neighbouring elements, or stage the data in shared memory",
                )
            }
            Space::Shared if !pattern.has_unknown_factor => {
                let ways = warps
                    .iter()
                    .map(|lanes| conflict_ways(lanes, bytes))
                    .max()
                    .filter(|&ways| ways > 1)?;
                let message = format!("a shared {verb} has {extent}a {ways}-way bank conflict");
                (
                    Kind::BankConflict,
                    message,
                    "pad each row by one element, or swizzle the index, so that lanes fall in different banks",
                )
            }
            _ => return None,
        };
        Some(Finding { kind, severity: Severity::Warning, at, message, culprit, remedy })
    };
    function.values.indices().filter_map(finding).collect()
}

/// The units of `size` bytes that some lanes touch.
fn units<'a>(
    lanes: impl IntoIterator<Item = &'a (usize, u64)>,
    bytes: u64,
    size: u64,
) -> BTreeSet<u64> {
    lanes.into_iter().flat_map(|&(_, offset)| offset / size..=(offset + bytes - 1) / size).collect()
}

/// The sectors that a warp touches, and the fewest that could hold the same bytes.
fn sectors(lanes: &[(usize, u64)], bytes: u64) -> (usize, usize) {
    (units(lanes, bytes, SECTOR).len(), units(lanes, bytes, 1).len().div_ceil(SECTOR as usize))
}

/// The most words that one bank must serve at once. Wide accesses go in half or quarter warps.
fn conflict_ways(lanes: &[(usize, u64)], bytes: u64) -> usize {
    let lanes_at_once = (BANKS * BANK_WIDTH / bytes.next_power_of_two().max(BANK_WIDTH)) as usize;
    let ways = |together: &[(usize, u64)]| {
        let words = units(together, bytes, BANK_WIDTH);
        (0..BANKS).map(|bank| words.iter().filter(|&word| word % BANKS == bank).count()).max()
    };
    lanes
        .chunk_by(|a, b| a.0 / lanes_at_once == b.0 / lanes_at_once)
        .filter_map(ways)
        .max()
        .unwrap_or(0)
}
