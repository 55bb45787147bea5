//! The six priorities, and the choice among ready nodes that they make.

use std::cmp::Reverse;

use index_vec::IndexVec;

use super::dag::{Dag, Dependence, Node};
use super::progress::{Clock, ReadyList, Tracker};
use super::recurrence;
use super::region::{Region, Value};
use crate::options::{Direction, Options, Ranking};

/// Critical path, scheduled height, pressure, live uses, no stall and join, in order of rank.
/// More is better in each.
type Scores = [i64; 6];

pub type Weights = [f64; 6];
pub const ILP: Weights = [4.0, 3.0, 2.0, 1.5, 1.0, 0.5];
pub const HYBRID: Weights = [0.5, 0.0, 0.5, 0.0, 0.0, 0.0];

/// One end of a growing schedule.
pub struct Frontier<'a> {
    region: &'a Region,
    direction: Direction,
    pub ready: ReadyList<'a>,
    pub tracker: Tracker<'a>,
    pub clock: Clock<'a>,
    /// The nodes so far, from this end inwards.
    pub taken: Vec<Node>,
}

impl<'a> Frontier<'a> {
    pub fn new(region: &'a Region, direction: Direction) -> Frontier<'a> {
        Frontier {
            region,
            direction,
            ready: ReadyList::new(&region.dag, direction),
            tracker: Tracker::new(region, direction),
            clock: Clock::new(&region.dag, direction),
            taken: vec![],
        }
    }

    pub fn take(&mut self, node: Node) {
        self.ready.take(node);
        self.tracker.advance(node);
        self.clock.issue(node);
        self.taken.push(node);
    }

    /// The nodes so far, from top to bottom.
    pub fn into_order(mut self) -> Vec<Node> {
        if self.direction == Direction::Up {
            self.taken.reverse();
        }
        self.taken
    }

    /// Whether a node helps a carried value share one register with its next value: the old one's
    /// readers should come before the new one's writer.
    fn join(&self, node: Node) -> i64 {
        let score = |&(first, last): &(Value, Value)| {
            let reads = self.region.values[first].readers.contains(&node);
            let writes = self.region.values[last].writer == Some(node);
            let overlaps = writes && self.tracker.open_ends(first) > u32::from(reads);
            match self.direction {
                Direction::Down => i64::from(reads) - 2 * i64::from(overlaps),
                Direction::Up => 2 * i64::from(writes) - i64::from(reads),
            }
        };
        self.region.carried.iter().map(score).sum()
    }
}

/// Picks the next node for one frontier.
pub struct Chooser {
    weights: Weights,
    ranking: Ranking,
    /// The longest path from each node to the far end.
    critical: IndexVec<Node, u32>,
    /// The last tie-break; lower goes first.
    turn: IndexVec<Node, usize>,
    max_ahead: u8,
    ahead: u8,
}

impl Chooser {
    pub fn new(
        region: &Region,
        direction: Direction,
        weights: Weights,
        ranking: Ranking,
        options: &Options,
    ) -> Chooser {
        let dag = &region.dag;
        let disabled = [
            options.disable_sched_critical_path,
            options.disable_sched_height,
            options.disable_sched_reg_pressure,
            options.disable_sched_live_uses,
            options.disable_sched_stalls,
            options.disable_sched_physreg_join,
        ];
        let extra = recurrence::extra_heights(region, options);
        let critical = |node: Node| match direction {
            Direction::Down => dag.height[node] + extra[node],
            // What the next iteration waits for belongs near the top, so it is taken last.
            Direction::Up => {
                (dag.depth[node] + dag.timing[node].latency).saturating_sub(extra[node])
            }
        };
        Chooser {
            weights: std::array::from_fn(
                |index| if disabled[index] { 0.0 } else { weights[index] },
            ),
            ranking,
            critical: dag.nodes().map(critical).collect(),
            turn: turns(dag, direction, options.topo_sort_begin),
            max_ahead: options.max_sched_reorder,
            ahead: 0,
        }
    }

    pub fn critical_path(&self, node: Node) -> u32 {
        self.critical[node]
    }

    /// The best candidate; or, while that one waits for its operands, the best of those that do not.
    pub fn choose(&mut self, frontier: &Frontier, candidates: &[Node]) -> Option<Node> {
        let best = self.best(frontier, candidates)?;
        let waits = |node: Node| frontier.clock.operand_wait(node) > 0;
        let may_pass = waits(best) && self.ahead < self.max_ahead;
        let passers: Vec<Node> =
            candidates.iter().copied().filter(|&node| may_pass && !waits(node)).collect();
        let passer = self.best(frontier, &passers);
        self.ahead = if passer.is_some() { self.ahead + 1 } else { 0 };
        passer.or(Some(best))
    }

    fn best(&self, frontier: &Frontier, candidates: &[Node]) -> Option<Node> {
        let scored: Vec<(Scores, Node)> =
            candidates.iter().map(|&node| (self.scores(frontier, node), node)).collect();
        let best = match self.ranking {
            Ranking::Lexicographic => {
                scored.iter().max_by_key(|&&(scores, node)| (scores, Reverse(self.turn[node])))
            }
            Ranking::Weighted => {
                // Cycles and registers do not add up, so each score counts by its place in its range.
                let ranges: [(i64, i64); 6] = std::array::from_fn(|index| {
                    let column = scored.iter().map(|(scores, _)| scores[index]);
                    (column.clone().min().unwrap_or(0), column.max().unwrap_or(0))
                });
                let term = |scores: &Scores, index: usize| {
                    let (low, high) = ranges[index];
                    self.weights[index] * (scores[index] - low) as f64 / (high - low).max(1) as f64
                };
                // Numbers that are not negative compare as their bits do.
                let sum = |scores: &Scores| {
                    (0..6).map(|index| term(scores, index)).sum::<f64>().to_bits()
                };
                scored.iter().max_by_key(|(scores, node)| (sum(scores), Reverse(self.turn[*node])))
            }
        };
        best.map(|&(_, node)| node)
    }

    fn scores(&self, frontier: &Frontier, node: Node) -> Scores {
        let Frontier { region, tracker, clock, .. } = frontier;
        let is_live_use = |&&value: &&Value| {
            let data = &region.values[value];
            data.writer != Some(node) && data.weight > 0 && tracker.is_live(value)
        };
        let scores = [
            self.critical[node].into(),
            -i64::from(clock.operand_wait(node)),
            -i64::from(tracker.change(node)),
            region.touched[node].iter().filter(is_live_use).count() as i64,
            -i64::from(clock.unit_wait(node)),
            frontier.join(node),
        ];
        std::array::from_fn(|index| if self.weights[index] > 0.0 { scores[index] } else { 0 })
    }
}

/// Each node's place, from one end, in the original order or in a depth-first one, which finishes
/// each expression before it starts the next.
pub fn turns(dag: &Dag, direction: Direction, depth_first: bool) -> IndexVec<Node, usize> {
    let mut order: Vec<Node> = vec![];
    let mut is_visited = dag.map(false);
    let is_root = |&node: &Node| {
        !depth_first || dag.successors[node].iter().all(|edge| edge.kind != Dependence::True)
    };
    let mut stack: Vec<(Node, bool)> =
        dag.nodes().rev().filter(is_root).map(|root| (root, false)).collect();
    while let Some((node, is_finished)) = stack.pop() {
        if is_finished {
            order.push(node);
        } else if !std::mem::replace(&mut is_visited[node], true) {
            stack.push((node, true));
            stack.extend(dag.predecessors[node].iter().rev().map(|edge| (edge.other, false)));
        }
    }
    let mut turns = dag.map(0);
    for (index, &node) in order.iter().enumerate() {
        turns[node] = if direction == Direction::Down { index } else { order.len() - 1 - index };
    }
    turns
}
