//! Pipelines a loop in software: issues its [streams](super::streams) one trip ahead.
//!
//! The counters and the exit tests move to the top of the loop, and the loads run there for the next trip if
//! there will be one. So just the same loads run. That pays where another load waits for one to make its
//! address, and where a barrier keeps all of a block's warps waiting at the same time.

use rustc_hash::FxHashSet;

use super::slice::is_phi_of;
use super::streams::{Obstacle, Streams};
use super::survey::{Body, Survey};
use super::trip::Trip;
use crate::ir::{Editor, Effect, Recipe, Value};
use crate::passes::ir_job::Job;
use crate::passes::registers::Budget;

/// The registers that one loop's indices may hold from trip to trip.
const MAX_INDEX_WORDS: u32 = 4;
/// How many values are followed from a load, in search of an address.
const MAX_FOLLOWED: usize = 32;

const WRITTEN: &str = "a load is not issued a trip ahead, since this may write what it reads; mark the pointers __restrict__";

pub fn run(editor: &mut Editor, job: &mut Job) {
    let function = editor.function;
    let Some(survey) = Survey::of_loops(function) else { return };
    let mut budget = None;
    for body in &survey.bodies() {
        if function.seldom_repeats(&survey.flow, body.id) || survey.remainder_trips(body).is_some()
        {
            continue;
        }
        let Some(streams) = Streams::new(&survey, body) else { continue };
        let budget = budget.get_or_insert_with(|| Budget::of(function, job));
        let streams =
            match survey.instructions(&body.blocks).any(|at| function.is_block_barrier(at)) {
                true => before_barriers(streams, budget.room_for_loads()),
                false => indices(streams, &survey, body, job),
            };
        let Some(streams) = streams else { continue };
        let Some(at) = streams.loads().next().map(|load| load.at) else { continue };
        let Some(cap) = budget.buy(streams.words()) else {
            let message = format!("a load is not issued a trip ahead, since {}", budget.shortage());
            job.missed("Registers", Some(at), message);
            continue;
        };
        editor.step("LoadedAhead", Some(at), "issued a load one trip ahead");
        editor.edits(cap);
        rotate(editor, body, &streams);
    }
}

/// All that need no other load, since one that stayed would keep the wait.
fn before_barriers(mut streams: Streams, room: u32) -> Option<Streams> {
    for load in streams.candidates() {
        match streams.with(&load) {
            Ok(more) if more.words() <= room => streams = more,
            Err(Obstacle::Recurrence) => {}
            Ok(_) | Err(Obstacle::Passing(_)) => return None,
        }
    }
    Some(streams)
}

/// Those of every trip that make the address of another.
fn indices<'a>(
    mut streams: Streams<'a>,
    survey: &Survey,
    body: &Body,
    job: &Job,
) -> Option<Streams<'a>> {
    for load in streams.candidates() {
        let is_certain =
            survey.flow.dominators.dominates(survey.function[load.at].block?, body.latch);
        let fits = streams.words().saturating_add(load.words()) <= MAX_INDEX_WORDS;
        if !is_certain || !fits || !makes_address(survey, body, load.at) {
            continue;
        }
        match streams.with(&load) {
            Ok(more) => streams = more,
            Err(Obstacle::Passing(at)) if survey.touch(at).is_some() => {
                job.missed("Written", Some(at), WRITTEN)
            }
            Err(_) => {}
        }
    }
    Some(streams)
}

/// Whether the address of a slow load of the same trip is computed from a value.
fn makes_address(survey: &Survey, body: &Body, value: Value) -> bool {
    let (mut pending, mut seen) = (vec![value], FxHashSet::default());
    while let Some(value) = pending.pop().filter(|_| seen.len() < MAX_FOLLOWED) {
        for &user in survey.users[value].iter().filter(|&&user| survey.is_in(body.id, user)) {
            if survey.touch(user).is_some_and(|touch| touch.is_slow_load()) {
                return true;
            }
            if survey.function.effect(user) == Effect::None
                && !is_phi_of(survey.function, body.header(), user)
                && seen.insert(user)
            {
                pending.push(user);
            }
        }
    }
    false
}

/// The chain runs before the loop for the first trip, and at its top for the next if there is one.
fn rotate(editor: &mut Editor, body: &Body, streams: &Streams) {
    let (function, header) = (editor.function, body.header());
    let top = function.instructions(header).nth(function.phis(header).count());
    let top = top.expect("a block ends in a branch");
    let preheader = editor.split_edge(function.terminator(body.entry), header, ".first");
    let first = streams.chain.emit(editor, Trip::entered(function, header, body.entry), preheader);

    let advance = streams.advance.emit(editor, Trip::default(), top);
    let arm = editor.insert_arm(top, advance.of(streams.goes_on()), true);
    let next = Trip::entered(function, header, body.latch).through(&advance.trip);
    let next = streams.chain.emit(editor, next, arm.end);

    for load in streams.loads() {
        let carried = editor.leave_arm(&arm, next.trip.of(load.at), Recipe::PoisonLike(load.at));
        let current = editor.add_phi(header, load.at);
        editor.add_incoming(current, first.trip.of(load.at), preheader);
        editor.add_incoming(current, carried, function.terminator(body.latch));
        editor.replace(load.at, current);
    }
    for value in streams.advance.values() {
        editor.replace(value, advance.trip.of(value));
    }
}
