//! Chooses the loops of a version that are unrolled wholly, now that their trips are known.

use rustc_hash::FxHashMap;

use crate::graph::{Block, Loop};
use crate::ir::rehearsal::rehearse;
use crate::ir::{Function, Op, TripBound};
use crate::options::limits;
use crate::passes::ir_job::Job;
use crate::passes::loops::survey::{Body, Survey};

/// Where a loop may leave earlier, each copy keeps its test unless the facts decide it.
const MAX_UNCERTAIN_TRIPS: u32 = 16;
const MAX_REHEARSALS: usize = 8;
const MAX_REMAINDER: u32 = 7;
/// A version may grow by so many loops of the greatest size.
const LOOPS: usize = 4;

/// The instructions that unrolling may add to a version.
pub fn room(job: &Job) -> usize {
    LOOPS * job.options.unroll_known as usize
}

/// The headers, inner ones first, with their trips. The function may come to have `most` instructions.
pub fn choose(
    function: &Function,
    bounds: &[TripBound],
    job: &Job,
    most: usize,
) -> Vec<(Block, u32)> {
    let Some(survey) = Survey::of_loops(function) else { return vec![] };
    let (loops, mut chosen) = (&survey.flow.loops, vec![]);
    let mut room = most.saturating_sub(function.instruction_count());
    // What each loop has gained by those inside it. None if one of them stays a loop.
    let mut added: FxHashMap<Loop, Option<usize>> = FxHashMap::default();
    for id in loops.ids() {
        added.extend(loops.around(loops[id].header).nth(1).map(|parent| (parent, Some(0))));
    }
    for body in survey.bodies() {
        let inner = added.get(&body.id).copied().unwrap_or(Some(0));
        let size = survey.instructions(&body.blocks).count() + inner.unwrap_or(0);
        let trips = bounds.iter().find(|bound| bound.header == body.header()).filter(|bound| {
            let copies = bound.most as usize;
            let may_pay = inner.is_some()
                && (bound.is_exact || bound.most <= MAX_UNCERTAIN_TRIPS)
                && function.expected_trips(&survey.flow, body.id) != Some(0)
                && (!survey.is_rolled_by_author(&body.blocks)
                    || is_remainder(function, &body, bound));
            let fits =
                size * copies <= job.options.unroll_known as usize && size * (copies - 1) <= room;
            copies == 1 || may_pay && fits
        });
        let growth = trips.map(|bound| size * (bound.most as usize - 1));
        room -= growth.unwrap_or(0);
        chosen.extend(trips.map(|bound| (body.header(), bound.most)));
        if let Some(parent) = loops.around(body.header()).nth(1) {
            let sum = added.entry(parent).or_default();
            *sum = (|| Some((*sum)? + inner? + growth?))();
        }
    }
    if chosen.is_empty() { rehearsed(&survey, job, room) } else { chosen }
}

/// A loop that no formula counts, or whose inner loops get their trips from its own: the halves of a
/// tree's reduction, the rows of a sort.
fn rehearsed(survey: &Survey, job: &Job, room: usize) -> Vec<(Block, u32)> {
    let Survey { function, flow, .. } = survey;
    let most = (function.instruction_count() + room.min(job.options.unroll_known as usize)) as u64;
    for body in survey.bodies().iter().rev().take(MAX_REHEARSALS) {
        let nest = body.blocks.iter().filter_map(|&block| flow.loops.headed_by(block)).collect();
        if survey.is_rolled_by_author(&body.blocks)
            || function.expected_trips(flow, body.id) == Some(0)
        {
            continue;
        }
        let Some(rehearsal) = rehearse(function, flow, &nest, most) else { continue };
        let Some(trips) = rehearsal.trips.get(&body.id).filter(|it| it.start() == it.end()) else {
            continue;
        };
        let copied = survey.instructions(&body.blocks).count() as u64 * u64::from(*trips.end());
        if copied <= limits::COPIED_INSTRUCTIONS {
            return vec![(body.header(), *trips.end())];
        }
    }
    vec![]
}

/// LLVM forbids unrolling the remainder of a loop that it has unrolled, as an author would, but gives it no other mark.
fn is_remainder(function: &Function, body: &Body, bound: &TripBound) -> bool {
    let latch = &function[function.terminator(body.latch)];
    bound.most <= MAX_REMAINDER && matches!(latch.op, Op::Branch { loop_must_progress: false, .. })
}
