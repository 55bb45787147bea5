//! The machine stage inside LLVM: snapshot, plan, check, apply.

mod apply;
mod lower;

use std::pin::Pin;

use super::bridge::{self, MachineView};
use super::remarks::Remarks;
use crate::machine::{Effect, Inst};
use crate::session::Session;
use crate::{stage, verify};

/// A change to a machine function that the checker has passed.
pub struct CheckedPlan {
    lowered: lower::Lowered,
    edits: Vec<crate::machine::Edit>,
    result: crate::machine::Function,
}

/// Plans without touching the function. An error describes a plan that the checker rejected.
pub fn plan(session: &Session, view: &MachineView) -> Result<Option<CheckedPlan>, String> {
    let lowered = lower::lower(view);
    let function = &lowered.function;
    let aliases = |a: Inst, b: Inst| {
        debug_assert!(
            [a, b].iter().any(|&i| matches!(function[i].operation.effect, Effect::Store(_)))
        );
        let (a, b) = (&lowered.sources[a], &lowered.sources[b]);
        !a.has_memory_operand
            || !b.has_memory_operand
            || view.may_alias(a.range.start, b.range.start)
    };
    let outcome = stage::plan(function, &aliases, session);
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
        remarks.changed(name, None, || message.clone());
    }
    Ok(Some(CheckedPlan { lowered, edits: outcome.edits, result }))
}

impl CheckedPlan {
    pub fn apply(&self, view: Pin<&mut bridge::MachineView>) {
        apply::apply(view, &self.lowered, &self.edits, &self.result);
    }
}
