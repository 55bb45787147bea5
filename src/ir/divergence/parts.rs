//! The parts of vectors and aggregates that nothing has set. Each thread may hold anything there.
//!
//! Such a value is built up from `poison`, and is mostly whole in the end. So it passes on the level of
//! the parts that are set, and only what reads the others is divergent.

use fixedbitset::FixedBitSet;
use index_vec::IndexVec;
use rustc_hash::FxHashMap;

use crate::graph::Flow;
use crate::ir::{Function, Op, Parts, Value};

pub struct Unset {
    /// For the values that have any.
    parts: FxHashMap<Value, FixedBitSet>,
    /// The instructions whose result may come from one.
    pub is_read_by: IndexVec<Value, bool>,
}

impl Unset {
    pub fn compute(function: &Function, flow: &Flow) -> Unset {
        let mut unset = Unset { parts: FxHashMap::default(), is_read_by: function.map(false) };
        for (&value, parts) in &function.parts {
            if let Parts::Constant(undefined) = parts {
                unset.parts.insert(value, undefined.iter().copied().collect());
            }
        }
        let instructions =
            || flow.dfs.reverse_postorder().flat_map(|block| function.instructions(block));
        for value in instructions() {
            if let Some(parts) = unset.made_by(function, value).filter(|parts| !parts.is_clear()) {
                unset.parts.insert(value, parts);
            }
        }
        if !unset.parts.is_empty() {
            instructions().for_each(|value| unset.is_read_by[value] = unset.reads(function, value));
        }
        unset
    }

    pub fn is_in(&self, value: Value) -> bool {
        self.parts.contains_key(&value)
    }

    fn contains(&self, function: &Function, whole: Value, part: usize) -> bool {
        function[whole].op == Op::Undefined
            || self.parts.get(&whole).is_some_and(|parts| parts.contains(part))
    }

    fn made_by(&self, function: &Function, value: Value) -> Option<FixedBitSet> {
        let operands = &function[value].operands;
        let is_unset = |operand: usize, part| self.contains(function, operands[operand], part);
        Some(match *function.parts.get(&value)? {
            Parts::Insert { at, count } => {
                let is_undefined = function[operands[1]].op == Op::Undefined;
                let stays_unset = |&part: &usize| match at {
                    Some(at) if at == part => is_undefined,
                    Some(_) => is_unset(0, part),
                    None => is_undefined || is_unset(0, part),
                };
                (0..count).filter(stays_unset).collect()
            }
            Parts::Shuffle { ref lanes, count } => {
                let is_unset =
                    |lane: Option<usize>| lane.is_none_or(|at| is_unset(at / count, at % count));
                (0..lanes.len()).filter(|&lane| is_unset(lanes[lane])).collect()
            }
            Parts::Extract(_) | Parts::Constant(_) => return None,
        })
    }

    fn reads(&self, function: &Function, value: Value) -> bool {
        let operands = &function[value].operands;
        match function.parts.get(&value) {
            Some(&Parts::Extract(Some(at))) => self.contains(function, operands[0], at),
            Some(Parts::Insert { .. }) => self.is_in(operands[1]),
            Some(Parts::Shuffle { .. }) => false,
            _ => operands.iter().any(|&operand| self.is_in(operand)),
        }
    }
}
