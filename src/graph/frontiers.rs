//! Dominance frontiers for a client that needs only their union over a growing set of blocks.
//!
//! Written out, frontiers can be quadratic. But an edge puts its target in the frontier of just the
//! blocks on one path of the tree: from its source up to below the target's dominator. So the edges
//! are sorted by their source's place in the tree, which makes each subtree a range, and a tree of
//! minima finds those in a range whose path goes high enough. Each edge is found once.

use super::{Block, Cfg, DomTree};

const TAKEN: usize = usize::MAX;

pub struct PendingFrontiers<'a> {
    tree: &'a DomTree,
    /// Sources and targets.
    edges: Vec<(Block, Block)>,
    /// A complete binary tree from index 1. Each leaf is the place of an edge's target's dominator,
    /// and each other node the least of its two children.
    tops: Vec<usize>,
}

impl<'a> PendingFrontiers<'a> {
    /// The root must have no predecessor.
    pub fn new(tree: &'a DomTree, cfg: &Cfg) -> PendingFrontiers<'a> {
        let all = tree
            .preorder()
            .iter()
            .flat_map(|&from| cfg.successors(from).iter().map(move |&to| (from, to)));
        let edges: Vec<(Block, Block)> =
            all.filter(|&(from, to)| tree.idom(to) != Some(from)).collect();
        let leaves = edges.len().next_power_of_two();
        let mut tops = vec![TAKEN; 2 * leaves];
        for (top, &(_, to)) in tops[leaves..].iter_mut().zip(&edges) {
            *top = tree.idom(to).and_then(|idom| tree.place(idom)).unwrap_or(TAKEN);
        }
        (1..leaves).rev().for_each(|node| tops[node] = tops[2 * node].min(tops[2 * node + 1]));
        PendingFrontiers { tree, edges, tops }
    }

    /// Visits the frontier of `block`, except by the edges that earlier calls have used up.
    pub fn take(&mut self, block: Block, mut visit: impl FnMut(Block)) {
        let Some(place) = self.tree.place(block) else { return };
        let start = self.edges.partition_point(|&(from, _)| self.tree.place(from) < Some(place));
        let end = start
            + self.edges[start..].partition_point(|&(from, _)| self.tree.dominates(block, from));
        let leaves = self.tops.len() / 2;
        while let Some(leaf) = self.find_above(place, leaves + start, leaves + end) {
            visit(self.edges[leaf - leaves].1);
            self.tops[leaf] = TAKEN;
            for node in (1..=leaves.ilog2()).map(|level| leaf >> level) {
                self.tops[node] = self.tops[2 * node].min(self.tops[2 * node + 1]);
            }
        }
    }

    /// A leaf from `start` to before `end` whose top comes before `place`.
    fn find_above(&self, place: usize, mut start: usize, mut end: usize) -> Option<usize> {
        let holds = |&node: &usize| self.tops[node] < place;
        let mut found = None;
        while found.is_none() && start < end {
            // A node at either end is looked at now if its parent reaches outside the range.
            let ends = [(start % 2 == 1).then_some(start), (end % 2 == 1).then_some(end - 1)];
            found = ends.into_iter().flatten().find(holds);
            (start, end) = (start.div_ceil(2), end / 2);
        }
        let mut node = found?;
        while node < self.tops.len() / 2 {
            node = 2 * node + usize::from(!holds(&(2 * node)));
        }
        Some(node)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::graph::{Flow, random};

    #[test]
    fn the_union_so_far_equals_that_of_the_written_frontiers() {
        for seed in 0..2000 {
            let cfg = random::graph(seed, 40);
            let tree = Flow::compute(&cfg).dominators;
            let (written, mut pending) =
                (tree.frontiers(&cfg).unwrap(), PendingFrontiers::new(&tree, &cfg));
            let mut blocks: Vec<Block> = cfg.blocks().collect();
            fastrand::Rng::with_seed(seed).shuffle(&mut blocks);
            let (mut ours, mut expected) = (BTreeSet::new(), BTreeSet::<Block>::new());
            for block in blocks {
                pending.take(block, |join| _ = ours.insert(join));
                expected.extend(&written[block]);
                assert_eq!(ours, expected, "seed {seed}");
            }
        }
    }
}
