//! List scheduling: repeatedly take the best node whose dependences are met.

use std::cmp::Reverse;

use index_vec::IndexVec;

use super::dag::{Dag, Edge, Node};
use super::region::{Clock, Direction, Region, Tracker};

/// The nodes that may come next, as a schedule grows in one direction.
struct ReadyList<'a> {
    onward: &'a IndexVec<Node, Vec<Edge>>,
    unmet: IndexVec<Node, usize>,
    nodes: Vec<Node>,
}

impl<'a> ReadyList<'a> {
    fn new(dag: &'a Dag, direction: Direction) -> ReadyList<'a> {
        let (backward, onward) = match direction {
            Direction::Down => (&dag.predecessors, &dag.successors),
            Direction::Up => (&dag.successors, &dag.predecessors),
        };
        let nodes = dag.nodes().filter(|&node| backward[node].is_empty()).collect();
        ReadyList { onward, unmet: backward.iter().map(Vec::len).collect(), nodes }
    }

    /// Removes a ready node, and appends those that were waiting only for it.
    fn take(&mut self, node: Node) {
        self.nodes.retain(|&other| other != node);
        for edge in &self.onward[node] {
            self.unmet[edge.other] -= 1;
            self.nodes.extend((self.unmet[edge.other] == 0).then_some(edge.other));
        }
    }
}

/// A random legal order. Tests use it to expose a missing edge.
pub fn random(dag: &Dag, rng: &mut fastrand::Rng) -> Vec<Node> {
    let direction = if rng.bool() { Direction::Down } else { Direction::Up };
    let mut ready = ReadyList::new(dag, direction);
    let mut order = vec![];
    while let Some(&node) = rng.choice(&ready.nodes) {
        ready.take(node);
        order.push(node);
    }
    downwards(order, direction)
}

/// Greedily keeps pressure low, and otherwise keeps the original order.
pub fn for_pressure(region: &Region, direction: Direction) -> Vec<Node> {
    let mut ready = ReadyList::new(&region.dag, direction);
    let mut tracker = Tracker::new(region, direction);
    let turn = |node: Node| match direction {
        Direction::Down => i64::from(node.raw()),
        Direction::Up => -i64::from(node.raw()),
    };
    let mut order = vec![];
    while let Some(&node) = ready.nodes.iter().min_by_key(|&&n| (tracker.change(n) > 0, turn(n))) {
        ready.take(node);
        tracker.advance(node);
        order.push(node);
    }
    downwards(order, direction)
}

/// How urgent a ready node is; the greatest goes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Priority {
    stall: Reverse<u32>,
    height: u32,
    slack: Reverse<u32>,
    pressure_change: Reverse<i32>,
    position: Reverse<usize>,
}

/// Shortens `reference` without letting pressure pass `limit`, or the reference's own peak.
///
/// A greedy scheduler sees the limit too late, when every ready node opens another value. Here a
/// node may jump the queue only if the rest of the reference still fits afterwards.
pub fn for_latency(region: &Region, reference: &[Node], limit: u32) -> Vec<Node> {
    let dag = &region.dag;
    let mut position = dag.map(0);
    reference.iter().enumerate().for_each(|(index, &node)| position[node] = index);
    // An upper bound on the pressure after each waiting node, if they all keep their turn.
    let mut waiting: Vec<Option<i32>> =
        region.pressures(reference).into_iter().map(|pressure| Some(pressure as i32)).collect();
    let limit = limit.max(region.peak(reference)) as i32;
    let mut peak_before = vec![0; reference.len()];

    let mut ready = ReadyList::new(dag, Direction::Down);
    let mut tracker = Tracker::new(region, Direction::Down);
    let mut clock = Clock::new(dag);
    let mut order = vec![];
    while let Some(first) = ready.nodes.iter().map(|&node| position[node]).min() {
        let mut peak = 0;
        for index in first..reference.len() {
            peak_before[index] = peak;
            peak = peak.max(waiting[index].unwrap_or(0));
        }
        let fits = |node: Node| {
            let here = (tracker.pressure + tracker.unread(node)) as i32;
            position[node] == first
                || here.max(peak_before[position[node]]) + tracker.change(node) <= limit
        };
        let priority = |node: Node| Priority {
            stall: Reverse(if dag.latency[node] == 0 { 0 } else { clock.stall(node) }),
            height: dag.height[node],
            slack: Reverse(dag.slack(node)),
            pressure_change: Reverse(tracker.change(node)),
            position: Reverse(position[node]),
        };
        let candidates = ready.nodes.iter().copied().filter(|&node| fits(node));
        let node =
            candidates.max_by_key(|&node| priority(node)).expect("the first node always fits");

        let change = tracker.change(node);
        waiting[first..position[node]]
            .iter_mut()
            .flatten()
            .for_each(|pressure| *pressure += change);
        waiting[position[node]] = None;
        ready.take(node);
        tracker.advance(node);
        clock.issue(node);
        order.push(node);
    }
    order
}

fn downwards(mut order: Vec<Node>, direction: Direction) -> Vec<Node> {
    if direction == Direction::Up {
        order.reverse();
    }
    order
}
