//! Unrolls a loop whose trips each wait for memory, and lets every copy keep its exit test.
//!
//! That alone gains nothing, but [`early`](super::early) then issues the loads of all the copies together,
//! each under a predicate. So it needs no count of the trips, and suits loops that make few: the
//! remainders that LLVM's unrolling leaves, and the loops with branches that it left rolled.

use super::counted::Counted;
use super::early::MAX_SPACING;
use super::polynomial::Polynomial;
use super::streams::Streams;
use super::survey::{Body, Survey, Touch};
use crate::gpu::SECTOR;
use crate::ir::{Edit, Editor, Op};
use crate::passes::ir_job::Job;
use crate::passes::registers::Budget;

const MAX_COPIES: u32 = 4;
/// A loop with more loads in flight has been unrolled, or needs no more.
const MAX_STREAMS: usize = 2;
/// Of all the copies together.
const MAX_INSTRUCTIONS: u32 = 256;

pub fn run(editor: &mut Editor, job: &mut Job) {
    let function = editor.function;
    let Some(survey) = Survey::of_loops(function).filter(|_| job.options.load_early) else {
        return;
    };
    let (mut budget, mut unrolled, mut caps) = (None, vec![], vec![]);
    for body in survey.bodies().iter().filter(|body| body.is_innermost) {
        let Some(wanted) = wanted_copies(&survey, body) else { continue };
        let Some(words) = words_of_a_trip(&survey, body) else { continue };
        let budget = budget.get_or_insert_with(|| Budget::of(function, job));
        let size = survey.instructions(&body.blocks).count() as u32;
        let copies = wanted.min(MAX_INSTRUCTIONS / size).min(1 + budget.room_for_loads() / words);
        if copies > 1
            && let Some(cap) = budget.buy((copies - 1) * words)
        {
            caps.extend(cap);
            unrolled.push((body.header(), body.latch, copies));
        }
    }
    let Some(&(_, latch, _)) = unrolled.first() else { return };
    let message = format!("unrolled loops that wait in each trip: {}", unrolled.len());
    editor.step("Unrolled", Some(function.terminator(latch)), message);
    editor.edits(caps);
    for &(_, latch, _) in &unrolled {
        editor.edit(Edit::KeepRolled(function.terminator(latch)));
    }
    editor
        .edit(Edit::Unroll(unrolled.iter().map(|&(header, _, copies)| (header, copies)).collect()));
}

fn wanted_copies(survey: &Survey, body: &Body) -> Option<u32> {
    let function = survey.function;
    let branch = &function[function.terminator(body.latch)];
    // ptxas unrolls a loop of one block itself, if its step is a constant.
    let is_left_rolled = matches!(branch.op, Op::Branch { has_fixed_unrolling: false, .. })
        && !function.seldom_repeats(&survey.flow, body.id)
        && (body.blocks.len() > 1 || !survey.has_constant_step(body));
    let copies = survey.remainder_trips(body).or(is_left_rolled.then_some(MAX_COPIES))?;
    Some(function.expected_trips(&survey.flow, body.id).map_or(copies, |trips| trips.min(copies)))
}

/// The registers that a trip's slow loads fill. None unless its first wait could be shared with the next trip's.
fn words_of_a_trip(survey: &Survey, body: &Body) -> Option<u32> {
    let function = survey.function;
    let streams = Streams::new(survey, body)?;
    let loads: Vec<_> = streams.candidates().collect();
    let may_pass_all =
        |load| survey.instructions(&body.blocks).all(|other| survey.may_pass(load, other));
    let is_alone = survey
        .instructions(&body.blocks)
        .all(|at| !function.is_convergent(at) && function.may_be_repeated(at));
    let first = loads.iter().filter(|load| streams.with(load).is_ok()).count();
    // In a longer trip `early` would leave each load where it is.
    let waits = 1 + usize::from(loads.len() > first);
    let size = survey.instructions(&body.blocks).count() - function.phis(body.header()).count();
    let pays = is_alone
        && (1..=MAX_STREAMS).contains(&first)
        && size <= MAX_SPACING * waits
        && !loads.iter().all(|load| stays_near(survey, body, load))
        && loads.iter().all(may_pass_all);
    pays.then(|| loads.iter().map(|load| load.words()).fold(0, u32::saturating_add))
        .filter(|&words| words > 0)
}

/// Whether its next trip mostly finds what it wants in the sector that this one has brought.
fn stays_near(survey: &Survey, body: &Body, load: &Touch) -> bool {
    let Some(counted) = Counted::find(survey, body) else { return false };
    let motion =
        Polynomial::of(survey.function, Some(&counted), load.pointer, false).motion(&counted);
    motion.and_then(|(_, step)| step.as_constant()).is_some_and(|step| step.unsigned_abs() < SECTOR)
}
