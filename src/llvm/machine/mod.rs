//! The machine stage inside LLVM: snapshot, plan, check, apply.

mod lower;
mod script;

pub use script::Script;

use std::cell::RefCell;
use std::fs;
use std::io::Write;

use rustc_hash::FxHashMap;

use super::bridge::MachineView;
use super::remarks::Remarks;
use crate::graph::Cfg;
use crate::machine::{Edit, Inst};
use crate::options::{Fault, Options};
use crate::session::Session;
use crate::stage::{self, Notes};
use crate::verify;

/// Plans without touching the function. An error describes a plan that the checker rejected.
pub fn plan(
    session: &Session,
    options: &Options,
    view: &MachineView,
) -> Result<Option<Script>, String> {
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
    let (mut edits, notes) = stage::plan(function, &aliases, session, options);
    options.fail_if_asked(if function.is_ssa { Fault::PreRa } else { Fault::PostRa });
    if options.inject_fault == Some(Fault::Plan) {
        edits.push(Edit::Arrange { block: Cfg::ENTRY, order: vec![] });
    }
    print(&notes, options)?;
    let remarks = Remarks::new(view.ir_function(), "heddle-machine");
    notes.misses.iter().for_each(|(name, message)| remarks.missed(name, message));
    if edits.is_empty() {
        return Ok(None);
    }
    let result = verify::check(function, &edits, &aliases).map_err(|violation| {
        if let Some(mut stats) = session.stats() {
            stats.rejected_plans += 1;
        }
        format!("the checker rejected a plan: {violation}")
    })?;
    let script = Script::write(&lowered, &edits, &result);
    notes.changes.iter().for_each(|(name, message)| remarks.changed(name, None, message));
    Ok(Some(script))
}

/// Serves the printing options.
fn print(notes: &Notes, options: &Options) -> Result<(), String> {
    // There is nowhere left to report that standard error is closed.
    _ = std::io::stderr().write_all(notes.listing.as_bytes());
    let Some(folder) = &options.dot_sched else { return Ok(()) };
    let write = |(name, text): &(String, String)| fs::write(folder.join(name), text);
    let written = fs::create_dir_all(folder).and_then(|()| notes.graphs.iter().try_for_each(write));
    written.map_err(|error| format!("cannot write graphs to {}: {error}", folder.display()))
}
