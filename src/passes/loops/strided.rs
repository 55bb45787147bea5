//! Unrolls a strided loop, so that the loads of several trips are in flight together.
//!
//! LLVM would divide to count the trips, and thinks that too expensive. Here a loop of several trips
//! runs first, while the last of them is still below the bound, and the original does what remains. So
//! a short loop pays only for a comparison, no load goes past the end, and every sum keeps its order.

use super::counted::{Counted, counted_loops};
use super::ranges::Ranges;
use super::slice::{Slice, is_phi_of};
use super::survey::{Survey, Touch};
use super::trip::Trip;
use crate::gpu::WARP;
use crate::graph::Block;
use crate::ir::{Binary, Edit, Editor, Op, Recipe, Relation, Reshape, Value};
use crate::passes::ir_job::Job;
use crate::passes::registers::Budget;

/// For `--tune`.
pub const CANDIDATES: [&str; 3] = ["strided-copies=4", "strided-copies=8", "strided-copies=2"];

const MAX_COPIES: u32 = 8;
const MAX_ASKED_COPIES: u32 = 16;
/// Where the step is not known, it is mostly a block's size, and the trips are few.
const MAX_COPIES_OF_UNKNOWN_STEP: u32 = 4;
/// The words that a thread has in flight. ptxas keeps no more within 32 registers.
const WORDS_IN_FLIGHT: u32 = 16;
const MAX_INSTRUCTIONS: u32 = 256;
/// Up to here, the steps of all the copies together cannot overflow.
const MAX_STEP: i64 = 1 << 27;

const OVERLAP: &str = "this loop stays rolled, since its next loads must wait for this store; mark the pointers __restrict__";

pub fn run(editor: &mut Editor, job: &mut Job) {
    let function = editor.function;
    let Some(survey) = Survey::of_loops(function) else { return };
    let mut budget = None;
    for counted in counted_loops(&survey) {
        let loads = counted.touches.iter().filter(|touch| touch.is_slow_load());
        let words = loads.map(Touch::words).fold(0, u32::saturating_add);
        let Some(copies) = copies(&counted, words, job.options.strided_copies) else { continue };
        let mut ranges = Ranges::new(&counted, copies);
        let early = match early_loads(&counted, &mut ranges) {
            Ok(early) => early,
            Err(store) => {
                job.missed("Overlap", Some(store), OVERLAP);
                continue;
            }
        };
        let at = Some(function.terminator(counted.header()));
        let budget = budget.get_or_insert_with(|| Budget::of(function, job));
        let Some(cap) = budget.spend_briefly((copies - 1) * words) else {
            job.missed(
                "Registers",
                at,
                format!("this loop stays rolled, since {}", budget.shortage()),
            );
            continue;
        };
        editor.step("Unrolled", at, format!("ran {copies} trips of a strided loop at a time"));
        editor.edits(cap);
        unroll(editor, &counted, copies, &ranges, early);
    }
}

/// How many trips to run at a time, if several.
fn copies(counted: &Counted, words: u32, asked: Option<u8>) -> Option<u32> {
    let (function, header) = (counted.survey.function, counted.header());
    let most = match asked {
        Some(asked) => u32::from(asked).min(MAX_ASKED_COPIES) * u32::from(words > 0),
        None => usual_copies(counted, words)?,
    };
    let branch = &function[function.terminator(header)];
    let may_unroll = counted.body.len() == 1
        && matches!(counted.relation, Relation::Less { .. })
        && matches!(branch.op, Op::Branch { has_fixed_unrolling: false, .. });
    let fitting = MAX_INSTRUCTIONS / function.blocks[header].len() as u32;
    let copies = 1 << most.min(fitting).checked_ilog2()?;
    let is_reached = counted.constant_trips().is_none_or(|trips| trips >= i64::from(copies));
    (may_unroll && copies > 1 && is_reached).then_some(copies)
}

fn usual_copies(counted: &Counted, words: u32) -> Option<u32> {
    let function = counted.survey.function;
    let flow = &counted.survey.flow;
    let id = flow.loops.headed_by(counted.header())?;
    let trips = function.expected_trips(flow, id);
    let most = match function.integer(counted.step) {
        _ if function.seldom_repeats(flow, id) => return None,
        None => MAX_COPIES_OF_UNKNOWN_STEP,
        Some(step) if (2..=WARP.into()).contains(&step) => MAX_COPIES,
        Some(2..) if trips >= Some(2 * MAX_COPIES_OF_UNKNOWN_STEP) => MAX_COPIES_OF_UNKNOWN_STEP,
        // LLVM has judged a step of 1. A block's stride makes few trips, and ptxas runs four of those at a time.
        Some(_) => return None,
    };
    Some(most.min(trips.unwrap_or(most)).min(WORDS_IN_FLIGHT.checked_div(words)?))
}

/// What must run ahead of the stores of earlier trips, or else a store that forbids that.
fn early_loads(counted: &Counted, ranges: &mut Ranges) -> Result<Slice, Value> {
    let (function, header) = (counted.survey.function, counted.header());
    let is_late = |value| !counted.is_invariant(value) && !is_phi_of(function, header, value);
    let mut early = Slice::default();
    for load in counted.touches.iter().filter(|touch| touch.is_slow_load()) {
        let stores: Vec<&Touch> = counted
            .touches
            .iter()
            .filter(|other| counted.survey.may_conflict(load, other))
            .collect();
        let Some(store) = stores.first() else { continue };
        let may_pass = ranges.part(load, &stores)
            && early.take_load(function, load.at, &is_late)
            && early.take_counters(function, &Slice::default(), [header; 2], &is_late);
        if !may_pass {
            return Err(ranges.obstacle.unwrap_or(store.at));
        }
    }
    Ok(early)
}

fn unroll(editor: &mut Editor, counted: &Counted, copies: u32, ranges: &Ranges, early: Slice) {
    let mut code = editor.before(counted.before);
    let below = Relation::Less { signed: false };
    let reach = code.binary_with(Binary::Multiply, counted.step, i64::from(copies) - 1);
    let distance = code.binary(Binary::Sub, counted.bound, counted.start);
    let is_long = code.compare(below, reach, distance);
    let largest = code.integer(code.type_of(reach), MAX_STEP);
    let mut conditions = ranges.test(&mut code);
    conditions.push(code.compare(below, counted.step, largest));
    conditions.push(code.compare(counted.relation, counted.start, counted.bound));
    let [is_long, is_safe] = [code.all(&[is_long]), code.all(&conditions)];
    let limit = code.binary(Binary::Sub, counted.bound, reach);

    // The preheader and `second` test in turn. After the wide loop, `rest` asks whether any trips remain.
    let (function, header) = (editor.function, counted.header());
    let latch = function.terminator(header);
    let preheader = editor.prepare_loop(header);
    let [second, wide, rest] = [header; 3].map(|before| editor.add_block(before));
    editor.branch(preheader, is_long, [second.start, header]);
    editor.branch(second.end, is_safe, [wide.start, header]);

    let (phis, mut first): (Vec<Value>, _) = (function.phis(header).collect(), Trip::default());
    for &phi in phis.iter().rev() {
        first.set(phi, editor.add_phi(wide.start, phi));
    }
    for &phi in &phis {
        let initial = editor.before(preheader).make(Recipe::Incoming { phi, from: preheader });
        editor.add_incoming(first.of(phi), initial, second.end);
        editor.add_incoming(phi, initial, second.end);
    }
    let last = copy_trips(editor, header, first.clone(), copies, &early, wide.end);
    for &phi in &phis {
        let carried = last.carried(editor, phi, header);
        editor.add_incoming(first.of(phi), carried, wide.end);
    }
    editor.reshape(Reshape::CopyBranch { end: rest.end, original: latch, renamed: last.pairs() });
    let less = Relation::Less { signed: counted.relation != below };
    let has_more = editor.before(wide.end).compare(less, last.of(counted.next), limit);
    editor.branch(wide.end, has_more, [wide.start, rest.start]);
    editor.edit(Edit::KeepRolled(wide.end));
}

/// Copies the body of a loop of one block for several trips, with the early instructions of all of
/// them first. Returns the last trip.
fn copy_trips(
    editor: &mut Editor,
    header: Block,
    first: Trip,
    copies: u32,
    early: &Slice,
    before: Value,
) -> Trip {
    let function = editor.function;
    let body = function.instructions(header).skip(function.phis(header).count());
    let (early, late): (Vec<Value>, Vec<Value>) =
        body.filter(|&at| at != function.terminator(header)).partition(|at| early.0.contains(at));
    let mut trips = vec![first; copies as usize];
    for part in [early, late] {
        for index in 0..trips.len() {
            if let [.., previous, trip] = &mut trips[..=index] {
                for phi in function.phis(header) {
                    trip.set(phi, previous.carried(editor, phi, header));
                }
            }
            for &original in &part {
                trips[index].copy(editor, original, before);
            }
        }
    }
    trips.pop().expect("there are several")
}
