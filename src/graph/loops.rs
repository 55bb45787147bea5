//! Natural loops and their nesting.
//!
//! An edge whose target dominates its source closes a loop, and all such edges to one header close
//! the same loop. Inner loops are found first, so that the walk back from an outer loop's latches
//! can step over them. Cycles with several entries are not loops: see [`super::AcyclicView`].

use index_vec::{IndexVec, define_index_type};

use super::{Block, Cfg, Dfs, DomTree};

define_index_type! {
    /// A natural loop. Inner loops have lower numbers than the loops around them.
    pub struct Loop = u32;
}

pub struct LoopData {
    pub header: Block,
    /// The blocks of the loop that branch to the header.
    pub latches: Vec<Block>,
    pub parent: Option<Loop>,
    /// 1 for an outermost loop.
    pub depth: u32,
    /// The loop's place in a preorder of the forest; the loops inside it follow directly.
    first: u32,
    /// How many loops are inside this one, itself included.
    size: u32,
}

pub struct LoopForest {
    loops: IndexVec<Loop, LoopData>,
    innermost: IndexVec<Block, Option<Loop>>,
}

impl LoopForest {
    pub fn compute(cfg: &Cfg, dfs: &Dfs, dominators: &DomTree) -> LoopForest {
        let mut forest = LoopForest { loops: IndexVec::new(), innermost: cfg.map(None) };
        let mut outermost = IndexVec::new();
        // A header finishes after every block that it dominates, inner headers among them.
        for &header in dfs.postorder() {
            let predecessors = cfg.predecessors(header).iter().copied();
            let latches: Vec<Block> =
                predecessors.filter(|&latch| dominators.dominates(header, latch)).collect();
            if !latches.is_empty() {
                let data = LoopData { header, latches, parent: None, depth: 1, first: 0, size: 1 };
                let new = forest.loops.push(data);
                outermost.push(new);
                forest.collect_body(new, cfg, dfs, &mut outermost);
            }
        }
        forest.number();
        forest
    }

    /// How deep a graph's loops nest.
    pub fn greatest_depth(cfg: &Cfg) -> u32 {
        let dfs = Dfs::compute(cfg, Cfg::ENTRY);
        let forest = LoopForest::compute(cfg, &dfs, &DomTree::compute(cfg, &dfs));
        forest.loops.iter().map(|data| data.depth).max().unwrap_or(0)
    }

    /// Walks back from the latches, claiming free blocks and adopting the loops on the way.
    /// `outermost` is a union-find forest over the loops found so far.
    fn collect_body(
        &mut self,
        new: Loop,
        cfg: &Cfg,
        dfs: &Dfs,
        outermost: &mut IndexVec<Loop, Loop>,
    ) {
        self.innermost[self.loops[new].header] = Some(new);
        let mut pending = self.loops[new].latches.clone();
        while let Some(mut block) = pending.pop() {
            if let Some(mut inner) = self.innermost[block] {
                while outermost[inner] != inner {
                    outermost[inner] = outermost[outermost[inner]];
                    inner = outermost[inner];
                }
                if inner == new {
                    continue;
                }
                outermost[inner] = new;
                self.loops[inner].parent = Some(new);
                self.loops[new].size += self.loops[inner].size;
                block = self.loops[inner].header;
            } else {
                self.innermost[block] = Some(new);
            }
            pending.extend(cfg.predecessors(block).iter().filter(|&&p| dfs.reaches(p)));
        }
    }

    fn number(&mut self) {
        let mut next_inside: IndexVec<Loop, u32> = self.loops.iter().map(|_| 0).collect();
        let mut next_outermost = 0;
        for id in self.ids().rev() {
            let parent = self.loops[id].parent;
            let next = parent.map_or(&mut next_outermost, |parent| &mut next_inside[parent]);
            self.loops[id].first = *next;
            *next += self.loops[id].size;
            next_inside[id] = self.loops[id].first + 1;
            self.loops[id].depth = parent.map_or(1, |parent| self.loops[parent].depth + 1);
        }
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = Loop> + use<> {
        (0..self.loops.len()).map(Loop::new)
    }

    /// All loops, each followed by the loops inside it; siblings are in reverse postorder.
    pub fn preorder(&self) -> Vec<Loop> {
        let mut order: Vec<Loop> = self.ids().collect();
        order.sort_by_key(|&id| self.loops[id].first);
        order
    }

    /// A dense map that gives every loop a copy of `value`.
    pub fn map<T: Clone>(&self, value: T) -> IndexVec<Loop, T> {
        IndexVec::from_vec(vec![value; self.loops.len()])
    }

    /// The loop whose header is `block`.
    pub fn headed_by(&self, block: Block) -> Option<Loop> {
        self.innermost[block].filter(|&id| self.loops[id].header == block)
    }

    /// The loops around `block`, innermost first.
    pub fn around(&self, block: Block) -> impl Iterator<Item = Loop> {
        std::iter::successors(self.innermost[block], |&id| self.loops[id].parent)
    }

    /// The loops that control leaves on its way from `from` to `to`, innermost first.
    pub fn left_between(&self, from: Block, to: Block) -> impl Iterator<Item = Loop> {
        self.around(from).take_while(move |&id| !self.contains(id, to))
    }

    /// How many loops are around `block`.
    pub fn depth(&self, block: Block) -> u32 {
        self.innermost[block].map_or(0, |id| self.loops[id].depth)
    }

    pub fn contains(&self, id: Loop, block: Block) -> bool {
        let LoopData { first, size, .. } = self.loops[id];
        self.innermost[block]
            .is_some_and(|inner| (first..first + size).contains(&self.loops[inner].first))
    }

    /// Each loop's blocks that branch out of it, in reverse postorder.
    pub fn exiting(&self, cfg: &Cfg, dfs: &Dfs) -> IndexVec<Loop, Vec<Block>> {
        let mut exiting: IndexVec<Loop, Vec<Block>> = self.map(vec![]);
        for from in dfs.reverse_postorder() {
            for id in cfg.successors(from).iter().flat_map(|&to| self.left_between(from, to)) {
                if exiting[id].last() != Some(&from) {
                    exiting[id].push(from);
                }
            }
        }
        exiting
    }

    /// Each loop's blocks in reverse postorder, so with the header first.
    pub fn bodies(&self, dfs: &Dfs) -> IndexVec<Loop, Vec<Block>> {
        let mut bodies = self.map(vec![]);
        for block in dfs.reverse_postorder() {
            self.around(block).for_each(|id| bodies[id].push(block));
        }
        bodies
    }
}

impl std::ops::Index<Loop> for LoopForest {
    type Output = LoopData;

    fn index(&self, id: Loop) -> &LoopData {
        &self.loops[id]
    }
}

#[cfg(test)]
mod tests {
    use crate::graph::{Flow, random};

    #[test]
    fn bodies_and_depths_match_their_definitions() {
        let mut deepest = 0;
        for seed in 0..2000 {
            let cfg = random::graph(seed, 14);
            let Flow { dfs, dominators, loops, .. } = Flow::compute(&cfg);
            let mut depth = cfg.map(0);
            for &header in dfs.preorder() {
                let mut latches = cfg.predecessors(header).to_vec();
                latches.retain(|&latch| dominators.dominates(header, latch));
                assert_eq!(loops.headed_by(header).is_some(), !latches.is_empty(), "seed {seed}");
                let Some(id) = loops.headed_by(header) else { continue };
                for &block in dfs.preorder() {
                    let ahead = random::reachable(&cfg, block, Some(header));
                    let inside = block == header || latches.iter().any(|&latch| ahead[latch]);
                    assert_eq!(loops.contains(id, block), inside, "seed {seed}");
                    depth[block] += u32::from(inside);
                }
            }
            assert!(cfg.blocks().all(|block| loops.depth(block) == depth[block]), "seed {seed}");
            deepest = deepest.max(depth.into_iter().max().unwrap_or(0));
        }
        assert!(deepest >= 3);
    }
}
