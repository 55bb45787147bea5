//! Issues a load in an earlier block that always runs with its own, so that the code between hides its latency.
//!
//! ptxas does this only across branches that it turns into predicates.

use rustc_hash::{FxHashMap, FxHashSet};

use super::slice::Slice;
use super::survey::{Conduct, Survey};
use crate::graph::Block;
use crate::ir::{Edit, Editor, Trips, Value, trips};
use crate::passes::ir_stage::Job;
use crate::passes::registers::Budget;

/// Fewer instructions hide little, and ptxas mostly predicates them.
const LEAST_PASSED: usize = 32;
const MAX_PASSED: usize = 1024;
/// The registers that one block's early loads may hold.
const MAX_WORDS: u32 = 4;

/// A block that runs just when a later one does, and how much lies between them.
struct Stop {
    block: Block,
    passed: usize,
}

struct Mover<'a> {
    survey: &'a Survey<'a>,
    /// Where each instruction that has moved now is.
    moved: FxHashMap<Value, Block>,
    /// The headers of the loops that may never end.
    endless: FxHashSet<Block>,
}

pub fn run(editor: &mut Editor, job: &mut Job) {
    let function = editor.function;
    if function.cfg.block_count() < 3 {
        return;
    }
    let survey = Survey::new(function);
    let (mut mover, mut budget) = (Mover::new(&survey), None);
    for block in survey.flow.dfs.reverse_postorder() {
        let Some((target, slice, words)) = mover.plan(block) else { continue };
        let at = slice.0.last().copied();
        let budget = budget.get_or_insert_with(|| Budget::of(function, job));
        let Some(cap) = budget.spend_briefly(words) else {
            job.missed(
                "Registers",
                at,
                format!("a load is not issued early, since {}", budget.shortage()),
            );
            continue;
        };
        editor.step("LoadedEarly", at, "issued a load in an earlier block");
        editor.edits(cap);
        mover.moved.extend(slice.0.iter().map(|&value| (value, target)));
        editor.edit(Edit::Move { instructions: slice.0, before: function.terminator(target) });
    }
}

impl<'a> Mover<'a> {
    fn new(survey: &'a Survey<'a>) -> Mover<'a> {
        let Survey { function, flow, .. } = survey;
        let exiting = flow.loops.exiting(&function.cfg, &flow.dfs);
        let endless = flow
            .loops
            .ids()
            .filter(|&id| trips(function, flow, id, &exiting[id]) == Trips::Unknown);
        let endless = endless.map(|id| flow.loops[id].header).collect();
        Mover { moved: FxHashMap::default(), endless, survey }
    }

    /// The block that some of this one's loads go to, all that moves, and the registers that it holds.
    fn plan(&self, block: Block) -> Option<(Block, Slice, u32)> {
        let Survey { function, flow, .. } = self.survey;
        let is_slow =
            |at| matches!(self.survey.conduct(at), Conduct::Plain(load) if load.is_slow_load());
        if !function.instructions(block).any(is_slow) {
            return None;
        }
        let (mut stop, mut conducts) = (Stop { block, passed: 0 }, vec![]);
        while stop.passed < LEAST_PASSED {
            stop = self.earlier(stop, block, &mut conducts)?;
        }
        let is_late = |value: Value| {
            let own = self.moved.get(&value).copied().or(function[value].block);
            own.is_some_and(|own| !flow.dominators.dominates(own, stop.block))
        };
        let (mut slice, mut words) = (Slice::default(), 0_u32);
        for at in function.instructions(block).take(MAX_PASSED) {
            let conduct = self.survey.conduct(at);
            if let Conduct::Plain(load) = &conduct
                && load.is_slow_load()
                && words.saturating_add(load.words()) <= MAX_WORDS
                && conducts.iter().all(|other| self.survey.may_pass(load, other))
                && slice.take_load(function, at, &is_late)
            {
                words += load.words();
            }
            if !matches!(conduct, Conduct::Harmless) {
                conducts.push(conduct);
            }
        }
        (words > 0).then_some((stop.block, slice, words))
    }

    /// The next stop up, if it is sure to lead here. Adds what the code between does.
    fn earlier(&self, stop: Stop, start: Block, conducts: &mut Vec<Conduct>) -> Option<Stop> {
        let Survey { function, flow, .. } = self.survey;
        let own_loop = |block| flow.loops.around(block).next();
        let above = std::iter::successors(Some(stop.block), |&block| flow.dominators.idom(block));
        let block = above
            .skip(1)
            .take(MAX_PASSED)
            .find(|&block| own_loop(block) == own_loop(stop.block))?;
        let (mut passed, mut pending) = (stop.passed, function.cfg.successors(block).to_vec());
        let mut seen = FxHashSet::from_iter([stop.block]);
        if stop.block != start {
            passed += function.blocks[stop.block].len();
            conducts.extend(function.instructions(stop.block).map(|at| self.survey.conduct(at)));
        }
        while let Some(between) = pending.pop() {
            if !seen.insert(between) {
                continue;
            }
            passed += function.blocks[between].len();
            let successors = function.cfg.successors(between);
            if between == block
                || successors.is_empty()
                || passed > MAX_PASSED
                || self.endless.contains(&between)
                || flow.acyclic.cycle_of(between).is_some()
                || !flow.dominators.dominates(block, between)
            {
                return None;
            }
            conducts.extend(function.instructions(between).map(|at| self.survey.conduct(at)));
            pending.extend(successors);
        }
        conducts.push(self.survey.conduct(function.terminator(block)));
        flow.acyclic.cycle_of(stop.block).is_none().then_some(Stop { block, passed })
    }
}
