//! The work of one thread of a copy, in about as many machine instructions.
//!
//! It only has to tell which facts matter. Both sides of a branch count, and of the waits only those behind stores.

use super::version::Copy;
use crate::gpu::Space;
use crate::graph::Block;
use crate::ir::{Binary, Edit, Effect, Function, Mechanism, Op, Type, Value};
use crate::passes::ir_job::Job;
use crate::passes::loops::survey::{Survey, Touch};
use crate::passes::registers::forecast;

/// A division by a variable, and by a constant that is no power of two; of 32 bits, and of 64.
const DIVISION: [[f64; 2]; 2] = [[20.0, 60.0], [4.0, 12.0]];
/// An access also takes a turn of the load unit.
const ACCESS: f64 = 4.0;
const BRANCH: f64 = 2.0;
/// For what is done once for a warp, beside its other work, or becomes part of its user.
const SLIGHT: f64 = 0.25;
/// A load that may not be issued before a store has been.
const WAIT: f64 = 12.0;
/// The share by which the work grows for each register that is spilled. A guess.
const SPILL: f64 = 0.05;

/// It uses the copy up. It may have so many registers.
pub fn of(mut copy: Copy, job: &mut Job, registers: u32) -> f64 {
    copy.edit(job, &[Edit::Run(Mechanism::PreviewAddresses)]);
    job.drop_trial(copy.trial);
    let spilled = forecast(&copy.function).saturating_sub(registers);
    let (function, survey) = (&copy.function, Survey::new(&copy.function));
    let (mut is_uniform, mut work) = (function.map(true), 0.0);
    for block in survey.flow.dfs.reverse_postorder() {
        let mut own = WAIT * waits(&survey, block) as f64;
        for at in function.instructions(block) {
            let data = &function[at];
            is_uniform[at] = match data.op {
                Op::Phi(_) | Op::Call(_) | Op::Compute(_) => false,
                Op::Load(_) => survey.is_parameter(at),
                _ => data.operands.iter().all(|&operand| is_uniform[operand]),
            };
            own += weight(function, at, is_uniform[at]);
        }
        work += function.runs(&survey.flow, block) * own;
    }
    work * (1.0 + SPILL * f64::from(spilled))
}

/// How often a load of a block has to stay behind the store before it.
fn waits(survey: &Survey, block: Block) -> usize {
    let touches = || survey.function.instructions(block).filter_map(|at| survey.touch(at));
    let is_store = |touch: &Touch| touch.is_store && touch.space.overlaps(Space::Global);
    let is_in_loop = survey.flow.loops.depth(block) > 0;
    let of_last_trip = if is_in_loop { touches().filter(is_store).last() } else { None };
    let (mut store, mut waits) = (of_last_trip, 0);
    for touch in touches() {
        if is_store(&touch) {
            store = Some(touch);
        } else if touch.is_slow_load() {
            waits += store.take_if(|store| survey.may_conflict(store, &touch)).iter().count();
        }
    }
    waits
}

fn weight(function: &Function, at: Value, is_uniform: bool) -> f64 {
    let data = &function[at];
    let constant = || data.operands.get(1).and_then(|&it| function.integer(it));
    let is_wide = data.ty == Type::LONG;
    match data.op {
        Op::Binary(Binary::Divide { .. } | Binary::Remainder { .. }, _) => match constant() {
            Some(divisor) if divisor.count_ones() == 1 => 2.0,
            divisor => DIVISION[usize::from(divisor.is_some())][usize::from(is_wide)],
        },
        Op::Branch { .. } if data.operands.is_empty() => 0.0,
        Op::Branch { .. } => BRANCH,
        Op::Phi(_) | Op::Freeze | Op::Truncate | Op::Alloca(_) | Op::Assemble => 0.0,
        Op::PointerToInteger | Op::IntegerToPointer => 0.0,
        Op::Derive(_) if data.operands[1..].iter().all(|&it| function.integer(it).is_some()) => 0.0,
        Op::Extend { .. } => SLIGHT,
        _ if is_uniform && !data.has_side_effects => SLIGHT,
        Op::Binary(Binary::Multiply, _) if is_wide && constant().is_none() => 3.0,
        Op::Binary(..) if is_wide => 2.0,
        _ if function.calls(at, "llvm.arithmetic.fence") => 0.0,
        _ => match function.effect(at) {
            Effect::Access(_) | Effect::Bytes { .. } => ACCESS,
            Effect::Hint | Effect::Lifetime => 0.0,
            _ => 1.0,
        },
    }
}
