//! Proves counted loops finite, and counts their trips where start and bound are constants.
//!
//! A counted exit is tested in every iteration, and compares a counter that moves by a constant
//! step with a value from outside the loop.

use super::{Binary, Function, Op, Relation, Type, Value, Wraps};
use crate::graph::{Block, Flow, Loop};

/// How often a loop's header runs each time that the loop is entered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trips {
    Unknown,
    Finite,
    Exactly(u64),
    /// Another exit may be taken sooner.
    AtMost(u64),
    Symbolic(Formula),
}

/// The trips of a counter that moves by one: its distance from its first tested value to the bound,
/// and one more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Formula {
    start: Value,
    bound: Value,
    counts_up: bool,
    /// Whether the first test comes after the first step.
    is_stepped: bool,
    /// For `<` and `>`, whether they are signed; these fail at once past the bound, and `!=` does not.
    signed: Option<bool>,
}

impl Formula {
    /// Arithmetic is in the counter's width, and `smax` and its kin are LLVM's.
    pub fn text(&self, name: impl Fn(Value) -> String) -> String {
        let (start, bound) = (name(self.start), name(self.bound));
        let (step, pick) = if self.counts_up { ("+", "max") } else { ("-", "min") };
        let first = match start.parse::<i128>() {
            _ if !self.is_stepped => start.clone(),
            Ok(number) => (number + if self.counts_up { 1 } else { -1 }).to_string(),
            Err(_) => format!("{start} {step} 1"),
        };
        let last = match self.signed {
            Some(signed) => format!("{}{pick}({bound}, {first})", if signed { "s" } else { "u" }),
            None => bound,
        };
        let (from, to) = if self.counts_up { (start, last) } else { (last, start) };
        let distance = if from == "0" { to } else { format!("{to} - {from}") };
        if self.is_stepped { distance } else { format!("{distance} + 1") }
    }
}

/// `exiting` is the loop's blocks that branch out of it.
pub fn trips(function: &Function, flow: &Flow, id: Loop, exiting: &[Block]) -> Trips {
    let counted = exiting.iter().filter_map(|&block| CountedExit::find(function, flow, id, block));
    match counted.map(|exit| exit.trips(function)).find(|&trips| trips != Trips::Unknown) {
        Some(trips) if exiting.len() == 1 => trips,
        Some(Trips::Exactly(count)) => Trips::AtMost(count),
        Some(_) => Trips::Finite,
        None => Trips::Unknown,
    }
}

/// Whether a counter of a loop moves by a multiple of the grid's size. Such a loop often runs once.
pub fn strides_by_grid(function: &Function, header: Block) -> bool {
    const MAX_TRACED: usize = 16;
    let steps = function.phis(header).flat_map(|phi| {
        let sums = function[phi].operands.iter().map(|&next| &function[next]);
        sums.filter(move |next| {
            matches!(next.op, Op::Binary(Binary::Add, _)) && next.operands.contains(&phi)
        })
    });
    let mut traced: Vec<Value> = steps.flat_map(|next| &next.operands).copied().collect();
    for index in 0..MAX_TRACED {
        let Some(&value) = traced.get(index) else { break };
        if function.behaviour(value).is_grid_size {
            return true;
        }
        if matches!(
            function[value].op,
            Op::Binary(Binary::Multiply | Binary::ShiftLeft, _) | Op::Extend { .. } | Op::Truncate
        ) {
            traced.extend(&function[value].operands);
        }
    }
    false
}

/// The loop goes on while `counter relation bound` holds.
struct CountedExit {
    counter: Counter,
    relation: Relation,
    bound: Value,
}

struct Counter {
    start: Value,
    step: i128,
    bits: u32,
    /// Whether the test sees the value after the step.
    is_stepped: bool,
    wraps: Wraps,
}

/// A comparison that every iteration makes: the loop goes on while `left relation right` holds.
pub struct ExitTest {
    pub left: Value,
    pub relation: Relation,
    pub right: Value,
}

impl ExitTest {
    pub fn find(function: &Function, flow: &Flow, id: Loop, block: Block) -> Option<ExitTest> {
        let inside = |block: Block| flow.loops.contains(id, block);
        let (condition, [if_true, if_false]) = function.two_way_branch(block)?;
        let test = &function[condition];
        let Op::Compare(relation) = &test.op else { return None };
        let always_tested =
            flow.loops[id].latches.iter().all(|&l| flow.dominators.dominates(block, l));
        if inside(if_true) == inside(if_false) || !always_tested {
            return None;
        }
        let relation = if inside(if_true) { *relation } else { relation.negated() };
        Some(ExitTest { left: test.operands[0], relation, right: test.operands[1] })
    }

    /// As it is, and with its operands swapped.
    pub fn both_ways(self) -> [ExitTest; 2] {
        let mirrored =
            ExitTest { left: self.right, relation: self.relation.mirrored(), right: self.left };
        [self, mirrored]
    }
}

impl CountedExit {
    fn find(function: &Function, flow: &Flow, id: Loop, block: Block) -> Option<CountedExit> {
        let inside = |block: Block| flow.loops.contains(id, block);
        ExitTest::find(function, flow, id, block)?.both_ways().into_iter().find_map(
            |ExitTest { left: tested, relation, right: bound }| {
                let counter = Counter::find(function, flow, id, tested)?;
                (!function[bound].block.is_some_and(inside)).then_some(CountedExit {
                    counter,
                    relation,
                    bound,
                })
            },
        )
    }

    fn trips(&self, function: &Function) -> Trips {
        let Counter { step, .. } = self.counter;
        let (towards, strict, signed) = match self.relation {
            // One step later the values differ.
            Relation::Equal => return Trips::Finite,
            Relation::NotEqual => (true, true, false),
            Relation::Less { signed } => (step > 0, true, signed),
            Relation::LessOrEqual { signed } => (step > 0, false, signed),
            Relation::Greater { signed } => (step < 0, true, signed),
            Relation::GreaterOrEqual { signed } => (step < 0, false, signed),
        };
        let constants = function.integer(self.counter.start).zip(function.integer(self.bound));
        let count = constants.and_then(|(start, bound)| self.count(start, bound, strict, signed));
        // An odd step visits every value, among them the bound itself.
        let meets_bound = strict && step % 2 != 0;
        let cannot_wrap = self.counter.wraps != Wraps::default();
        match count {
            Some(count) if towards => Trips::Exactly(count),
            _ if towards && strict && step.abs() == 1 => Trips::Symbolic(Formula {
                start: self.counter.start,
                bound: self.bound,
                counts_up: step > 0,
                is_stepped: self.counter.is_stepped,
                signed: (self.relation != Relation::NotEqual).then_some(signed),
            }),
            _ if meets_bound || cannot_wrap => Trips::Finite,
            _ => Trips::Unknown,
        }
    }

    /// The trips of a counter that moves towards its bound, unless it would wrap round.
    fn count(&self, start: i64, bound: i64, strict: bool, signed: bool) -> Option<u64> {
        let Counter { step, bits, is_stepped, .. } = self.counter;
        let modulus = 1_i128 << bits;
        let lowest = if signed { -modulus / 2 } else { 0 };
        let read = |value: i128| (value - lowest).rem_euclid(modulus) + lowest;
        let first = read(i128::from(start) + if is_stepped { step } else { 0 });
        let distance = (read(bound.into()) - first) * step.signum();
        let passes = if self.relation == Relation::NotEqual {
            let distance = distance.rem_euclid(modulus);
            (distance % step == 0).then_some(distance / step.abs())?
        } else {
            let passes = ((distance + i128::from(!strict)).max(0) + step.abs() - 1) / step.abs();
            let last = first + passes * step;
            (read(last) == last).then_some(passes)?
        };
        u64::try_from(passes + 1).ok()
    }
}

impl Counter {
    /// Recognises a header phi that every latch steps alike, or that step's result.
    fn find(function: &Function, flow: &Flow, id: Loop, tested: Value) -> Option<Counter> {
        let is_stepped = !matches!(function[tested].op, Op::Phi(_));
        let phi = if is_stepped { *function[tested].operands.first()? } else { tested };
        let Type::Integer(bits @ ..=64) = function[phi].ty else { return None };
        let only_value = |from_inside: bool| {
            let mut values = function
                .incoming(phi)
                .filter(|&(_, from)| flow.loops.contains(id, from) == from_inside);
            let (first, _) = values.next()?;
            values.all(|(value, _)| value == first).then_some(first)
        };
        let (start, next) = (only_value(false)?, only_value(true)?);
        let (sign, wraps) = match function[next].op {
            Op::Binary(Binary::Add, wraps) => (1, wraps),
            Op::Binary(Binary::Sub, wraps) => (-1, wraps),
            _ => return None,
        };
        let step = sign * i128::from(function.integer(function[next].operands[1])?);
        let is_counter = function[phi].block == Some(flow.loops[id].header)
            && function[next].operands[0] == phi
            && (!is_stepped || tested == next)
            && step != 0;
        is_counter.then_some(Counter { start, step, bits, is_stepped, wraps })
    }
}

impl Relation {
    pub fn negated(self) -> Relation {
        match self {
            Relation::Equal => Relation::NotEqual,
            Relation::NotEqual => Relation::Equal,
            Relation::Less { signed } => Relation::GreaterOrEqual { signed },
            Relation::LessOrEqual { signed } => Relation::Greater { signed },
            Relation::Greater { signed } => Relation::LessOrEqual { signed },
            Relation::GreaterOrEqual { signed } => Relation::Less { signed },
        }
    }

    /// The relation with its operands swapped.
    fn mirrored(self) -> Relation {
        match self {
            Relation::Equal | Relation::NotEqual => self,
            Relation::Less { signed } => Relation::Greater { signed },
            Relation::LessOrEqual { signed } => Relation::GreaterOrEqual { signed },
            Relation::Greater { signed } => Relation::Less { signed },
            Relation::GreaterOrEqual { signed } => Relation::LessOrEqual { signed },
        }
    }
}

/// What LLVM has proved of a loop's trips.
#[derive(Clone, Copy)]
pub struct TripBound {
    pub header: Block,
    pub most: u32,
    /// Its latch ends it after just so many, though another exit may come first.
    pub is_exact: bool,
}
#[cfg(test)]
mod tests {
    use index_vec::IndexVec;

    use super::*;
    use crate::graph::Cfg;
    use crate::ir::ValueData;

    const BITS: u32 = 4;

    fn holds(relation: Relation, a: i64, b: i64) -> bool {
        let read = |value: i64, signed| (value + if signed { 8 } else { 0 }).rem_euclid(16);
        match relation {
            Relation::Equal => read(a, false) == read(b, false),
            Relation::Less { signed } => read(a, signed) < read(b, signed),
            Relation::Greater { signed } => read(a, signed) > read(b, signed),
            other => !holds(other.negated(), a, b),
        }
    }

    /// Every 4-bit counter, against running it.
    #[test]
    fn verdicts_match_execution() {
        let integer = |number| ValueData::new(Op::Integer(number), Type::Integer(BITS));
        let function = Function {
            name: String::new(),
            is_kernel: false,
            must_progress: false,
            is_private: false,
            block_shape: None,
            cfg: Cfg::from_edges(1, &[]),
            values: (-8..8).map(integer).collect(),
            blocks: IndexVec::new(),
            variables: IndexVec::new(),
            layouts: vec![],
            bounds: Default::default(),
            flushes_to_zero: false,
            has_short_pointers: false,
            has_fixed_arithmetic: false,
            restricted: vec![],
            parts: Default::default(),
        };
        let constant = |number: i64| Value::new((number + 8) as usize);
        let strict =
            [false, true].map(|signed| [Relation::Less { signed }, Relation::Greater { signed }]);
        let relations =
            strict.concat().into_iter().chain([Relation::Equal]).flat_map(|r| [r, r.negated()]);
        let mut counted = 0;
        for relation in relations {
            for case in 0..2 * 16 * 16 * 16_i64 {
                let [start, step, bound] = [0, 4, 8].map(|shift| (case >> shift & 15) - 8);
                let is_stepped = case >> 12 == 1;
                if step == 0 {
                    continue;
                }
                let counter = Counter {
                    start: constant(start),
                    step: step.into(),
                    bits: BITS,
                    is_stepped,
                    wraps: Wraps::default(),
                };
                let tested = |trip: i64| start + step * (trip - i64::from(!is_stepped));
                let actual = (1..=17).find(|&trip| !holds(relation, tested(trip), bound));
                match (CountedExit { counter, relation, bound: constant(bound) }).trips(&function) {
                    Trips::Exactly(trips) => {
                        assert_eq!(
                            actual,
                            Some(trips as i64),
                            "{relation:?} {start} {step} {bound}"
                        );
                        counted += 1;
                    }
                    Trips::Finite | Trips::AtMost(_) | Trips::Symbolic(_) => {
                        assert!(actual.is_some(), "{relation:?} {start} {step} {bound}")
                    }
                    Trips::Unknown => {}
                }
            }
        }
        assert!(counted > 20_000, "{counted}");
    }
}
