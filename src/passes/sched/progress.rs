//! The state at the edge of a growing schedule: what is ready, the pressure, and the time.

use index_vec::IndexVec;

use super::dag::{Dag, Node};
use super::region::{Region, Value, ValueData};
use crate::gpu::Unit;
use crate::options::Direction;

/// The nodes whose dependences are met.
pub struct ReadyList<'a> {
    dag: &'a Dag,
    direction: Direction,
    unmet: IndexVec<Node, usize>,
    pub nodes: Vec<Node>,
}

impl<'a> ReadyList<'a> {
    pub fn new(dag: &'a Dag, direction: Direction) -> ReadyList<'a> {
        let mut unmet = dag.map(0);
        dag.onward(direction).iter().flatten().for_each(|edge| unmet[edge.other] += 1);
        let nodes = dag.nodes().filter(|&node| unmet[node] == 0).collect();
        ReadyList { dag, direction, unmet, nodes }
    }

    /// Removes a ready node, and appends those that were waiting only for it.
    pub fn take(&mut self, node: Node) {
        self.nodes.retain(|&other| other != node);
        for edge in &self.dag.onward(self.direction)[node] {
            self.unmet[edge.other] -= 1;
            self.nodes.extend((self.unmet[edge.other] == 0).then_some(edge.other));
        }
    }
}

pub struct Tracker<'a> {
    region: &'a Region,
    direction: Direction,
    scheduled_ends: IndexVec<Value, u32>,
    pub pressure: u32,
}

impl<'a> Tracker<'a> {
    pub fn new(region: &'a Region, direction: Direction) -> Tracker<'a> {
        let starts_live = |value: &ValueData| match direction {
            Direction::Down => value.writer.is_none(),
            Direction::Up => value.live_out,
        };
        let live = region.values.iter().filter(|value| starts_live(value));
        Tracker {
            region,
            direction,
            scheduled_ends: region.values.iter().map(|value| starts_live(value).into()).collect(),
            pressure: region.through + live.map(|value| value.weight).sum::<u32>(),
        }
    }

    /// How many of a value's ends are not yet scheduled.
    pub fn open_ends(&self, value: Value) -> u32 {
        self.region.values[value].ends() - self.scheduled_ends[value]
    }

    pub fn is_live(&self, value: Value) -> bool {
        self.scheduled_ends[value] > 0 && self.open_ends(value) > 0
    }

    /// How scheduling `node` would change the pressure. It never rises as other nodes go first.
    pub fn change(&self, node: Node) -> i32 {
        let change = |&value: &Value| {
            let opens = i32::from(self.scheduled_ends[value] == 0);
            self.region.values[value].weight as i32
                * (opens - i32::from(self.open_ends(value) == 1))
        };
        self.region.touched[node].iter().map(change).sum()
    }

    /// The pressure just after `node` in the final order, with its unread results, if it were next.
    pub fn at(&self, node: Node) -> u32 {
        let values = self.region.touched[node].iter().map(|&value| &self.region.values[value]);
        let unread: u32 = values.filter(|value| value.ends() == 1).map(|value| value.weight).sum();
        let change = if self.direction == Direction::Down { self.change(node) } else { 0 };
        self.pressure.wrapping_add_signed(change) + unread
    }

    /// Schedules `node`, and returns what [`Self::at`] gave for it.
    pub fn advance(&mut self, node: Node) -> u32 {
        let here = self.at(node);
        self.pressure = self.pressure.wrapping_add_signed(self.change(node));
        self.region.touched[node].iter().for_each(|&value| self.scheduled_ends[value] += 1);
        here
    }

    /// Takes back the last node.
    pub fn retreat(&mut self, node: Node) {
        self.region.touched[node].iter().for_each(|&value| self.scheduled_ends[value] -= 1);
        self.pressure = self.pressure.wrapping_add_signed(-self.change(node));
    }
}

/// A machine that issues in order, one instruction a cycle, when its operands and its unit allow.
#[derive(Clone)]
pub struct Clock<'a> {
    dag: &'a Dag,
    direction: Direction,
    pub operands_ready: IndexVec<Node, u32>,
    pub unit_free: [u32; Unit::COUNT],
    pub now: u32,
    /// When all that has issued will have finished.
    pub finish: u32,
}

impl<'a> Clock<'a> {
    pub fn new(dag: &'a Dag, direction: Direction) -> Clock<'a> {
        let operands_ready = dag.map(0);
        Clock { dag, direction, operands_ready, unit_free: [0; Unit::COUNT], now: 0, finish: 0 }
    }

    /// The cycles that issue would stand still for the operands of `node`, if it were next.
    pub fn operand_wait(&self, node: Node) -> u32 {
        let occupies = self.dag.timing[node].latency > 0;
        if occupies { self.operands_ready[node].saturating_sub(self.now) } else { 0 }
    }

    /// The same for its unit.
    pub fn unit_wait(&self, node: Node) -> u32 {
        let reservation = self.dag.timing[node].reservation;
        reservation.map_or(0, |(unit, _)| self.unit_free[unit as usize].saturating_sub(self.now))
    }

    /// Issues `node` and returns its cycle. What ptxas emits nothing for neither waits nor takes a
    /// slot; it passes its operands' time on.
    pub fn issue(&mut self, node: Node) -> u32 {
        let timing = self.dag.timing[node];
        let cycle = self.operands_ready[node].max(self.now + self.unit_wait(node));
        if let Some((unit, cycles)) = timing.reservation {
            self.unit_free[unit as usize] = cycle + cycles;
        }
        if timing.latency > 0 {
            self.now = cycle + 1;
        }
        self.finish = self.finish.max(cycle + timing.latency);
        for edge in &self.dag.onward(self.direction)[node] {
            let ready = &mut self.operands_ready[edge.other];
            *ready = (*ready).max(cycle + edge.latency);
        }
        cycle
    }
}
