//! Makes a copy of a kernel in which some facts are taken for granted.
//!
//! Unrolling may bring out further reads of a structure's fields, and further constant bounds, so it goes in rounds.

use std::collections::BTreeMap;

use super::arrays::Footprint;
use super::assume::{self, Claims};
use super::unroll;
use crate::graph::Flow;
use crate::ir::{Edit, Effect, Function, Mechanism, Trial, Value};
use crate::options::guards::{Claim, Quantity};
use crate::passes::ir_job::Job;

const MAX_ROUNDS: usize = 6;

pub struct Copy {
    pub trial: Trial,
    pub function: Function,
    /// What it was told of each quantity that it read.
    pub read: BTreeMap<Quantity, Vec<Claim>>,
}

impl Copy {
    /// With the facts folded in, and its loops still rolled. `first` is done to it before anything else.
    pub fn new(job: &mut Job, first: &[Edit], claims: Claims) -> Option<Copy> {
        let trial = job.start_trial()?;
        let function = job.continue_trial(trial, &[first, &[Edit::Run(Mechanism::Sroa)]].concat());
        let mut copy = Copy { trial, function, read: BTreeMap::new() };
        copy.fold(job, claims);
        Some(copy)
    }

    /// Unrolls, and frees the loads that nothing can overwrite. Returns the arrays that it then touches, if those are bounded.
    pub fn finish(&mut self, job: &mut Job, claims: Claims) -> Option<Footprint> {
        let most = self.function.instruction_count() + unroll::room(job);
        let mut is_unrolled = false;
        for _ in 0..MAX_ROUNDS {
            let loops = unroll::choose(&self.function, &job.trip_bounds(self.trial), job, most);
            if loops.is_empty() {
                break;
            }
            self.edit(
                job,
                &[Edit::Unroll(loops), Edit::Run(Mechanism::Simplify), Edit::Run(Mechanism::Sroa)],
            );
            self.fold(job, claims);
            is_unrolled = true;
        }
        let footprint = Footprint::of(&self.function, &job.trip_bounds(self.trial), claims);
        let mut edits = footprint.as_ref().map(|it| it.edits(claims)).unwrap_or_default();
        // The back end would merge such loads anyway, and then hold their values in registers that nobody had counted.
        edits.extend((!edits.is_empty()).then_some(Edit::Run(Mechanism::Share)));
        if (is_unrolled || !edits.is_empty()) && may_hoist(&self.function) {
            edits.push(Edit::Run(Mechanism::Hoist));
        }
        if !edits.is_empty() {
            self.edit(job, &edits);
        }
        footprint
    }

    pub fn edit(&mut self, job: &mut Job, edits: &[Edit]) {
        self.function = job.continue_trial(self.trial, edits);
    }

    fn fold(&mut self, job: &mut Job, claims: Claims) {
        let mut edits = assume::edits(&self.function, claims, &mut self.read);
        edits.push(Edit::Run(Mechanism::Propagate));
        self.edit(job, &edits);
    }
}

/// LLVM would take a load through `__restrict__` past a barrier or an atomic.
fn may_hoist(function: &Function) -> bool {
    let is_plain = |at: Value| match function.effect(at) {
        Effect::None | Effect::Hint | Effect::Lifetime | Effect::Allocation => true,
        effect @ (Effect::Access(_) | Effect::Bytes { .. }) => {
            effect.accesses().all(|it| it.is_plain())
        }
        _ => false,
    };
    let flow = Flow::compute(&function.cfg);
    let in_loops = || function.cfg.blocks().filter(|&block| flow.loops.depth(block) > 0);
    in_loops().next().is_some()
        && in_loops().flat_map(|block| function.instructions(block)).all(is_plain)
}
