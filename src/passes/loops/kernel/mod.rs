//! Gives a kernel a fast version, behind one guard at its start.
//!
//! Each kind of [`Fact`] is cheap to test once, is often true, and saves work where it is. The guard takes those
//! whose expected gain together is greatest: one that fails costs the others their gain too.
//! The original stays for every other launch.

mod aligned;
mod apart;
mod covering;
mod entry;
mod extent;
mod powers;
mod unwrapped;

use super::survey::Survey;
use crate::gpu::Level;
use crate::ir::{Edit, Editor, Mechanism, Op, Value};
use crate::passes::ir_job::Job;
use crate::passes::registers::Budget;
use entry::Entry;

/// A larger kernel is not copied.
const MAX_INSTRUCTIONS: usize = 1500;
/// The share of a kernel's work that must be expected to go, for the copy to be worth its code. A guess.
const LEAST_SHARE: f64 = 0.05;
/// The registers that the guard's values may keep.
const GUARD_WORDS: u32 = 2;

/// Something that holds for many launches.
trait Fact {
    /// What the remark says of it.
    fn name(&self) -> &'static str;

    fn worth(&self) -> Worth;

    /// The conditions under which it holds.
    fn test(&self, entry: &mut Entry, editor: &mut Editor) -> Vec<Value>;

    /// Edits the fast version.
    fn apply(&self, entry: &mut Entry, editor: &mut Editor);
}

/// In instructions of one thread, by how often each is expected to run.
#[derive(Clone, Copy)]
struct Worth {
    /// That it holds. Each is a guess.
    chance: f64,
    saved: f64,
    test: f64,
}

pub fn run(editor: &mut Editor, job: &mut Job) {
    let function = editor.function;
    let may_copy = function.is_kernel
        && function.instruction_count() <= MAX_INSTRUCTIONS
        && function.values.indices().all(|value| function.may_be_repeated(value));
    if !may_copy {
        return;
    }
    let survey = Survey::new(function);
    let mut entry = Entry::new(&survey);
    // Threads that do anything together must take the same version.
    let cooperates = function.values.indices().any(|value| function.may_cooperate(value));
    let finest = if cooperates { Level::Block } else { Level::Divergent };
    let facts = [
        powers::find(&survey, &entry),
        covering::find(&survey, &entry, finest),
        apart::find(&survey, &entry).filter(|_| job.options.load_ahead),
        unwrapped::find(&survey, &entry),
        aligned::find(&survey, job).filter(|_| job.options.version_alignment),
    ];
    let facts: Vec<&dyn Fact> = facts.iter().flatten().map(Box::as_ref).collect();
    let Some(chosen) = choose(&facts, LEAST_SHARE * survey.static_work()) else { return };
    let mut budget = Budget::of(function, job);
    let Some(cap) = budget.spend_briefly(GUARD_WORDS) else {
        let message = format!("the kernel gets no fast version, since {}", budget.shortage());
        return job.missed("Registers", None, message);
    };
    let names: Vec<&str> = chosen.iter().map(|fact| fact.name()).collect();
    editor.step(
        "Versioned",
        None,
        format!("gave the kernel a fast version, for when {}", names.join(", and ")),
    );
    editor.edits(cap);
    let conditions: Vec<Value> =
        chosen.iter().flat_map(|fact| fact.test(&mut entry, editor)).collect();
    let condition = editor.before(entry.start).all(&conditions);
    editor.edit(Edit::CloneBody { start: entry.start, condition });
    for fact in chosen {
        fact.apply(&mut entry, editor);
    }
    editor.edit(Edit::Run(Mechanism::Simplify));
}

/// The facts with the greatest expected gain, if that is large enough.
fn choose<'a>(facts: &[&'a dyn Fact], least: f64) -> Option<Vec<&'a dyn Fact>> {
    let subset = |mask: usize| -> Vec<&dyn Fact> {
        (0..facts.len()).filter(|index| mask >> index & 1 == 1).map(|index| facts[index]).collect()
    };
    let gain = |facts: &[&dyn Fact]| {
        let worths = || facts.iter().map(|fact| fact.worth());
        let chance: f64 = worths().map(|worth| worth.chance).product();
        worths().map(|worth| chance * worth.saved - worth.test).sum::<f64>()
    };
    let best = (1..1 << facts.len()).map(subset).max_by(|a, b| gain(a).total_cmp(&gain(b)))?;
    (gain(&best) >= least).then_some(best)
}

/// How often an instruction may be expected to run.
fn runs(survey: &Survey, at: Value) -> f64 {
    survey.function[at].block.map_or(0.0, |block| survey.function.runs(&survey.flow, block))
}

fn is_slot(op: &Op) -> bool {
    matches!(op, Op::Alloca(_))
}
