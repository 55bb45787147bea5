//! Post-dominators and control dependence (Ferrante, Ottenstein and Warren, 1987).
//!
//! Both are dominance on the reversed graph, rooted at a virtual exit. The exit follows every block
//! without successors, and one block of each cycle that nothing leaves, so that every reachable
//! block is in the tree.

use index_vec::IndexVec;

use super::{Block, Cfg, Dfs, DomTree, PendingFrontiers};

pub struct PostDomTree {
    reversed: Cfg,
    tree: DomTree,
    exit: Block,
    can_finish: IndexVec<Block, bool>,
}

impl PostDomTree {
    pub fn compute(cfg: &Cfg, dfs: &Dfs) -> PostDomTree {
        let mut sources = cfg.map(vec![]);
        for &block in dfs.preorder() {
            sources[block].extend(cfg.predecessors(block).iter().filter(|&&p| dfs.reaches(p)));
        }
        let mut ends: Vec<Block> =
            dfs.preorder().iter().copied().filter(|&b| cfg.successors(b).is_empty()).collect();
        let mut covered = cfg.map(false);
        cover(&sources, ends.clone(), &mut covered);
        let can_finish = covered.clone();
        for block in endless_first(&sources, dfs, &can_finish) {
            if !covered[block] {
                ends.push(block);
                cover(&sources, vec![block], &mut covered);
            }
        }

        let exit = sources.push(ends);
        let reversed = Cfg::new(sources);
        let tree = DomTree::compute(&reversed, &Dfs::compute(&reversed, exit));
        PostDomTree { reversed, tree, exit, can_finish }
    }

    /// The first block that all paths from `block` share, if they share any.
    pub fn ipdom(&self, block: Block) -> Option<Block> {
        self.tree.idom(block).filter(|&ipdom| ipdom != self.exit)
    }

    /// Whether some path from `block` leaves the function.
    pub fn can_finish(&self, block: Block) -> bool {
        self.can_finish[block]
    }

    /// Gives up, block by block, the branches that decide whether a block runs. Exact at any size.
    pub fn pending_deciders(&self) -> PendingFrontiers<'_> {
        PendingFrontiers::new(&self.tree, &self.reversed)
    }

    pub fn control_dependence(&self) -> ControlDependence {
        let frontiers = self.tree.frontiers(&self.reversed);
        let is_exact = frontiers.is_some();
        let mut deciders = frontiers.unwrap_or_else(|| self.reversed.successors.clone());
        deciders.truncate(self.exit.index());
        ControlDependence { deciders, is_exact }
    }
}

pub struct ControlDependence {
    /// For each block, the blocks whose branch decides whether it runs.
    pub deciders: IndexVec<Block, Vec<Block>>,
    /// If the true relation is too large, the deciders are just the predecessors. Followed to its
    /// end, that still passes every true one.
    pub is_exact: bool,
}

impl ControlDependence {
    /// For each block, the blocks that its branch decides.
    pub fn decided(&self) -> IndexVec<Block, Vec<Block>> {
        Cfg::new(self.deciders.clone()).predecessors
    }
}

/// Marks `pending` and every block that leads to one of them.
fn cover(
    sources: &IndexVec<Block, Vec<Block>>,
    mut pending: Vec<Block>,
    covered: &mut IndexVec<Block, bool>,
) {
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut covered[block], true) {
            pending.extend(&sources[block]);
        }
    }
}

/// The blocks that cannot finish, ordered so that each cycle comes before whatever leads to it.
/// This is the first half of Kosaraju's algorithm, on the reversed graph.
fn endless_first(
    sources: &IndexVec<Block, Vec<Block>>,
    dfs: &Dfs,
    can_finish: &IndexVec<Block, bool>,
) -> Vec<Block> {
    let endless: Vec<Block> = dfs.postorder().iter().copied().filter(|&b| !can_finish[b]).collect();
    if endless.is_empty() {
        return endless;
    }
    let mut graph = sources.clone();
    let root = graph.push(endless);
    Dfs::compute(&Cfg::new(graph), root).reverse_postorder().skip(1).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::random;

    /// Whether every path from `block` to a block without successors passes `through`.
    fn post_dominates(cfg: &Cfg, through: Block, block: Block) -> bool {
        let avoiding = random::reachable(cfg, block, Some(through));
        !cfg.blocks().any(|end| avoiding[end] && cfg.successors(end).is_empty())
    }

    #[test]
    fn control_dependence_matches_its_definition() {
        let mut checked = 0;
        for seed in 0..2000 {
            let cfg = random::graph(seed, 12);
            let dfs = Dfs::compute(&cfg, Cfg::ENTRY);
            let tree = PostDomTree::compute(&cfg, &dfs);
            if !dfs.preorder().iter().all(|&block| tree.can_finish(block)) {
                continue;
            }
            checked += 1;
            let dependences = tree.control_dependence().deciders;
            for &block in dfs.preorder() {
                assert!(tree.ipdom(block).is_none_or(|ipdom| post_dominates(&cfg, ipdom, block)));
                for &branch in dfs.preorder() {
                    let decides =
                        cfg.successors(branch).iter().any(|&s| post_dominates(&cfg, block, s))
                            && (block == branch || !post_dominates(&cfg, block, branch));
                    assert_eq!(dependences[block].contains(&branch), decides, "seed {seed}");
                }
            }
        }
        assert!(checked > 500);
    }

    #[test]
    fn an_endless_loop_post_dominates_the_way_into_it() {
        let cfg = Cfg::from_edges(5, &[(0, 1), (0, 4), (1, 2), (2, 3), (3, 2)]);
        let tree = PostDomTree::compute(&cfg, &Dfs::compute(&cfg, Cfg::ENTRY));
        assert_eq!(tree.ipdom(Block::new(1)), Some(Block::new(2)));
        assert_eq!(tree.ipdom(Cfg::ENTRY), None);
        assert!(tree.can_finish(Cfg::ENTRY) && !tree.can_finish(Block::new(1)));
    }
}
