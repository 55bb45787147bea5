//! The bytes of its arrays that a version can touch, and the loads that so cannot meet any store.
//!
//! Once its sizes are constants, an index is mostly bounded by a constant too. The guard then only has to
//! compare two addresses to know that no thread writes what a load reads. That load may pass stores and barriers.

use std::collections::BTreeMap;

use super::assume::Claims;
use super::intervals::{Interval, Intervals};
use super::quantities::read_by;
use crate::gpu::Space;
use crate::graph::{Block, Flow};
use crate::ir::{Edit, Function, MemoryAccess, Op, Place, TripBound, Value, spaces};
use crate::options::guards::{Claim, Fact, Quantity};
use crate::passes::read_only::global_writes;

/// No array is as large, so no sum of such sizes overflows.
const VAST: i128 = 1 << 48;

/// Sizes count from the pointer that the kernel is given.
pub struct Footprint {
    written: BTreeMap<Quantity, u64>,
    /// Of the other arrays.
    loads: Vec<(Value, Quantity, u64)>,
}

impl Footprint {
    /// None unless every write is bounded.
    pub fn of(function: &Function, trips: &[TripBound], claims: Claims) -> Option<Footprint> {
        let (flow, spaces) = (Flow::compute(&function.cfg), spaces(function));
        let writes = global_writes(function, &spaces)?;
        let mut by_block: BTreeMap<Block, Intervals> = BTreeMap::new();
        let mut reach = |at: Value, access: &MemoryAccess| {
            let block = function[at].block.filter(|&block| flow.dfs.reaches(block))?;
            let new = || Intervals::at(block, function, &flow, trips, claims);
            reach(function, by_block.entry(block).or_insert_with(new), access)
        };
        let mut written = BTreeMap::new();
        for (at, write) in &writes {
            let (array, bytes) = reach(*at, write)?;
            written
                .entry(array)
                .and_modify(|most: &mut u64| *most = bytes.max(*most))
                .or_insert(bytes);
        }
        let load = |at: Value| {
            let Op::Load(access) = function[at].op else { return None };
            let read = function.effect(at).accesses().next()?;
            let is_open =
                read.is_plain() && !access.is_invariant && spaces[read.pointer] == Space::Global;
            let (array, bytes) = is_open.then(|| reach(at, &read))??;
            (!written.contains_key(&array)).then_some((at, array, bytes))
        };
        let loads = function.values.indices().filter_map(load).collect();
        Some(Footprint { written, loads })
    }

    /// All that a guard could say of it.
    pub fn facts(&self) -> Vec<Fact> {
        let mut read = BTreeMap::new();
        for &(_, array, bytes) in &self.loads {
            read.entry(array)
                .and_modify(|most: &mut u64| *most = bytes.max(*most))
                .or_insert(bytes);
        }
        let fact = |claim: fn(u64) -> Claim| {
            move |(&quantity, &bytes)| Fact { quantity, claim: claim(bytes) }
        };
        self.written
            .iter()
            .map(fact(Claim::Written))
            .chain(read.iter().map(fact(Claim::Read)))
            .collect()
    }

    /// Marks the loads that the claims keep apart from every write.
    pub fn edits(&self, claims: Claims) -> Vec<Edit> {
        let is_written = |(&array, &bytes)| {
            claims(array).iter().any(|it| matches!(*it, Claim::Written(most) if most >= bytes))
        };
        let is_read = |&&(_, array, bytes): &&(Value, Quantity, u64)| {
            claims(array).iter().any(|it| matches!(*it, Claim::Read(most) if most >= bytes))
        };
        if !self.written.iter().all(is_written) {
            return vec![];
        }
        self.loads.iter().filter(is_read).map(|load| Edit::MarkInvariant(load.0)).collect()
    }
}

/// The array of an access, and how far into it that may go.
fn reach(
    function: &Function,
    intervals: &mut Intervals,
    access: &MemoryAccess,
) -> Option<(Quantity, u64)> {
    let Place { base, constant, terms } = Place::of(function, access.pointer);
    let (array, _) = read_by(function, base)?;
    let mut offset = Interval::only(constant.into());
    for (index, scale) in terms {
        let bytes = intervals.of(index)?.combine(Interval::only(scale.into()), |a, b| a * b);
        let bytes =
            Some(bytes).filter(|it| it.is_within(Interval { least: -VAST, greatest: VAST }))?;
        offset = offset.combine(bytes, |a, b| a + b);
    }
    let end = offset.greatest + i128::from(access.bytes?);
    (offset.least >= 0 && end <= VAST).then_some((array, end as u64))
}
