//! The machine stage inside LLVM: snapshot, plan, check, apply.

mod aliases;
mod lower;
mod script;

use std::pin::Pin;

use index_vec::IndexVec;

use super::bridge::{MachineView, RawLocation};
use super::handle::FunctionHandle;
use super::ir::LlvmCode;
use crate::gpu::Location;
use crate::machine::{Edit, Function, Inst, Profile};
use crate::passes::machine_stage::{self, Change};
use crate::passes::{Code, Session, Stage, panics};
use aliases::Aliases;
use lower::Lowered;
use script::Script;

/// Returns whether it changed the function.
pub fn run(session: &Session, stage: Stage, view: Pin<&mut MachineView>) -> bool {
    let code = LlvmCode::new(FunctionHandle::new(view.ir_function()), None);
    let script = panics::catch(|| plan(session, stage, &view, &code)).and_then(|outcome| outcome);
    match script.inspect_err(|problem| session.report_failure(&code, problem)) {
        Ok(Some(script)) => {
            script.run(view);
            true
        }
        Ok(None) | Err(_) => false,
    }
}

/// Works everything out without touching the function.
fn plan(
    session: &Session,
    stage: Stage,
    view: &MachineView,
    code: &dyn Code,
) -> Result<Option<Script>, String> {
    let options = machine_stage::options_for(session, stage, code);
    let is_profiled = stage == Stage::PreRa && session.profiles().is_some() && !code.is_optnone();
    if options.is_none() && !is_profiled {
        return Ok(None);
    }
    let mut lowered = lower::lower(view, options.as_ref().is_some_and(|set| set.asm_accesses));
    lowered.function.hint = session.hint_for(code);
    let aliases = Aliases::new(view, &lowered.sources);
    let change = match &options {
        Some(options) => machine_stage::run(&lowered.function, &aliases, session, options, code)?,
        None => None,
    };
    if is_profiled && let Some(mut profiles) = session.profiles() {
        let (edits, function) = match &change {
            Some(Change { edits, result }) => (&edits[..], result),
            None => (&[][..], &lowered.function),
        };
        profiles.extend(
            profile(view, &lowered, edits, function).map(|found| (function.name.clone(), found)),
        );
    }
    Ok(change.map(|Change { edits, result }| Script::write(&lowered, &edits, &result)))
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
