//! A scheduling problem: the instructions between two boundaries, and what an order of them costs.

use std::ops::Range;

use index_vec::{IndexVec, define_index_type, index_vec};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::dag::{Dag, Node};
use crate::graph::Block;
use crate::machine::{AliasOracle, Effect, Function, Inst, Pressure, Reg};

/// Longer runs are cut, because list scheduling is quadratic in the worst case.
const MAX_NODES: usize = 2048;

define_index_type! {
    /// What one definition puts in a register, or what the register holds on entry.
    pub struct Value = u32;
}

/// A value is live wherever some of its ends are scheduled and others are not. Its ends are the
/// nodes that touch it, and the region's top and bottom if it is live there.
#[derive(Clone, Debug)]
pub struct ValueData {
    pub weight: u32,
    pub nodes: u32,
    pub live_in: bool,
    pub live_out: bool,
}

impl ValueData {
    fn ends(&self) -> u32 {
        self.nodes + u32::from(self.live_in) + u32::from(self.live_out)
    }
}

/// The place of a region in its function.
#[derive(Clone)]
pub struct Span {
    pub block: Block,
    pub range: Range<usize>,
}

/// The maximal runs without a boundary, in layout order.
pub fn spans(function: &Function) -> Vec<Span> {
    let mut spans = vec![];
    for (block, insts) in function.blocks.iter_enumerated() {
        let mut start = 0;
        for run in insts.split(|&inst| function[inst].operation.effect == Effect::Boundary) {
            let end = start + run.len();
            let pieces = (start..end).step_by(MAX_NODES).map(|at| at..end.min(at + MAX_NODES));
            spans.extend(pieces.filter(|range| range.len() > 1).map(|range| Span { block, range }));
            start = end + 1;
        }
    }
    spans
}

pub struct Region {
    pub insts: IndexVec<Node, Inst>,
    pub dag: Dag,
    pub values: IndexVec<Value, ValueData>,
    /// The values that each node reads or writes, each once.
    pub touched: IndexVec<Node, SmallVec<[Value; 4]>>,
    /// The weight of what is live throughout and touched by no node.
    pub through: u32,
}

impl Region {
    pub fn build(
        function: &Function,
        pressure: &Pressure,
        span: &Span,
        aliases: &dyn AliasOracle,
    ) -> Region {
        let (inside, rest) =
            function.blocks[span.block][span.range.start..].split_at(span.range.len());
        let insts: IndexVec<Node, Inst> = inside.iter().copied().collect();
        let mut live: FxHashSet<Reg> =
            pressure.liveness.live_out[span.block].iter().copied().collect();
        for &inst in rest.iter().rev() {
            function[inst].defs.iter().for_each(|reg| _ = live.remove(reg));
            live.extend(function[inst].local_uses());
        }

        let mut values: IndexVec<Value, ValueData> = IndexVec::new();
        let mut touched: IndexVec<Node, SmallVec<[Value; 4]>> =
            index_vec![SmallVec::new(); insts.len()];
        let mut current: FxHashMap<Reg, Value> = FxHashMap::default();
        let value = |reg, live_in| ValueData {
            weight: function.weights[reg],
            nodes: 0,
            live_in,
            live_out: false,
        };
        for (node, &inst) in insts.iter_enumerated() {
            for &reg in &function[inst].uses {
                touched[node]
                    .push(*current.entry(reg).or_insert_with(|| values.push(value(reg, true))));
            }
            for &reg in &function[inst].defs {
                current.insert(reg, values.push(value(reg, false)));
                touched[node].push(values.last_idx());
            }
            touched[node].sort_unstable();
            touched[node].dedup();
            touched[node].iter().for_each(|&value| values[value].nodes += 1);
        }
        let mut through = 0;
        for reg in live {
            match current.get(&reg) {
                Some(&value) => values[value].live_out = true,
                None => through += function.weights[reg],
            }
        }
        Region { dag: Dag::build(function, &insts, aliases), insts, values, touched, through }
    }

    pub fn original_order(&self) -> Vec<Node> {
        self.dag.nodes().collect()
    }

    /// The pressure just after each node of an order.
    pub fn pressures(&self, order: &[Node]) -> Vec<u32> {
        let mut tracker = Tracker::new(self, Direction::Down);
        order.iter().map(|&node| tracker.advance(node)).collect()
    }

    pub fn peak(&self, order: &[Node]) -> u32 {
        self.pressures(order).into_iter().max().unwrap_or(0)
    }

    /// A pressure that no order can stay below: some node must come last.
    pub fn least_conceivable_peak(&self) -> u32 {
        Tracker::new(self, Direction::Up).pressure
    }

    /// The cycles until an order has finished, on a machine that issues in order, one per cycle.
    pub fn length(&self, order: &[Node]) -> u32 {
        let mut clock = Clock::new(&self.dag);
        order.iter().map(|&node| clock.issue(node) + self.dag.latency[node]).max().unwrap_or(0)
    }
}

/// The end of a region from which a schedule grows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Down,
    Up,
}

/// The pressure at the edge of a growing schedule.
pub struct Tracker<'a> {
    region: &'a Region,
    scheduled_ends: IndexVec<Value, u32>,
    pub pressure: u32,
}

impl<'a> Tracker<'a> {
    pub fn new(region: &'a Region, direction: Direction) -> Tracker<'a> {
        let starts_live = |value: &ValueData| match direction {
            Direction::Down => value.live_in,
            Direction::Up => value.live_out,
        };
        let live = region.values.iter().filter(|value| starts_live(value));
        Tracker {
            region,
            scheduled_ends: region.values.iter().map(|value| starts_live(value).into()).collect(),
            pressure: region.through + live.map(|value| value.weight).sum::<u32>(),
        }
    }

    /// The weight of the values that scheduling `node` would open, and of those it would close.
    /// A result that nothing reads is both.
    pub fn effect(&self, node: Node) -> (u32, u32) {
        self.region.touched[node].iter().fold((0, 0), |(opened, closed), &value| {
            let (data, ends) = (&self.region.values[value], self.scheduled_ends[value]);
            let weight_if = |holds: bool| data.weight * u32::from(holds);
            (opened + weight_if(ends == 0), closed + weight_if(ends + 1 == data.ends()))
        })
    }

    /// How scheduling `node` would change the pressure.
    pub fn change(&self, node: Node) -> i32 {
        let (opened, closed) = self.effect(node);
        opened as i32 - closed as i32
    }

    /// Schedules `node`. Returns the pressure beyond it, with its unread results.
    pub fn advance(&mut self, node: Node) -> u32 {
        self.pressure = self.pressure.wrapping_add_signed(self.change(node));
        self.region.touched[node].iter().for_each(|&value| self.scheduled_ends[value] += 1);
        self.pressure + self.unread(node)
    }

    /// The weight of a node's results that nothing reads.
    pub fn unread(&self, node: Node) -> u32 {
        let values = self.region.touched[node].iter().map(|&value| &self.region.values[value]);
        values.filter(|value| value.ends() == 1).map(|value| value.weight).sum()
    }
}

/// The time at the edge of a schedule that grows downwards.
pub struct Clock<'a> {
    dag: &'a Dag,
    operands_ready: IndexVec<Node, u32>,
    now: u32,
}

impl<'a> Clock<'a> {
    pub fn new(dag: &'a Dag) -> Clock<'a> {
        Clock { dag, operands_ready: dag.map(0), now: 0 }
    }

    /// The cycles that would pass idle if `node` were next.
    pub fn stall(&self, node: Node) -> u32 {
        self.operands_ready[node].saturating_sub(self.now)
    }

    /// Issues `node` and returns its cycle. What ptxas emits nothing for neither waits nor takes a
    /// slot; it passes its operands' time on.
    pub fn issue(&mut self, node: Node) -> u32 {
        let cycle = self.now + self.stall(node);
        if self.dag.latency[node] > 0 {
            self.now = cycle + 1;
        }
        for edge in &self.dag.successors[node] {
            let ready = &mut self.operands_ready[edge.other];
            *ready = (*ready).max(cycle + edge.latency);
        }
        cycle
    }
}
