//! A warp's registers. Each lane has a column of its own, so lanes in different places never clash.
//!
//! Every register is 64 bits wide. Whoever reads a narrower one ignores the upper bits.

use index_vec::{IndexVec, define_index_type};

pub const LANES: usize = crate::gpu::WARP as usize;

/// A bit for each lane.
pub type Mask = u32;
pub type Row = [u64; LANES];

define_index_type! {
    /// A register, a special register or a constant.
    pub struct Slot = u32;
    DISABLE_MAX_INDEX_CHECK = true;
}

impl Slot {
    pub const ZERO: Slot = Slot::from_raw_unchecked(0);
    /// Takes the results that nobody wants.
    pub const SINK: Slot = Slot::from_raw_unchecked(1);
    pub const CARRY: Slot = Slot::from_raw_unchecked(2);
    pub const FIXED: usize = 3;
}

#[inline]
pub fn lanes(mut mask: Mask) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % LANES);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

pub fn first_lane(mask: Mask) -> usize {
    mask.trailing_zeros() as usize % LANES
}

/// The lanes of `mask` for which something holds.
#[inline]
pub fn lanes_where(mask: Mask, mut holds: impl FnMut(usize) -> bool) -> Mask {
    lanes(mask).fold(0, |found, lane| found | Mask::from(holds(lane)) << lane)
}

/// The lanes whose lowest bit is set.
#[inline]
pub fn lowest_bits(row: &Row) -> Mask {
    row.iter().enumerate().fold(0, |set, (lane, &value)| set | (value as Mask & 1) << lane)
}

#[derive(Clone, Hash)]
pub struct Registers(pub IndexVec<Slot, Row>);

impl Registers {
    /// Sets a register, in each of some lanes, to a function of others.
    #[inline(always)]
    pub fn map<const N: usize>(
        &mut self,
        mask: Mask,
        result: Slot,
        sources: [Slot; N],
        function: impl Fn([u64; N]) -> u64,
    ) {
        // With every lane at work, the compiler can use vector instructions.
        if mask == Mask::MAX {
            let rows = sources.map(|slot| &self[slot]);
            let mut row = [0; LANES];
            for (lane, value) in row.iter_mut().enumerate() {
                *value = function(std::array::from_fn(|index| rows[index][lane]));
            }
            self[result] = row;
        } else {
            for lane in lanes(mask) {
                self[result][lane] = function(sources.map(|slot| self[slot][lane]));
            }
        }
    }

    #[inline(always)]
    pub fn map_many<const N: usize, const M: usize>(
        &mut self,
        mask: Mask,
        results: [Slot; M],
        sources: [Slot; N],
        function: impl Fn([u64; N]) -> [u64; M],
    ) {
        for lane in lanes(mask) {
            let values = function(sources.map(|slot| self[slot][lane]));
            for (slot, value) in results.into_iter().zip(values) {
                self[slot][lane] = value;
            }
        }
    }

    /// The lanes in which a predicate holds.
    #[inline]
    pub fn truth(&self, predicate: Predicate) -> Mask {
        let set = lowest_bits(&self[predicate.slot]);
        if predicate.is_negated { !set } else { set }
    }
}

#[derive(Clone, Copy)]
pub struct Predicate {
    pub slot: Slot,
    pub is_negated: bool,
}

impl Predicate {
    #[inline]
    pub fn holds(self, value: u64) -> bool {
        (value & 1 == 1) != self.is_negated
    }
}

impl std::ops::Index<Slot> for Registers {
    type Output = Row;

    #[inline]
    fn index(&self, slot: Slot) -> &Row {
        &self.0[slot]
    }
}

impl std::ops::IndexMut<Slot> for Registers {
    #[inline]
    fn index_mut(&mut self, slot: Slot) -> &mut Row {
        &mut self.0[slot]
    }
}
