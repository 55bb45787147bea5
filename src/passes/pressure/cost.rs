//! An instruction's share of its function: half by size, and half by the static cost's issue slots.

use index_vec::IndexVec;

use crate::graph::{Block, Flow};
use crate::machine::{Function, cost};

/// The cost of one instruction in each block, as a share of the original function.
pub struct Costs(IndexVec<Block, f64>);

impl Costs {
    pub fn new(function: &Function, flow: &Flow) -> Costs {
        let runs = |block| cost::runs(flow, block);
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
}
