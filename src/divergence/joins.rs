//! Where threads that took different ways out of a node can meet again.
//!
//! A join is a node that two disjoint paths from the fork reach. Each way out gets a label, labels
//! flow down the acyclic view in topological order, and a node that receives two becomes a join
//! with a label of its own (Rosemann, Moll and Hack, "An Abstract Interpretation for SPMD
//! Divergence on Reducible Control Flow Graphs", 2021). Whatever a node dominates has that node's
//! label, so labels jump straight to its dominance frontier.

use std::collections::BTreeMap;

use index_vec::IndexVec;

use crate::graph::{AcyclicView, Cfg, Dfs, DomTree, Node};

pub struct Joins<'a> {
    dag: &'a Cfg,
    frontiers: IndexVec<Node, Vec<Node>>,
}

pub struct Paths {
    pub joins: Vec<Node>,
    /// The node at which only one path is left, unless they all end apart.
    pub meeting: Option<Node>,
}

impl<'a> Joins<'a> {
    pub fn new(view: &'a AcyclicView) -> Joins<'a> {
        let dag = &view.dag;
        Joins {
            dag,
            frontiers: DomTree::compute(dag, &Dfs::compute(dag, Cfg::ENTRY)).frontiers(dag),
        }
    }

    pub fn follow(&self, fork: Node) -> Paths {
        let mut labels: BTreeMap<Node, Node> =
            self.dag.successors(fork).iter().map(|&n| (n, n)).collect();
        let mut joins = vec![];
        while labels.len() > 1
            && let Some((node, label)) = labels.pop_first()
        {
            for &next in &self.frontiers[node] {
                let known = labels.entry(next).or_insert(label);
                if *known != label {
                    *known = next;
                    joins.push(next);
                }
            }
        }
        Paths { joins, meeting: labels.into_keys().next() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::{Flow, random};

    /// By Menger's theorem, two paths to `node` are disjoint unless one node or edge cuts them all.
    fn is_join(dag: &Cfg, fork: Node, node: Node) -> bool {
        let ways_in = |avoid| {
            let reached = random::reachable(dag, fork, avoid);
            dag.predecessors(node).iter().filter(|&&from| reached[from]).count()
        };
        ways_in(None) > 1 && dag.blocks().all(|cut| cut == fork || ways_in(Some(cut)) > 0)
    }

    #[test]
    fn joins_are_the_ends_of_disjoint_paths() {
        let mut found = 0;
        for seed in 0..2000 {
            let view = Flow::compute(&random::graph(seed, 14)).acyclic;
            let joins = Joins::new(&view);
            for fork in view.dag.blocks() {
                let ours = joins.follow(fork).joins;
                found += ours.len();
                for node in view.dag.blocks() {
                    assert_eq!(ours.contains(&node), is_join(&view.dag, fork, node), "seed {seed}");
                }
            }
        }
        assert!(found > 2000);
    }
}
