//! Which registers are live at the edges of each block.
//!
//! Each register is traced backwards from its uses to its definitions (Boissinot et al., "Computing
//! Liveness Sets for SSA-Form Programs", 2011), so the cost is the size of the answer. The method
//! needs no SSA form, and serves both passes.

use std::collections::BTreeSet;

use index_vec::IndexVec;
use smallvec::SmallVec;

use super::{Function, Inst, Reg};
use crate::graph::{Block, Cfg};

pub struct Liveness {
    /// It leaves out the results of the block's phis.
    pub live_in: Sets,
    /// It includes what the successors' phis read from this block.
    pub live_out: Sets,
}

/// A sorted set of registers for each block, all in one allocation.
pub struct Sets {
    members: Vec<Reg>,
    /// Where each block's set starts, and then where the last one ends.
    starts: Vec<usize>,
}

impl Sets {
    /// A stable counting sort by block, which fills each set from its end.
    fn new(cfg: &Cfg, pairs: Vec<(Block, Reg)>) -> Sets {
        let mut starts = vec![0; cfg.block_count() + 1];
        pairs.iter().for_each(|(block, _)| starts[block.index()] += 1);
        (1..starts.len()).for_each(|index| starts[index] += starts[index - 1]);
        let mut members = vec![Reg::new(0); pairs.len()];
        for (block, reg) in pairs.into_iter().rev() {
            starts[block.index()] -= 1;
            members[starts[block.index()]] = reg;
        }
        Sets { members, starts }
    }
}

impl std::ops::Index<Block> for Sets {
    type Output = [Reg];

    fn index(&self, block: Block) -> &[Reg] {
        &self.members[self.starts[block.index()]..self.starts[block.index() + 1]]
    }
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
        let (mut live_in, mut live_out) = (vec![], vec![]);
        trace(
            function,
            usize::MAX,
            |block, reg| live_in.push((block, reg)),
            |block, reg| live_out.push((block, reg)),
        );
        Liveness {
            live_in: Sets::new(&function.cfg, live_in),
            live_out: Sets::new(&function.cfg, live_out),
        }
    }

    /// Whether [`Self::entries`] would pass a limit. This stores nothing, and stops there.
    pub fn exceeds(function: &Function, limit: usize) -> bool {
        function.bits.len() * function.blocks.len() > limit
            && trace(function, limit, |_, _| {}, |_, _| {}) > limit
    }

    pub fn entries(&self) -> usize {
        self.live_in.members.len()
    }

    /// The registers that are live just before a block's instruction at `index`, or at its end.
    pub fn live_before(&self, function: &Function, block: Block, index: usize) -> BTreeSet<Reg> {
        let mut live: BTreeSet<Reg> = self.live_out[block].iter().copied().collect();
        for &inst in function.blocks[block][index..].iter().rev() {
            function[inst].defs.iter().for_each(|reg| _ = live.remove(reg));
            live.extend(function[inst].local_uses());
        }
        live
    }

    /// For each instruction, the registers that it names and that are not live after it.
    pub fn deaths(&self, function: &Function) -> IndexVec<Inst, SmallVec<[Reg; 4]>> {
        let mut deaths = function.inst_map(SmallVec::new());
        let mut live_in_block: IndexVec<Reg, Option<Block>> = function.reg_map(None);
        for (block, insts) in function.blocks.iter_enumerated() {
            self.live_out[block].iter().for_each(|&reg| live_in_block[reg] = Some(block));
            for &inst in insts.iter().rev() {
                let (defs, uses) = (&function[inst].defs, function[inst].local_uses());
                let named = defs.iter().chain(uses).copied();
                deaths[inst].extend(named.filter(|&reg| live_in_block[reg] != Some(block)));
                defs.iter().for_each(|&reg| live_in_block[reg] = None);
                uses.iter().for_each(|&reg| live_in_block[reg] = Some(block));
            }
        }
        deaths
    }
}

/// Reports each register that is live into or out of a block, once and in rising order. Returns
/// how many were live in, and stops early if that passes `limit`.
fn trace(
    function: &Function,
    limit: usize,
    mut live_in: impl FnMut(Block, Reg),
    mut live_out: impl FnMut(Block, Reg),
) -> usize {
    let cfg = &function.cfg;
    // For each block, the last register that was so.
    let [mut defines, mut enters, mut leaves]: [IndexVec<Block, Option<Reg>>; 3] =
        [(); 3].map(|()| cfg.map(None));
    let (mut entries, mut pending) = (0, vec![]);
    for group in mentions(function).chunk_by(|a, b| a.0 == b.0) {
        let reg = group[0].0;
        // Definitions sort first. A register without one holds nothing worth keeping.
        if group[0].1 != Mention::Defines {
            continue;
        }
        let mut enter = |block: Block, pending: &mut Vec<Block>| {
            if enters[block].replace(reg) != Some(reg) {
                live_in(block, reg);
                entries += 1;
                cfg.predecessors(block).iter().for_each(|&from| pending.push(from));
            }
        };
        for &(_, mention, block) in group {
            match mention {
                Mention::Defines => defines[block] = Some(reg),
                Mention::FeedsPhi => pending.push(block),
                Mention::Reads => enter(block, &mut pending),
            }
        }
        while let Some(block) = pending.pop() {
            if leaves[block].replace(reg) != Some(reg) {
                live_out(block, reg);
                if defines[block] != Some(reg) {
                    enter(block, &mut pending);
                }
            }
        }
        if entries > limit {
            break;
        }
    }
    entries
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
