//! The control-flow graph as a DAG, which also finds the irreducible cycles.
//!
//! Each natural loop gets a node for "go round again": its back edges lead there, and from there
//! an edge leads to each of its exits. Whatever cycle is left has several entries, so it is
//! irreducible; it shrinks to one node, together with the loops that lie on it.

use index_vec::IndexVec;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use super::{Block, Cfg, Dfs, Loop, LoopForest};

/// A node of the DAG, which is itself a [`Cfg`]. Numbers rise along every edge.
pub type Node = Block;

pub enum NodeKind {
    Block(Block),
    /// All later iterations of a loop. It follows the loop's blocks and precedes its exits.
    Repeat(Loop),
    /// A maximal irreducible cycle, with its blocks in layout order.
    Irreducible(Vec<Block>),
}

pub struct AcyclicView {
    pub dag: Cfg,
    pub kinds: IndexVec<Node, NodeKind>,
    of_block: IndexVec<Block, Option<Node>>,
    of_loop: IndexVec<Loop, Node>,
}

impl AcyclicView {
    pub fn compute(cfg: &Cfg, dfs: &Dfs, loops: &LoopForest) -> AcyclicView {
        let graph = redirect_back_edges(cfg, dfs, loops);
        let as_block = |vertex: &NodeIndex| {
            (vertex.index() < cfg.block_count()).then(|| Block::new(vertex.index()))
        };
        let mut kinds = IndexVec::new();
        let mut nodes: Vec<Option<Node>> = vec![None; graph.node_count()];
        for component in kosaraju_scc(&graph).into_iter().rev() {
            let mut blocks: Vec<Block> = component.iter().filter_map(as_block).collect();
            blocks.sort();
            let node = kinds.push(match blocks[..] {
                [] => NodeKind::Repeat(Loop::new(component[0].index() - cfg.block_count())),
                [block] if dfs.reaches(block) => NodeKind::Block(block),
                [_] => continue,
                _ => NodeKind::Irreducible(blocks),
            });
            component.iter().for_each(|vertex| nodes[vertex.index()] = Some(node));
        }

        let mut successors: IndexVec<Node, Vec<Node>> = kinds.iter().map(|_| vec![]).collect();
        for edge in graph.raw_edges() {
            let ends = nodes[edge.source().index()].zip(nodes[edge.target().index()]);
            if let Some((from, to)) = ends.filter(|(from, to)| from != to) {
                successors[from].push(to);
            }
        }
        let of_loop = nodes.split_off(cfg.block_count()).into_iter().flatten().collect();
        AcyclicView { dag: Cfg::new(successors), kinds, of_block: nodes.into(), of_loop }
    }

    /// The node that stands for a reachable block.
    pub fn node(&self, block: Block) -> Option<Node> {
        self.of_block[block]
    }

    /// The node that ends a loop: its [`NodeKind::Repeat`], or the cycle that it lies on.
    pub fn end_of(&self, id: Loop) -> Node {
        self.of_loop[id]
    }

    /// The blocks that a node stands for.
    pub fn blocks(&self, node: Node) -> &[Block] {
        match &self.kinds[node] {
            NodeKind::Block(block) => std::slice::from_ref(block),
            NodeKind::Repeat(_) => &[],
            NodeKind::Irreducible(blocks) => blocks,
        }
    }

    pub fn irreducible_cycles(&self) -> impl Iterator<Item = &[Block]> {
        self.dag.blocks().map(|node| self.blocks(node)).filter(|blocks| blocks.len() > 1)
    }

    /// The irreducible cycle that `block` lies on.
    pub fn cycle_of(&self, block: Block) -> Option<Node> {
        self.node(block).filter(|&node| self.blocks(node).len() > 1)
    }
}

/// Vertices are the blocks, then one per loop.
fn redirect_back_edges(cfg: &Cfg, dfs: &Dfs, loops: &LoopForest) -> DiGraph<(), ()> {
    let mut graph = DiGraph::new();
    let of_block: IndexVec<Block, NodeIndex> = cfg.blocks().map(|_| graph.add_node(())).collect();
    let of_loop: IndexVec<Loop, NodeIndex> = loops.ids().map(|_| graph.add_node(())).collect();
    for &from in dfs.preorder() {
        for &to in cfg.successors(from) {
            let repeated = loops.headed_by(to).filter(|&id| loops.contains(id, from));
            let target = repeated.map_or(of_block[to], |id| of_loop[id]);
            graph.add_edge(of_block[from], target, ());
            for left in loops.left_between(from, to) {
                graph.add_edge(of_loop[left], target, ());
            }
        }
    }
    graph
}

#[cfg(test)]
mod tests {
    use crate::graph::{EdgeKind, Flow, random};

    #[test]
    fn a_back_edge_closes_a_loop_or_lies_on_an_irreducible_cycle() {
        for seed in 0..2000 {
            let cfg = random::graph(seed, 14);
            let Flow { dfs, dominators, acyclic, .. } = Flow::compute(&cfg);
            let mut reducible = true;
            for &from in dfs.preorder() {
                for &to in cfg.successors(from) {
                    if dfs.edge_kind(from, to) == EdgeKind::Back && !dominators.dominates(to, from)
                    {
                        reducible = false;
                        assert!(acyclic.cycle_of(from).is_some(), "seed {seed}");
                        assert_eq!(acyclic.node(from), acyclic.node(to), "seed {seed}");
                    }
                }
            }
            assert_eq!(acyclic.irreducible_cycles().next().is_none(), reducible, "seed {seed}");
            let dag = &acyclic.dag;
            assert!(dag.blocks().all(|node| dag.successors(node).iter().all(|&next| next > node)));
        }
    }
}
