//! Aggressive dead code elimination (Cytron et al., 1991): everything is dead until shown live.
//!
//! Liveness starts at the instructions that [`rules`] protects, and flows to their operands and to
//! the branches that decide whether they run. The sweep only deletes, so nothing is speculated
//! (rule R6), and a dead branch goes whether or not it is divergent: its threads then merely stay
//! together.

mod rules;

pub use rules::kept_in_divergent_regions;

use std::collections::VecDeque;

use index_vec::IndexVec;
use rustc_hash::FxHashMap;

use crate::graph::{Block, Flow, PendingFrontiers, PostDomTree};
use crate::ir::{Access, Function, Slots, Sweep, Value};
use crate::options::Options;

/// Finds the dead code. Without `slots` this is ADCE proper, which keeps every store. With them, a
/// store to a private group of stack slots is no root, but comes alive with a load from the group.
pub fn plan(function: &Function, flow: &Flow, slots: Option<&Slots>, options: &Options) -> Sweep {
    let post_dominators = PostDomTree::compute(&function.cfg, &flow.dfs);
    let mut roots = rules::roots(function, flow, &post_dominators, options);
    let mut writes: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
    roots.retain(|&root| match slots.and_then(|slots| slots.access(function, root)) {
        Some(Access::Writes(group)) => {
            writes.entry(group).or_default().push(root);
            false
        }
        _ => true,
    });
    let mut marks = Marks {
        function,
        flow,
        slots,
        writes,
        deciders: post_dominators.pending_deciders(),
        live: function.map(false),
        matters: function.cfg.map(false),
        pending: roots,
    };
    marks.propagate();
    marks.sweep(&post_dominators)
}

struct Marks<'a> {
    function: &'a Function,
    flow: &'a Flow,
    slots: Option<&'a Slots>,
    /// For each private group of slots, the writes that are not yet live.
    writes: FxHashMap<Value, Vec<Value>>,
    /// The branches that blocks are control dependent on, and that are not yet live for it.
    deciders: PendingFrontiers<'a>,
    live: IndexVec<Value, bool>,
    /// Whether it matters that control passes through the block.
    matters: IndexVec<Block, bool>,
    /// Values found live whose consequences are still to be drawn.
    pending: Vec<Value>,
}

impl Marks<'_> {
    fn propagate(&mut self) {
        let function = self.function;
        while let Some(value) = self.pending.pop() {
            let Some(block) = function[value].block.filter(|&block| self.flow.dfs.reaches(block))
            else {
                continue;
            };
            if std::mem::replace(&mut self.live[value], true) {
                continue;
            }
            self.pending.extend(&function[value].operands);
            self.mark_block(block);
            if let Some(Access::Reads(group)) =
                self.slots.and_then(|slots| slots.access(function, value))
            {
                self.pending.extend(self.writes.remove(&group).into_iter().flatten());
            }
            // A phi tells by which edge control came.
            for (_, predecessor) in function.incoming(value) {
                self.mark_block(predecessor);
            }
        }
    }

    fn mark_block(&mut self, block: Block) {
        if !std::mem::replace(&mut self.matters[block], true) {
            self.deciders
                .take(block, |decider| self.pending.push(self.function.terminator(decider)));
        }
    }

    fn sweep(&self, post_dominators: &PostDomTree) -> Sweep {
        let function = self.function;
        let distances = self.distances_to_exit();
        let mut sweep = Sweep { dead: vec![], jumps: vec![] };
        for &block in self.flow.dfs.postorder() {
            let instructions = function.instructions(block).rev().skip(1);
            sweep.dead.extend(instructions.filter(|&value| !self.live[value]));
            if function.has_conditional_branch(block) && !self.live[function.terminator(block)] {
                // Nothing live lies before the post-dominator. If that has phis to keep, which
                // expect their old predecessors, go there by the shortest of the old ways.
                let direct = post_dominators
                    .ipdom(block)
                    .filter(|&to| function.phis(to).all(|phi| !self.live[phi]));
                let nearest =
                    function.cfg.successors(block).iter().copied().min_by_key(|&to| distances[to]);
                sweep.jumps.extend(direct.or(nearest).map(|to| (block, to)));
            }
        }
        sweep
    }

    fn distances_to_exit(&self) -> IndexVec<Block, u32> {
        let cfg = &self.function.cfg;
        let mut distances = cfg.map(u32::MAX);
        let exits = cfg.blocks().filter(|&block| cfg.successors(block).is_empty());
        let mut queue: VecDeque<(Block, u32)> = exits.map(|block| (block, 0)).collect();
        while let Some((block, distance)) = queue.pop_front() {
            if distance < distances[block] {
                distances[block] = distance;
                queue.extend(cfg.predecessors(block).iter().map(|&from| (from, distance + 1)));
            }
        }
        distances
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::divergence::lockstep::{SHAPES, generate, interpret, seeds};

    #[test]
    fn adce_never_changes_what_is_stored() {
        let (mut compared, mut jumps) = (0, 0);
        for seed in seeds() {
            let (program, shape) = (generate::program(seed), SHAPES[seed as usize % SHAPES.len()]);
            let sweep = plan(
                &program.function,
                &Flow::compute(&program.function.cfg),
                None,
                &Options::default(),
            );
            if let Some(stores) = interpret::run(&program, shape, seed, None, &mut |_, _| {}) {
                assert_eq!(
                    interpret::run(&program, shape, seed, Some(&sweep), &mut |_, _| {}),
                    Some(stores),
                    "seed {seed}"
                );
                (compared, jumps) = (compared + 1, jumps + sweep.jumps.len() as u64);
            }
        }
        assert!(
            compared > seeds().end / 4 && jumps > seeds().end / 10,
            "{compared} compared, {jumps} jumps"
        );
    }
}
