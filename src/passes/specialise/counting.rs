//! How often a kernel's loops run: as the emulator counted, or as far as the launch's constants show.

use super::assume::Claims;
use super::version::Copy;
use crate::gpu::symbol::ptx_name;
use crate::graph::{Flow, Loop};
use crate::ir::{Edit, Editor, Function, Op, Recipe, Type};
use crate::passes::ir_job::Job;
use crate::passes::launches::COUNTER;

/// Counts are given in this order.
fn loops(flow: &Flow) -> Vec<Loop> {
    let mut loops: Vec<Loop> = flow.loops.ids().collect();
    loops.sort_by_key(|&id| flow.loops[id].header);
    loops
}

/// For [`Launches::is_counting`](crate::passes::launches::Launches::is_counting).
pub fn mark_loops(editor: &mut Editor) {
    let (function, flow) = (editor.function, Flow::compute(&editor.function.cfg));
    editor.step("Counted", None, "made the loops count their trips");
    for (index, id) in loops(&flow).into_iter().enumerate() {
        let header = flow.loops[id].header;
        let is_plain = |&from| matches!(function[function.terminator(from)].op, Op::Branch { .. });
        if !function.cfg.predecessors(header).iter().all(is_plain) {
            continue;
        }
        let places = [editor.prepare_loop(header), function.terminator(header)];
        for (number, place) in (2 * index..).zip(places) {
            editor.before(place).make(Recipe::Asm {
                text: format!("{{ .reg .b32 {COUNTER}; mov.b32 {COUNTER}, {number}; }}"),
                constraints: "~{memory}".into(),
                operands: vec![],
                ty: Type::Void,
            });
        }
    }
}

/// The edits that tell a copy of the kernel what to expect of its loops.
pub fn expectations(function: &Function, job: &mut Job, claims: Claims) -> Vec<Edit> {
    let flow = Flow::compute(&function.cfg);
    let loops = loops(&flow);
    let expect = |trips: &[Option<u32>]| -> Vec<Edit> {
        let known = loops.iter().zip(trips).filter_map(|(&id, trips)| Some((id, (*trips)?)));
        let of_latches = |(id, trips): (Loop, u32)| {
            let latches = flow.loops[id].latches.iter();
            latches.map(move |&latch| Edit::ExpectTrips(function.terminator(latch), trips))
        };
        known.flat_map(of_latches).collect()
    };
    let counted = job.launches.trips.get(&ptx_name(&function.name));
    if let Some(trips) = job.options.loop_trips.as_ref().or(counted) {
        return expect(&trips.0.iter().copied().map(Some).collect::<Vec<_>>());
    }
    // Each loop carries its own number through the folding. One that is gone made a trip at most.
    let numbers: Vec<Option<u32>> = (0..loops.len() as u32).map(Some).collect();
    let Some(copy) = Copy::new(job, &expect(&numbers), claims) else { return vec![] };
    let (folded, mut trips) = (Flow::compute(&copy.function.cfg), vec![Some(1); loops.len()]);
    let bounds = job.trip_bounds(copy.trial);
    for id in folded.loops.ids() {
        let number = copy.function.expected_trips(&folded, id);
        if let Some(own) = number.and_then(|number| trips.get_mut(number as usize)) {
            let bound = bounds.iter().find(|bound| bound.header == folded.loops[id].header);
            *own = bound.filter(|it| it.is_exact || it.most <= LIKELY).map(|bound| bound.most);
        }
    }
    job.drop_trial(copy.trial);
    expect(&trips)
}

/// A higher bound on a loop's trips is mostly that of its counter's type.
const LIKELY: u32 = 1 << 10;
