//! Chooses the divisions that go by a [reciprocal](super::reciprocal), and where that is computed.
//!
//! It goes before a loop that does not change the divisor, or where several divisions can share it. A signed
//! division of 32 bits gains even alone, since ptxas corrects its quotient twice where once will do.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::reciprocal::{Reciprocal, signed_result};
use crate::graph::{Block, Dfs, Flow, Loop};
use crate::ir::{Binary, Builder, Editor, Function, Op, Type, Value};
use crate::options::limits;
use crate::passes::ir_job::Job;
use crate::passes::registers::Budget;

/// About how many SASS instructions a division of 32 and of 64 bits loses.
const SAVED: [f64; 2] = [8.0, 40.0];
/// Below this share of a function's instructions, ptxas's noise is larger than the gain. A guess.
const LEAST_SHARE: f64 = 0.01;

/// The same for one that takes no more registers.
const LEAST_LONE_SHARE: f64 = 0.001;
/// Outside loops, so many unsigned divisions of 32 bits repay their reciprocal. LLVM has a short cut for small ones of 64.
const LEAST_SHARING: usize = 3;

#[derive(Clone, Copy)]
struct Division {
    at: Value,
    block: Block,
    kind: Binary,
    signed: bool,
    dividend: Value,
    divisor: Value,
}

pub fn run(editor: &mut Editor, job: &mut Job) {
    let function = editor.function;
    let divisions: Vec<Division> =
        function.values.indices().filter_map(|at| Division::at(function, at)).collect();
    if divisions.is_empty() {
        return;
    }
    let flow = Flow::compute(&function.cfg);
    let (work, mut budget) = (function.static_work(&flow), None);
    let mut places: BTreeMap<Value, Value> = divisions
        .iter()
        .filter_map(|it| Some((it.at, it.place_before_loop(function, &flow, work, job)?)))
        .collect();
    let others: Vec<Division> =
        divisions.iter().copied().filter(|it| !places.contains_key(&it.at)).collect();
    places.extend(shared_places(function, &flow, work, others));

    for lone in divisions
        .iter()
        .filter(|it| it.is_cheap(function) && it.saved(function, &flow) >= LEAST_LONE_SHARE * work)
    {
        places.entry(lone.at).or_insert(lone.at);
    }

    let mut prepared: FxHashMap<(Value, bool, Value), Reciprocal> = FxHashMap::default();
    for division @ Division { at, divisor, signed, .. } in divisions {
        let Some(&before) = places.get(&at) else { continue };
        let budget = budget.get_or_insert_with(|| Budget::of(function, job));
        let words = match function[at].ty {
            _ if before == at || prepared.contains_key(&(divisor, signed, before)) => 0,
            Type::WORD => 2,
            _ => 4,
        };
        let Some(cap) = budget.spend(words) else {
            job.missed(
                "Registers",
                Some(at),
                format!("this division stays: {}", budget.shortage()),
            );
            continue;
        };
        editor.step("Multiplied", Some(at), "divided with a multiplication");
        editor.edits(cap);
        let by = *prepared
            .entry((divisor, signed, before))
            .or_insert_with(|| Reciprocal::new(&mut editor.before(before), divisor, signed));
        let new = division.by(&mut editor.before(at), by);
        editor.replace(at, new);
    }
}

impl Division {
    fn at(function: &Function, at: Value) -> Option<Division> {
        let data = &function[at];
        let (
            &Op::Binary(kind @ (Binary::Divide { signed } | Binary::Remainder { signed }), _),
            Type::WORD | Type::LONG,
        ) = (&data.op, data.ty)
        else {
            return None;
        };
        let (dividend, divisor) = (data.operands[0], data.operands[1]);
        function.integer(divisor).is_none().then_some(Division {
            at,
            block: data.block?,
            kind,
            signed,
            dividend,
            divisor,
        })
    }

    fn saved(&self, function: &Function, flow: &Flow) -> f64 {
        SAVED[usize::from(function[self.at].ty == Type::LONG)] * function.runs(flow, self.block)
    }

    /// Before the outermost loop that does not change its divisor, if that pays.
    fn place_before_loop(
        &self,
        function: &Function,
        flow: &Flow,
        work: f64,
        job: &Job,
    ) -> Option<Value> {
        let is_inside = |id: Loop, value: Value| {
            function[value].block.is_some_and(|home| flow.loops.contains(id, home))
        };
        let invariant_in: Vec<Loop> =
            flow.loops.around(self.block).take_while(|&id| !is_inside(id, self.divisor)).collect();
        let outermost = *invariant_in.last()?;
        let mut repeating = invariant_in.iter().filter(|&&id| is_inside(id, self.dividend));
        if repeating.all(|&id| function.seldom_repeats(flow, id)) {
            if is_inside(outermost, self.dividend) {
                job.missed("Seldom", Some(self.at), "this division's reciprocal stays in its loop: a loop that strides by the grid often runs once; divide by a constant or a power of two if you can");
            }
            return None;
        }
        if self.saved(function, flow) < LEAST_SHARE * work {
            job.missed("Small", Some(self.at), "this division's reciprocal stays in its loop: it is too small a share of the work to be worth two registers");
            return None;
        }
        let place = function.place_before(flow, outermost);
        if place.is_none() {
            job.missed("NoRoom", Some(self.at), "this division's reciprocal stays in its loop, which directly follows another that would have to compute it");
        }
        place
    }

    fn by(&self, code: &mut Builder, reciprocal: Reciprocal) -> Value {
        let dividend = code.freeze(self.dividend);
        let magnitudes = reciprocal.divide(code, dividend, self.signed);
        signed_result(code, self.kind, [dividend, self.divisor], magnitudes)
    }

    /// Whether its reciprocal comes from a float's.
    fn is_cheap(&self, function: &Function) -> bool {
        self.signed && function[self.at].ty == Type::WORD
    }
}

/// For the divisions that follow the first by the same number, if they are enough: a place that all of them come after.
fn shared_places(
    function: &Function,
    flow: &Flow,
    work: f64,
    divisions: Vec<Division>,
) -> Vec<(Value, Value)> {
    let mut groups: BTreeMap<(Value, bool), Vec<Division>> = BTreeMap::new();
    for division in divisions
        .into_iter()
        .filter(|it| function[it.at].ty == Type::WORD && flow.dfs.reaches(it.block))
    {
        groups.entry((division.divisor, division.signed)).or_default().push(division);
    }
    let (mut pending, mut places): (Vec<_>, _) = (groups.into_values().collect(), vec![]);
    for _ in 0..limits::DIVISORS {
        pending.retain(|group| group.len() > 1);
        let Some(group) = pending.pop() else { break };
        let later = reachable(function, group[0].block);
        let (group, rest): (Vec<Division>, _) =
            group.into_iter().partition(|it| later.contains(&it.block));
        pending.push(rest);
        let dividends: FxHashSet<Value> = group.iter().map(|it| it.dividend).collect();
        let mut above =
            std::iter::successors(Some(group[0].block), |&block| flow.dominators.idom(block));
        let home =
            above.find(|&block| group.iter().all(|it| flow.dominators.dominates(block, it.block)));
        let home = home.expect("the entry dominates all");
        let place =
            group.iter().find(|it| it.block == home).map_or(function.terminator(home), |it| it.at);
        let is_outside = flow
            .loops
            .around(home)
            .all(|id| group.iter().all(|it| flow.loops.contains(id, it.block)));
        let saved: f64 = group.iter().map(|it| it.saved(function, flow)).sum();
        if (dividends.len() >= LEAST_SHARING || group.len() > 1 && group[0].is_cheap(function))
            && is_outside
            && saved >= LEAST_SHARE * work
            && !matches!(function[place].op, Op::Call(_))
        {
            places.extend(group.iter().map(|it| (it.at, place)));
        }
    }
    places
}

fn reachable(function: &Function, start: Block) -> FxHashSet<Block> {
    Dfs::compute(&function.cfg, start).preorder().iter().copied().collect()
}
