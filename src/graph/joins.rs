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
    /// None if they are too large; labels then go edge by edge.
    frontiers: Option<IndexVec<Node, Vec<Node>>>,
    steps_left: usize,
    /// Every merge from this node on has been called a join, for want of steps.
    unexplored: usize,
}

pub struct Paths {
    pub joins: Vec<Node>,
    /// The node at which only one path is left, unless they all end apart.
    pub meeting: Option<Node>,
}

impl<'a> Joins<'a> {
    pub fn new(view: &'a AcyclicView, steps: usize) -> Joins<'a> {
        let dag = &view.dag;
        Joins {
            dag,
            frontiers: DomTree::compute(dag, &Dfs::compute(dag, Cfg::ENTRY)).frontiers(dag),
            steps_left: steps,
            unexplored: dag.block_count(),
        }
    }

    /// Once the steps are spent, every merge after the fork is a join, and each is returned once.
    pub fn follow(&mut self, fork: Node) -> Paths {
        self.trace(fork).unwrap_or_else(|| {
            let later = (fork.index() + 1..self.unexplored).map(Node::new);
            self.unexplored = self.unexplored.min(fork.index() + 1);
            let joins = later.filter(|&node| self.dag.predecessors(node).len() > 1).collect();
            Paths { joins, meeting: None }
        })
    }

    pub fn has_given_up(&self) -> bool {
        self.unexplored < self.dag.block_count()
    }

    fn trace(&mut self, fork: Node) -> Option<Paths> {
        let mut labels: BTreeMap<Node, Node> =
            self.dag.successors(fork).iter().map(|&n| (n, n)).collect();
        let mut joins = vec![];
        while labels.len() > 1
            && let Some((node, label)) = labels.pop_first()
        {
            for &next in self.frontiers.as_ref().map_or(self.dag.successors(node), |all| &all[node])
            {
                self.steps_left = self.steps_left.checked_sub(1)?;
                let known = labels.entry(next).or_insert(label);
                if *known != label {
                    *known = next;
                    joins.push(next);
                }
            }
        }
        Some(Paths { joins, meeting: labels.into_keys().next() })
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
            let mut joins = Joins::new(&view, usize::MAX);
            if seed % 2 == 1 {
                joins.frontiers = None;
            }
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

    #[test]
    fn no_join_is_lost_when_the_steps_run_out() {
        let mut gave_up = 0;
        for seed in 0..500 {
            let view = Flow::compute(&random::graph(seed, 14)).acyclic;
            let (mut joins, mut so_far) = (Joins::new(&view, 3), vec![]);
            for fork in view.dag.blocks().rev() {
                so_far.extend(joins.follow(fork).joins);
                let mut expected = view.dag.blocks().filter(|&node| is_join(&view.dag, fork, node));
                assert!(expected.all(|node| so_far.contains(&node)), "seed {seed}");
            }
            gave_up += usize::from(joins.has_given_up());
        }
        assert!(gave_up > 100);
    }
}
