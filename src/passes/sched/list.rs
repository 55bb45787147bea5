//! List scheduling: repeatedly take the best node whose dependences are met.

use index_vec::IndexVec;

use super::dag::{Dag, Dependence, Node};
use super::priority::{self, Chooser, Frontier};
use super::progress::Tracker;
use super::region::Region;
use crate::options::{Direction, Options};

/// Builds a whole schedule from one end.
fn grow(
    region: &Region,
    direction: Direction,
    mut pick: impl FnMut(&Frontier) -> Option<Node>,
) -> Vec<Node> {
    let mut frontier = Frontier::new(region, direction);
    while let Some(node) = pick(&frontier) {
        frontier.take(node);
    }
    frontier.into_order()
}

/// A random legal order. Tests use it to expose a missing edge.
pub fn random(region: &Region, rng: &mut fastrand::Rng) -> Vec<Node> {
    let direction = if rng.bool() { Direction::Down } else { Direction::Up };
    grow(region, direction, |frontier| rng.choice(&frontier.ready.nodes).copied())
}

/// Takes whatever does not raise the pressure, and otherwise keeps to a fixed order.
pub fn greedy(region: &Region, direction: Direction, depth_first: bool) -> Vec<Node> {
    let turn = priority::turns(&region.dag, direction, depth_first);
    grow(region, direction, |frontier| {
        let key = |&node: &Node| (frontier.tracker.change(node) > 0, turn[node]);
        frontier.ready.nodes.iter().copied().min_by_key(key)
    })
}

/// Bottom-up register reduction: the least rise in pressure first, and then the expression that
/// needs the fewest registers, so that the hungriest ends up first.
pub fn burr(region: &Region, options: &Options) -> Vec<Node> {
    let turn = priority::turns(&region.dag, Direction::Up, options.topo_sort_begin);
    let needs = sethi_ullman(&region.dag);
    grow(region, Direction::Up, |frontier| {
        let key = |&node: &Node| (frontier.tracker.change(node), needs[node], turn[node]);
        frontier.ready.nodes.iter().copied().min_by_key(key)
    })
}

/// The registers that each node's expression needs if it is a tree (Sethi and Ullman, 1970).
fn sethi_ullman(dag: &Dag) -> IndexVec<Node, usize> {
    let mut needs = dag.map(1);
    for node in dag.nodes() {
        let operands = dag.predecessors[node].iter().filter(|edge| edge.kind == Dependence::True);
        let mut operands: Vec<usize> = operands.map(|edge| needs[edge.other]).collect();
        operands.sort_unstable();
        needs[node] =
            operands.iter().rev().enumerate().map(|(held, need)| held + need).fold(1, usize::max);
    }
    needs
}

/// Lets `choose` reorder `reference`, without pressure passing `limit` or the reference's own peak.
///
/// A greedy scheduler sees the limit too late, when every ready node opens another value. Here a
/// node may jump the queue only if the rest of the reference still fits afterwards.
pub fn within(
    region: &Region,
    reference: &[Node],
    limit: u32,
    direction: Direction,
    mut choose: impl FnMut(&Frontier, &[Node]) -> Option<Node>,
) -> Vec<Node> {
    let limit = limit.max(region.peak(reference)) as i32;
    let mut queue = reference.to_vec();
    if direction == Direction::Up {
        queue.reverse();
    }
    let mut position = region.dag.map(0);
    queue.iter().enumerate().for_each(|(index, &node)| position[node] = index);
    // An upper bound on the pressure at each waiting node, if they all keep their turn.
    let mut tracker = Tracker::new(region, direction);
    let mut waiting: Vec<Option<i32>> =
        queue.iter().map(|&node| Some(tracker.advance(node) as i32)).collect();
    let mut peak_before = vec![0; queue.len()];

    grow(region, direction, |frontier| {
        let Frontier { ready, tracker, .. } = frontier;
        let places = ready.nodes.iter().map(|&node| position[node]);
        let (first, last) = (places.clone().min()?, places.max()?);
        let mut peak = 0;
        for index in first..=last {
            peak_before[index] = peak;
            peak = peak.max(waiting[index].unwrap_or(0));
        }
        let fits = |&node: &Node| {
            let passed = peak_before[position[node]] + tracker.change(node);
            position[node] == first || passed.max(tracker.at(node) as i32) <= limit
        };
        let node = choose(frontier, &ready.nodes.iter().copied().filter(fits).collect::<Vec<_>>())?;
        let change = tracker.change(node);
        waiting[first..position[node]]
            .iter_mut()
            .flatten()
            .for_each(|pressure| *pressure += change);
        waiting[position[node]] = None;
        Some(node)
    })
}

/// Grows a schedule from both ends. Each end offers its best node, and the one goes that does not
/// pass the limit, or else that has the longer path behind it.
pub fn converge(region: &Region, limit: u32, options: &Options) -> Vec<Node> {
    let mut ends = [Direction::Down, Direction::Up].map(|direction| {
        (
            Frontier::new(region, direction),
            Chooser::new(region, direction, priority::ILP, options.priority, options),
        )
    });
    let mut is_taken = region.dag.map(false);
    loop {
        let offers = ends.iter_mut().enumerate().filter_map(|(end, (frontier, chooser))| {
            frontier.ready.nodes.retain(|&node| !is_taken[node]);
            let excess = |node: Node| {
                frontier
                    .tracker
                    .pressure
                    .wrapping_add_signed(frontier.tracker.change(node))
                    .saturating_sub(limit)
            };
            let least = frontier.ready.nodes.iter().map(|&node| excess(node)).min()?;
            let candidates: Vec<Node> = frontier
                .ready
                .nodes
                .iter()
                .copied()
                .filter(|&node| excess(node) == least)
                .collect();
            let node = chooser.choose(frontier, &candidates)?;
            Some((
                least,
                frontier.clock.operand_wait(node),
                u32::MAX - chooser.critical_path(node),
                end,
                node,
            ))
        });
        let Some((.., end, node)) = offers.min() else { break };
        ends[end].0.take(node);
        is_taken[node] = true;
    }
    ends.into_iter().flat_map(|(frontier, _)| frontier.into_order()).collect()
}
