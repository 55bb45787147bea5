//! Which registers are live at the edges of each block.
//!
//! Each register is traced backwards from its uses to its definitions (Boissinot et al., "Computing
//! Liveness Sets for SSA-Form Programs", 2011), so the cost is the size of the answer. The method
//! needs no SSA form, and serves both passes.

use index_vec::IndexVec;

use super::{Function, Reg};
use crate::graph::Block;

pub struct Liveness {
    /// Sorted. It leaves out the results of the block's phis.
    pub live_in: IndexVec<Block, Vec<Reg>>,
    /// Sorted. It includes what the successors' phis read from this block.
    pub live_out: IndexVec<Block, Vec<Reg>>,
}

/// What one block does with a register.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mention {
    Defines,
    /// Reads it before any definition in the block.
    Reads,
    FeedsPhi,
}

impl Liveness {
    pub fn compute(function: &Function) -> Liveness {
        let cfg = &function.cfg;
        let mut liveness = Liveness { live_in: cfg.map(vec![]), live_out: cfg.map(vec![]) };
        let mut defines: IndexVec<Block, Option<Reg>> = cfg.map(None);
        let mut pending = vec![];
        for group in mentions(function).chunk_by(|a, b| a.0 == b.0) {
            let reg = group[0].0;
            // Definitions sort first. A register without one holds nothing worth keeping.
            if group[0].1 != Mention::Defines {
                continue;
            }
            for &(_, mention, block) in group {
                match mention {
                    Mention::Defines => defines[block] = Some(reg),
                    Mention::FeedsPhi => pending.push(block),
                    Mention::Reads => {
                        insert(&mut liveness.live_in[block], reg);
                        pending.extend(cfg.predecessors(block));
                    }
                }
            }
            while let Some(block) = pending.pop() {
                if insert(&mut liveness.live_out[block], reg)
                    && defines[block] != Some(reg)
                    && insert(&mut liveness.live_in[block], reg)
                {
                    pending.extend(cfg.predecessors(block));
                }
            }
        }
        liveness
    }
}

/// Adds a register to a set that is filled in rising order, and says whether it was new.
fn insert(set: &mut Vec<Reg>, reg: Reg) -> bool {
    let is_new = set.last() != Some(&reg);
    set.extend(is_new.then_some(reg));
    is_new
}

/// The mentions of every register that is read outside the block that defines it, sorted.
fn mentions(function: &Function) -> Vec<(Reg, Mention, Block)> {
    let mut last_defined_in = function.reg_map(None);
    let mut crosses_blocks = function.reg_map(false);
    let mut mentions = vec![];
    for (block, inst) in function.placed() {
        let inst = &function[inst];
        for (index, &reg) in inst.uses.iter().enumerate() {
            match inst.incoming.get(index) {
                Some(&from) => mentions.push((reg, Mention::FeedsPhi, from)),
                None if last_defined_in[reg] == Some(block) => continue,
                None => mentions.push((reg, Mention::Reads, block)),
            }
            crosses_blocks[reg] = true;
        }
        for &reg in &inst.defs {
            last_defined_in[reg] = Some(block);
            mentions.push((reg, Mention::Defines, block));
        }
    }
    mentions.retain(|&(reg, ..)| crosses_blocks[reg]);
    mentions.sort_unstable();
    mentions
}
