//! What code costs: half by its size, and half by its work, in which loops count more.

use index_vec::IndexVec;

use crate::graph::{Block, Flow};
use crate::machine::Function;

/// How many times a loop is taken to run. Deeper loops than the last count no more.
const TRIPS: [u64; 5] = [1, 4, 16, 64, 256];

/// The cost of one instruction in each block, as a share of the original function.
pub struct Costs(IndexVec<Block, f64>);

impl Costs {
    pub fn new(function: &Function, flow: &Flow) -> Costs {
        let runs = |block: Block| {
            let depth = flow.loops.depth(block) + u32::from(flow.acyclic.cycle_of(block).is_some());
            TRIPS[(depth as usize).min(TRIPS.len() - 1)] as f64
        };
        let (mut size, mut work) = (1.0, 1.0);
        for (block, inst) in function.placed() {
            size += f64::from(function.size(inst));
            work += f64::from(function.size(inst)) * runs(block);
        }
        let share = |block: Block| (1.0 / size + runs(block) / work) / 2.0;
        Costs(function.cfg.blocks().map(share).collect())
    }

    pub fn per_instruction(&self, block: Block) -> f64 {
        self.0[block]
    }

    /// About 1 for the original function.
    pub fn total(&self, function: &Function) -> f64 {
        function.placed().map(|(block, inst)| self.0[block] * f64::from(function.size(inst))).sum()
    }
}
