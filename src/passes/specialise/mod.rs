//! Gives a kernel fast versions for the launches that it really gets, and keeps its general code for any other.
//!
//! A version starts as a copy of the kernel in which some [facts](crate::options::guards) are taken for granted. Until
//! [`join`] it is a function of its own, so that the passes in between treat it and the general code each as if it were alone.
//! The guard tests all that the version relies on, so a launch file is only ever a hint. It reads arguments and
//! the launch's sizes, on which all threads agree, so no barrier is split.
//!
//! | File | Job |
//! | --- | --- |
//! | [`known`] | what the launches say of each quantity |
//! | [`choose`] | which of that is worth testing, and which launches share a version |
//! | [`cost`] | the work of a copy |
//! | [`version`] | makes a copy for some facts, with [`assume`], [`unroll`] and [`arrays`] |
//! | [`counting`] | how often loops run |

mod arrays;
mod assume;
mod choose;
mod cost;
mod counting;
mod intervals;
pub mod join;
mod known;
mod quantities;
mod unroll;
mod version;

use super::code::Data;
use super::ir_job::{Job, Member};
use super::launches::Version;
use super::registers::Budget;
use crate::gpu::Gpu;
use crate::gpu::symbol::ptx_name;
use crate::ir::{Edit, Editor, Function, Op, Slot};
use crate::options::limits;
use choose::Chooser;
use known::Known;

/// On a kernel, so that a second run leaves it alone.
const SPECIALISED: &str = "heddle-specialised";

/// For `--tune`.
pub const CANDIDATES: [&str; 2] = ["unroll-known=128", "unroll-known=4096"];

pub fn run(members: &mut [Member], _: &dyn Data) {
    for Member { editor, job, is_editable } in members {
        let is_done = || [SPECIALISED, Edit::GUARD].iter().any(|it| job.attribute(it).is_some());
        if *is_editable && editor.function.is_kernel && !is_done() {
            specialise(editor, job);
        }
    }
}

fn specialise(editor: &mut Editor, job: &mut Job) {
    let function = editor.function;
    let known = match Known::of_launches(function, job) {
        Ok(known) => known,
        Err(problem) => return job.refuse(&format!("the launch file does not fit: {problem}")),
    };
    match (job.options.assume.as_ref().map(|guards| guards.0.is_empty()), known.is_empty()) {
        (None | Some(true), true) => return,
        (Some(true), false) => {
            let message = "the kernel is not specialised, since no version was judged to gain more than it costs other launches";
            return job.missed("Judged", None, message);
        }
        _ => {}
    }
    if let Some((name, cause)) = obstacle(function, job) {
        return job.missed(name, None, format!("the kernel is not specialised, since {cause}"));
    }
    if job.launches.is_counting {
        return counting::mark_loops(editor);
    }
    let options = job.options;
    let Some(mut chooser) = Chooser::new(function, job, &known) else { return };
    let versions = match &options.assume {
        Some(guards) => guards.0.iter().filter_map(|guard| chooser.given(guard)).collect(),
        None => chooser.choose(&known),
    };
    let doubtful = chooser.doubtful.take();
    let trials: Vec<_> = versions.iter().map(|version| chooser.make(&version.guard)).collect();
    let name = ptx_name(&function.name);
    if versions.is_empty() {
        job.launches.propose(name, doubtful);
        let message = "the kernel is not specialised, since nothing that is known of its launches saves enough";
        return job.missed("NoGain", None, message);
    }
    for (version, trial) in versions.iter().zip(trials) {
        editor.step("Specialised", None, describe(version, job.launches.estimates.get(&name)));
        editor.edit(Edit::SetAttribute(SPECIALISED, ""));
        editor.edit(Edit::KeepVersion { trial, guard: version.guard.to_string() });
    }
    job.launches.record(name, versions);
}

/// The name of a remark, and the end of its message.
fn obstacle(function: &Function, job: &Job) -> Option<(&'static str, String)> {
    let most = limits::SPECIALISED_INSTRUCTIONS;
    if function.instruction_count() > most {
        return Some(("TooLarge", format!("it has over {most} instructions")));
    }
    if !function.values.indices().all(|value| function.may_be_repeated(value)) {
        let cause = "its asm cannot be repeated; put its labels and registers in braces, and its variables in the source";
        return Some(("Asm", cause.into()));
    }
    if function.name.is_empty() {
        return Some(("Unnamed", "it has no name".into()));
    }
    // A constant size would make it part of the frame, which every launch pays for.
    if function.values.iter().any(|data| matches!(data.op, Op::Alloca(Slot { bytes: None, .. }))) {
        return Some(("Alloca", "it takes stack memory as it runs".into()));
    }
    let budget = Budget::of(function, job);
    budget
        .share(0, Gpu::numbered(job.target.sm))
        .is_none()
        .then(|| ("Registers", budget.shortage()))
}

fn describe(Version { guard, work, .. }: &Version, estimate: Option<&f64>) -> String {
    let time =
        estimate.map(|share| format!(", and the launches an estimated {share:.2} of the time"));
    format!(
        "gave the kernel a version for {guard}, which takes about {work:.2} of the instructions{}",
        time.unwrap_or_default()
    )
}
