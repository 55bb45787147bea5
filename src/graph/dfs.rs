//! Depth-first search: the two orders, the spanning tree and the kind of each edge.

use index_vec::IndexVec;

use super::{Block, Cfg};

/// How an edge lies to the depth-first spanning tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EdgeKind {
    Tree,
    /// To a descendant that is not a child.
    Forward,
    /// To an ancestor or to itself. It closes a natural loop only if its target dominates it.
    Back,
    Cross,
}

#[derive(Clone, Copy)]
struct Visit {
    parent: Option<Block>,
    enter: u32,
    leave: u32,
}

/// One search from a root, taking successors in order.
pub struct Dfs {
    preorder: Vec<Block>,
    postorder: Vec<Block>,
    visits: IndexVec<Block, Option<Visit>>,
}

impl Dfs {
    pub fn compute(cfg: &Cfg, root: Block) -> Dfs {
        let mut dfs = Dfs { preorder: vec![root], postorder: vec![], visits: cfg.map(None) };
        dfs.visits[root] = Some(Visit { parent: None, enter: 0, leave: 0 });
        let mut stack = vec![(root, cfg.successors(root).iter())];
        while let Some((block, successors)) = stack.last_mut() {
            let block = *block;
            if let Some(&child) = successors.find(|&&next| !dfs.reaches(next)) {
                let enter = dfs.preorder.len() as u32;
                dfs.visits[child] = Some(Visit { parent: Some(block), enter, leave: 0 });
                dfs.preorder.push(child);
                stack.push((child, cfg.successors(child).iter()));
            } else {
                let leave = dfs.postorder.len() as u32;
                dfs.visits[block] = dfs.visits[block].map(|visit| Visit { leave, ..visit });
                dfs.postorder.push(block);
                stack.pop();
            }
        }
        dfs
    }

    pub fn reaches(&self, block: Block) -> bool {
        self.visits[block].is_some()
    }

    pub fn preorder(&self) -> &[Block] {
        &self.preorder
    }

    pub fn postorder(&self) -> &[Block] {
        &self.postorder
    }

    pub fn reverse_postorder(&self) -> impl Iterator<Item = Block> {
        self.postorder.iter().rev().copied()
    }

    pub fn preorder_number(&self, block: Block) -> Option<usize> {
        self.visits[block].map(|visit| visit.enter as usize)
    }

    pub fn parent(&self, block: Block) -> Option<Block> {
        self.visits[block]?.parent
    }

    /// Whether `ancestor` is on the tree's path from the root to `block`, both ends included.
    pub fn is_ancestor(&self, ancestor: Block, block: Block) -> bool {
        let both = self.visits[ancestor].zip(self.visits[block]);
        both.is_some_and(|(outer, inner)| outer.enter <= inner.enter && inner.leave <= outer.leave)
    }

    /// The kind of an edge that leaves a reached block.
    pub fn edge_kind(&self, from: Block, to: Block) -> EdgeKind {
        if self.is_ancestor(to, from) {
            EdgeKind::Back
        } else if self.parent(to) == Some(from) {
            EdgeKind::Tree
        } else if self.is_ancestor(from, to) {
            EdgeKind::Forward
        } else {
            EdgeKind::Cross
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn classifies_all_four_kinds_of_edge() {
        let cfg = Cfg::from_edges(4, &[(0, 1), (1, 2), (2, 1), (0, 2), (0, 3), (3, 2)]);
        let dfs = Dfs::compute(&cfg, Cfg::ENTRY);
        let kind = |from, to| dfs.edge_kind(Block::new(from), Block::new(to));
        assert_eq!(kind(1, 2), EdgeKind::Tree);
        assert_eq!(kind(2, 1), EdgeKind::Back);
        assert_eq!(kind(0, 2), EdgeKind::Forward);
        assert_eq!(kind(3, 2), EdgeKind::Cross);
    }
}
