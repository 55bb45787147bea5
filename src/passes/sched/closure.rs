//! Sets of nodes in a few words, and a region's transitive closure in such sets.

use std::ops::{BitAnd, BitOr};

use index_vec::IndexVec;

use super::dag::{Dag, Node};

const WORDS: usize = 4;

/// Fixed in size, so that the search can copy and hash it freely.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct NodeSet([u64; WORDS]);

impl NodeSet {
    pub const CAPACITY: usize = 64 * WORDS;

    pub fn with(mut self, node: Node) -> NodeSet {
        self.0[node.index() / 64] |= 1 << (node.index() % 64);
        self
    }

    pub fn contains(self, node: Node) -> bool {
        self.0[node.index() / 64] >> (node.index() % 64) & 1 == 1
    }

    pub fn is_subset(self, other: NodeSet) -> bool {
        self & other == self
    }

    pub fn is_empty(self) -> bool {
        self == NodeSet::default()
    }
}

impl BitAnd for NodeSet {
    type Output = NodeSet;

    fn bitand(self, other: NodeSet) -> NodeSet {
        NodeSet(std::array::from_fn(|word| self.0[word] & other.0[word]))
    }
}

impl BitOr for NodeSet {
    type Output = NodeSet;

    fn bitor(self, other: NodeSet) -> NodeSet {
        NodeSet(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }
}

impl FromIterator<Node> for NodeSet {
    fn from_iter<I: IntoIterator<Item = Node>>(nodes: I) -> NodeSet {
        nodes.into_iter().fold(NodeSet::default(), NodeSet::with)
    }
}

/// For each node, all that must come before it and all that must come after.
pub struct Closure {
    pub before: IndexVec<Node, NodeSet>,
    pub after: IndexVec<Node, NodeSet>,
}

impl Closure {
    /// The graph must have at most [`NodeSet::CAPACITY`] nodes.
    pub fn of(dag: &Dag) -> Closure {
        let (mut before, mut after) = (dag.map(NodeSet::default()), dag.map(NodeSet::default()));
        for (early, late) in dag.nodes().zip(dag.nodes().rev()) {
            for edge in &dag.predecessors[early] {
                before[early] = before[early] | before[edge.other].with(edge.other);
            }
            for edge in &dag.successors[late] {
                after[late] = after[late] | after[edge.other].with(edge.other);
            }
        }
        Closure { before, after }
    }

    pub fn are_independent(&self, a: Node, b: Node) -> bool {
        a != b && !self.before[a].contains(b) && !self.after[a].contains(b)
    }

    /// Orders two independent nodes.
    pub fn add_edge(&mut self, from: Node, to: Node) {
        let (sources, targets) = (self.before[from].with(from), self.after[to].with(to));
        for node in self.before.indices() {
            if sources.contains(node) {
                self.after[node] = self.after[node] | targets;
            } else if targets.contains(node) {
                self.before[node] = self.before[node] | sources;
            }
        }
    }
}
