//! The least and the greatest that an integer of a version can be where some block runs, in any thread and any trip.
//!
//! It is interval arithmetic on signed numbers, in which whatever may wrap round is unknown. The branches that
//! lead to the block narrow it, so `i < n` bounds an index in a grid with threads to spare.

use rustc_hash::FxHashMap;

use super::assume::{Claims, range};
use super::quantities::{Reading, read_by};
use crate::graph::{Block, Flow};
use crate::ir::{Binary, ExitTest, Function, Op, Relation, TripBound, Type, Value};

/// These bound the recursion, the dominators that are looked at, and the parts of their conditions.
const MAX_DEPTH: u32 = 24;
const MAX_DOMINATORS: usize = 256;
const MAX_PARTS: usize = 16;

/// Inclusive.
#[derive(Clone, Copy)]
pub struct Interval {
    pub least: i128,
    pub greatest: i128,
}

impl Interval {
    pub fn only(number: i128) -> Interval {
        Interval { least: number, greatest: number }
    }

    fn of_width(bits: u32) -> Interval {
        Interval { least: -1 << (bits - 1), greatest: (1 << (bits - 1)) - 1 }
    }

    /// Of an operation that is monotonic in each operand.
    pub fn combine(self, other: Interval, operation: impl Fn(i128, i128) -> i128) -> Interval {
        let ends = |it: Interval| [it.least, it.greatest];
        let corners = ends(self).map(|a| ends(other).map(|b| Interval::only(operation(a, b))));
        corners.into_iter().flatten().reduce(Interval::or).expect("there are four")
    }

    fn or(self, other: Interval) -> Interval {
        Interval { least: self.least.min(other.least), greatest: self.greatest.max(other.greatest) }
    }

    pub fn is_within(self, other: Interval) -> bool {
        other.least <= self.least && self.greatest <= other.greatest
    }

    /// What is left of it if it stands in a relation to a constant.
    fn given(self, relation: Relation, number: i128) -> Interval {
        let Interval { least, greatest } = self;
        let (low, high) = match relation {
            Relation::Equal => (number, number),
            Relation::Less { signed: true } => (least, number - 1),
            Relation::LessOrEqual { signed: true } => (least, number),
            Relation::Greater { signed: true } => (number + 1, greatest),
            Relation::GreaterOrEqual { signed: true } => (number, greatest),
            Relation::Less { signed: false } if number >= 0 => (0, number - 1),
            Relation::LessOrEqual { signed: false } if number >= 0 => (0, number),
            Relation::Greater { signed: false } if number >= 0 && least >= 0 => {
                (number + 1, greatest)
            }
            Relation::NotEqual if number == least => (least + 1, greatest),
            Relation::NotEqual if number == greatest => (least, greatest - 1),
            _ => return self,
        };
        let narrower = Interval { least: least.max(low), greatest: greatest.min(high) };
        if narrower.least <= narrower.greatest { narrower } else { self }
    }
}

pub struct Intervals<'a> {
    function: &'a Function,
    flow: &'a Flow,
    trips: &'a [TripBound],
    claims: Claims<'a>,
    /// What holds where the block runs.
    conditions: Vec<(Value, Relation, i64)>,
    known: FxHashMap<Value, Interval>,
}

impl<'a> Intervals<'a> {
    pub fn at(
        block: Block,
        function: &'a Function,
        flow: &'a Flow,
        trips: &'a [TripBound],
        claims: Claims<'a>,
    ) -> Intervals<'a> {
        let mut conditions = vec![];
        let dominators = std::iter::successors(Some(block), |&it| flow.dominators.idom(it));
        for block in dominators.take(MAX_DOMINATORS) {
            // An edge from a block that it dominates is taken only after another has been.
            let entries = function.cfg.predecessors(block).iter();
            let mut entries = entries.filter(|&&from| !flow.dominators.dominates(block, from));
            if let (Some(&from), None) = (entries.next(), entries.next())
                && let Some((condition, [if_true, if_false])) = function.two_way_branch(from)
                && if_true != if_false
            {
                add_comparisons(function, condition, if_true == block, &mut conditions);
            }
        }
        Intervals { function, flow, trips, claims, conditions, known: FxHashMap::default() }
    }

    /// None for anything but an integer of 2 to 64 bits.
    pub fn of(&mut self, value: Value) -> Option<Interval> {
        self.within(value, MAX_DEPTH)
    }

    fn within(&mut self, value: Value, depth_left: u32) -> Option<Interval> {
        let Type::Integer(bits @ 2..=64) = self.function[value].ty else { return None };
        if let Some(&known) = self.known.get(&value) {
            return Some(known);
        }
        let all = Interval::of_width(bits);
        // A value that comes of itself finds this.
        self.known.insert(value, all);
        let computed = depth_left.checked_sub(1).and_then(|left| self.compute(value, bits, left));
        let own = self.conditions.iter().filter(|condition| condition.0 == value);
        let interval = own
            .fold(computed.filter(|it| it.is_within(all)).unwrap_or(all), |it, own| {
                it.given(own.1, own.2.into())
            });
        self.known.insert(value, interval);
        Some(interval)
    }

    fn compute(&mut self, value: Value, bits: u32, depth_left: u32) -> Option<Interval> {
        let (function, data) = (self.function, &self.function[value]);
        if let Some((quantity, reading)) = read_by(function, value) {
            let (least, greatest) = range(&(self.claims)(quantity), bits);
            return match reading {
                Reading::Itself => {
                    Some(Interval { least: least.into(), greatest: greatest.into() })
                }
                Reading::Index => Some(Interval { least: 0, greatest: i128::from(greatest) - 1 }),
            }
            .filter(|it| it.least <= it.greatest);
        }
        let mut of = |index: usize| self.within(data.operands[index], depth_left);
        let calls = |names: [&str; 2]| names.iter().any(|name| function.calls(value, name));
        match data.op {
            Op::Integer(number) => Some(Interval::only(number.into())),
            // A `zext nneg` counts as signed, and is poison if that matters.
            Op::Truncate | Op::Extend { signed: true } => of(0),
            Op::Extend { signed: false } => of(0).filter(|it| it.least >= 0).or_else(|| {
                let from = function[data.operands[0]].ty.bits()?;
                (from < 64).then(|| Interval { least: 0, greatest: (1 << from) - 1 })
            }),
            Op::Binary(Binary::Or, wraps) if wraps.never_signed => {
                binary(Binary::Add, of(0)?, of(1)?)
            }
            Op::Binary(kind, _) => binary(kind, of(0)?, of(1)?),
            Op::Select => Some(of(1)?.or(of(2)?)),
            Op::Call(_)
                if calls(["llvm.smin", "llvm.umin"]) || calls(["llvm.smax", "llvm.umax"]) =>
            {
                let (a, b) = (of(0)?, of(1)?);
                let is_signed = calls(["llvm.smin", "llvm.smax"]) || a.or(b).least >= 0;
                let pick = if calls(["llvm.smin", "llvm.umin"]) { i128::min } else { i128::max };
                is_signed.then(|| a.combine(b, pick))
            }
            Op::Phi(_) => self.counter(value, bits, depth_left),
            _ => None,
        }
    }

    /// Of a phi that moves by a constant in each trip of its loop.
    fn counter(&mut self, phi: Value, bits: u32, depth_left: u32) -> Option<Interval> {
        let (function, flow) = (self.function, self.flow);
        let id = flow.loops.headed_by(function[phi].block?)?;
        let (&[latch], 2) = (&flow.loops[id].latches[..], function[phi].operands.len()) else {
            return None;
        };
        let coming = |is_back| function.incoming(phi).find(|way| (way.1 == latch) == is_back);
        let ((start, _), (next, _)) = (coming(false)?, coming(true)?);
        let (Op::Binary(Binary::Add, _), &[from, step]) =
            (&function[next].op, &function[next].operands[..])
        else {
            return None;
        };
        if from != phi {
            return None;
        }
        let step = i128::from(function.integer(step)?);
        let start = self.within(start, depth_left)?;
        let bound = self.trips.iter().find(|bound| bound.header == flow.loops[id].header)?;
        let last = start.combine(Interval::only(step * i128::from(bound.most - 1)), |a, b| a + b);
        let all = Some(start.or(last)).filter(|it| it.is_within(Interval::of_width(bits)))?;
        let test = ExitTest::find(function, flow, id, latch).filter(|test| test.left == next);
        let later =
            test.and_then(|it| Some(all.given(it.relation, function.integer(it.right)?.into())));
        Some(start.or(later.unwrap_or(all)))
    }
}

fn binary(kind: Binary, a: Interval, b: Interval) -> Option<Interval> {
    let constant = (b.least == b.greatest).then_some(b.least);
    let shift = constant.filter(|count| (0..63).contains(count));
    let suits = |signed: bool| signed || a.least >= 0;
    let up_to = |greatest| Interval { least: 0, greatest };
    Some(match kind {
        Binary::Add => a.combine(b, |a, b| a + b),
        Binary::Sub => a.combine(b, |a, b| a - b),
        Binary::Multiply => a.combine(b, |a, b| a * b),
        Binary::ShiftLeft if shift.is_some() => a.combine(b, |a, b| a << b),
        Binary::ShiftRight { signed } if shift.is_some() && suits(signed) => {
            a.combine(b, |a, b| a >> b)
        }
        Binary::Divide { signed } if b.least > 0 && suits(signed) => a.combine(b, |a, b| a / b),
        Binary::Remainder { .. } if b.least > 0 && a.least >= 0 => {
            up_to(a.greatest.min(b.greatest - 1))
        }
        Binary::And if a.least >= 0 && b.least >= 0 => up_to(a.greatest.min(b.greatest)),
        Binary::And if b.least >= 0 => up_to(b.greatest),
        _ => return None,
    })
}

/// The comparisons with constants that follow from a condition's having a value.
fn add_comparisons(
    function: &Function,
    condition: Value,
    holds: bool,
    found: &mut Vec<(Value, Relation, i64)>,
) {
    let mut pending = vec![condition];
    for _ in 0..MAX_PARTS {
        let Some(part) = pending.pop().map(|part| &function[part]) else { return };
        let is = |value: Value, truth: bool| function.integer(value) == Some(-i64::from(truth));
        match (&part.op, &part.operands[..]) {
            (Op::Binary(Binary::And, _), both) if holds => pending.extend(both),
            (Op::Binary(Binary::Or, _), both) if !holds => pending.extend(both),
            (Op::Select, &[a, b, c]) if holds && is(c, false) => pending.extend([a, b]),
            (Op::Select, &[a, b, c]) if !holds && is(b, true) => pending.extend([a, c]),
            (&Op::Compare(relation), &[left, right]) => {
                let relation = if holds { relation } else { relation.negated() };
                found.extend(function.integer(right).map(|number| (left, relation, number)));
            }
            _ => {}
        }
    }
}
