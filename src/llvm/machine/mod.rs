//! The machine stage inside LLVM: snapshot, plan, check, apply.

mod aliases;
mod lower;
mod script;

pub use script::Script;

use std::fs;
use std::io::Write;

use index_vec::IndexVec;

use super::bridge::{MachineView, RawLocation};
use super::remarks::Remarks;
use crate::gpu::Location;
use crate::graph::Cfg;
use crate::machine::{Edit, Function, Inst, Profile, verify};
use crate::options::{Fault, Options};
use crate::passes::Session;
use crate::passes::machine_stage::{self, Notes};
use aliases::Aliases;
use lower::Lowered;

/// Plans without touching the function; with no options, it is only looked at. An error describes
/// a plan that the checker rejected.
pub fn plan(
    session: &Session,
    options: Option<&Options>,
    view: &MachineView,
) -> Result<Option<Script>, String> {
    if options.is_none() && session.profiles().is_none() {
        return Ok(None);
    }
    let mut lowered = lower::lower(view);
    lowered.function.hint = session.hints.get(&lowered.function.name).copied();
    let is_ssa = lowered.function.is_ssa;
    let change = match options
        .filter(|own| own.runs_machine_pass(is_ssa) && session.options.runs_machine_pass(is_ssa))
    {
        Some(options) => checked_change(session, options, view, &lowered)?,
        None => None,
    };
    if let Some(mut profiles) = session.profiles().filter(|_| is_ssa) {
        let (edits, function) =
            change.as_ref().map_or((&[][..], &lowered.function), |(edits, new)| (edits, new));
        profiles.extend(
            profile(view, &lowered, edits, function).map(|found| (function.name.clone(), found)),
        );
    }
    Ok(change.map(|(edits, new)| Script::write(&lowered, &edits, &new)))
}

/// The edits, if there are any, and the function after them.
fn checked_change(
    session: &Session,
    options: &Options,
    view: &MachineView,
    lowered: &Lowered,
) -> Result<Option<(Vec<Edit>, Function)>, String> {
    let function = &lowered.function;
    let aliases = Aliases::new(view, &lowered.sources);
    let (mut edits, notes) = machine_stage::plan(function, &aliases, session, options);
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
    notes.changes.iter().for_each(|(name, message)| remarks.changed(name, None, message));
    Ok(Some((edits, result)))
}

/// Of `function`, which is the lowered one after `edits`.
fn profile(
    view: &MachineView,
    lowered: &Lowered,
    edits: &[Edit],
    function: &Function,
) -> Option<Profile> {
    let mut origins: IndexVec<Inst, u32> =
        lowered.sources.iter().map(|source| source.range.start).collect();
    for edit in edits {
        if let &Edit::Clone(source) = edit {
            origins.push(origins[source]);
        }
    }
    Profile::take(function, |inst| {
        let RawLocation { file, directory, line, column } = view.location(origins[inst]);
        (line != 0).then_some(Location { file, directory, line, column })
    })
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
