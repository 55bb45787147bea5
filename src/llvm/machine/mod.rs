//! The machine stage inside LLVM: snapshot, plan, check, apply.

mod apply;
mod lower;

use std::cell::RefCell;
use std::fs;
use std::io::Write;
use std::pin::Pin;

use rustc_hash::FxHashMap;

use super::bridge::MachineView;
use super::remarks::Remarks;
use crate::machine::{Edit, Function, Inst};
use crate::options::Options;
use crate::session::Session;
use crate::{stage, verify};

/// A change to a machine function that the checker has passed.
pub struct CheckedPlan {
    lowered: lower::Lowered,
    edits: Vec<Edit>,
    result: Function,
}

/// Plans without touching the function. An error describes a plan that the checker rejected.
pub fn plan(
    session: &Session,
    options: &Options,
    view: &MachineView,
) -> Result<Option<CheckedPlan>, String> {
    let lowered = lower::lower(view);
    let function = &lowered.function;
    let answers = RefCell::new(FxHashMap::default());
    let aliases = |a: Inst, b: Inst| {
        let (first, second) = (&lowered.sources[a.min(b)], &lowered.sources[a.max(b)]);
        let ask = || view.may_alias(first.range.start, second.range.start);
        !first.has_alias_info
            || !second.has_alias_info
            || *answers.borrow_mut().entry((a.min(b), a.max(b))).or_insert_with(ask)
    };
    let outcome = stage::plan(function, &aliases, session, options);
    // There is nowhere left to report that standard error is closed.
    _ = std::io::stderr().write_all(outcome.listing.as_bytes());
    if let Some(folder) = &options.dot_sched {
        let write = |(name, text): &(String, String)| fs::write(folder.join(name), text);
        let written =
            fs::create_dir_all(folder).and_then(|()| outcome.graphs.iter().try_for_each(write));
        written.map_err(|error| format!("cannot write graphs to {}: {error}", folder.display()))?;
    }
    if outcome.edits.is_empty() {
        return Ok(None);
    }
    let result = verify::check(function, &outcome.edits, &aliases).map_err(|violation| {
        if let Some(mut stats) = session.stats() {
            stats.rejected_plans += 1;
        }
        format!("the checker rejected a plan: {violation}")
    })?;
    let remarks = Remarks::new(view.ir_function(), "heddle-machine");
    for (name, message) in &outcome.remarks {
        remarks.changed(name, None, message);
    }
    Ok(Some(CheckedPlan { lowered, edits: outcome.edits, result }))
}

impl CheckedPlan {
    pub fn apply(&self, view: Pin<&mut MachineView>) {
        apply::apply(view, &self.lowered, &self.edits, &self.result);
    }
}
