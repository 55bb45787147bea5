//! Keeps LLVM's loop strength reduction away from a function whose loops are better off with their indices.
//!
//! That pass gives each stream of addresses a pointer of its own, and steps it. In global memory that is two registers and two additions
//! a trip, and often two moves, where one `IMAD.WIDE` makes the address of an index. It gains where the index takes a
//! multiplication of 64 bits, and in shared and local memory, whose pointers have 32. It can be skipped only for a whole function.

use std::collections::BTreeSet;

use super::polynomial::Polynomial;
use super::survey::{Body, Survey};
use crate::gpu::{Level, Space};
use crate::ir::divergence::{Analysis, Assumptions};
use crate::ir::{Binary, Edit, Editor, Op, Place, Type, Value};
use crate::passes::ir_job::Job;
use crate::passes::registers::Budget;

/// About how many instructions a pointer of its own adds to a trip: in global memory, in the other spaces, and in place of a wide multiplication.
const GLOBAL: f64 = 1.0;
const NARROW: f64 = -1.0;
const MULTIPLIED: f64 = -4.0;
/// Below this share of a function's instructions, ptxas's noise is larger than the gain. A guess.
const LEAST_SHARE: f64 = 0.02;
/// The values that are searched for such a multiplication.
const MAX_TRACED: usize = 16;
/// ptxas unrolls otherwise, and may then want some more registers.
const WORDS: u32 = 2;

pub fn run(editor: &mut Editor, job: &mut Job) {
    let function = editor.function;
    let Some(survey) = Survey::of_loops(function) else { return };
    let (bodies, least) = (survey.bodies(), LEAST_SHARE * survey.static_work());
    let pays = |varies: &dyn Fn(Value) -> bool| {
        let costs = bodies
            .iter()
            .filter(|body| survey.remainder_trips(body).is_none())
            .map(|body| cost_of_pointers(&survey, body, varies));
        costs.sum::<Option<f64>>().is_some_and(|cost| cost > least)
    };
    if !pays(&|_| true) {
        return;
    }
    let analysis = Analysis::alone(function, Assumptions::from(job.options));
    // The gain is too small to risk a cap, under which ptxas takes more registers.
    let is_free =
        || Budget::of(function, job).spend_briefly(WORDS).is_some_and(|cap| cap.is_empty());
    if pays(&|pointer| analysis.level(pointer) == Level::Divergent) && is_free() {
        editor.step(
            "Indexed",
            None,
            "kept the loops' indices, where LLVM would step a pointer for each array",
        );
        editor.edit(Edit::SkipStrengthReduction);
    }
}

/// In a loop's own blocks. None if it indexes the stack: ptxas might then keep that in registers, however many it takes.
fn cost_of_pointers(survey: &Survey, body: &Body, varies: &dyn Fn(Value) -> bool) -> Option<f64> {
    let (function, loops) = (survey.function, &survey.flow.loops);
    let own: Vec<_> = body
        .blocks
        .iter()
        .copied()
        .filter(|&block| loops.around(block).next() == Some(body.id))
        .collect();
    let (mut pointers, mut cost) = (BTreeSet::new(), 0.0);
    for access in survey.instructions(&own).flat_map(|at| function.effect(at).accesses()) {
        let place = Place::within(function, access.pointer, |link| survey.is_in(body.id, link));
        let moves = place.terms.iter().any(|&(index, _)| survey.is_in(body.id, index));
        // Addresses that differ by a constant share a pointer.
        let mut address = Polynomial::of(function, None, access.pointer, true);
        address.take_constant();
        if moves && pointers.insert(address) {
            cost += match survey.spaces()[access.pointer] {
                Space::Local => return None,
                _ if is_multiplied(survey, body, access.pointer) => MULTIPLIED,
                Space::Global | Space::Generic if varies(access.pointer) => GLOBAL,
                // A pointer that the lanes agree on has registers of its own.
                Space::Global | Space::Generic => 0.0,
                _ => NARROW,
            };
        }
    }
    Some(cost * function.runs(&survey.flow, body.header()))
}

fn is_multiplied(survey: &Survey, body: &Body, pointer: Value) -> bool {
    let (function, mut traced) = (survey.function, vec![pointer]);
    for index in 0..MAX_TRACED {
        let Some(data) = traced.get(index).map(|&value| &function[value]) else { break };
        match data.op {
            Op::Binary(Binary::Multiply, _)
                if data.ty == Type::LONG && function.integer(data.operands[1]).is_none() =>
            {
                return true;
            }
            Op::Binary(..) | Op::Derive(_) => {
                traced.extend(data.operands.iter().filter(|&&it| survey.is_in(body.id, it)))
            }
            _ => {}
        }
    }
    false
}
