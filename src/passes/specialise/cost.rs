//! The work of one thread of a copy, in about as many machine instructions.
//!
//! It only has to tell which facts matter. Both sides of a branch count, and no wait does.

use super::version::Copy;
use crate::graph::Flow;
use crate::ir::{Binary, Edit, Effect, Function, Mechanism, Op, Type, Value};
use crate::passes::ir_job::Job;

/// A division by a variable, and by a constant that is no power of two; of 32 bits, and of 64.
const DIVISION: [[f64; 2]; 2] = [[20.0, 60.0], [4.0, 12.0]];
/// An access also takes a turn of the load unit.
const ACCESS: f64 = 4.0;
const BRANCH: f64 = 2.0;
/// For what is done once for a warp, beside its other work, or becomes part of its user.
const SLIGHT: f64 = 0.25;

/// It uses the copy up.
pub fn of(mut copy: Copy, job: &mut Job) -> f64 {
    copy.edit(job, &[Edit::Run(Mechanism::PreviewAddresses)]);
    job.drop_trial(copy.trial);
    let function = &copy.function;
    let flow = Flow::compute(&function.cfg);
    let mut is_uniform = function.map(true);
    let mut work = 0.0;
    for block in flow.dfs.reverse_postorder() {
        let runs = function.runs(&flow, block);
        for at in function.instructions(block) {
            let data = &function[at];
            is_uniform[at] = match data.op {
                Op::Phi(_) | Op::Call(_) | Op::Compute(_) => false,
                Op::Load(_) => is_field(function, at),
                _ => data.operands.iter().all(|&operand| is_uniform[operand]),
            };
            work += runs * weight(function, at, is_uniform[at]);
        }
    }
    work
}

fn is_field(function: &Function, load: Value) -> bool {
    let place = crate::ir::Place::of(function, function[load].operands[0]);
    place.terms.is_empty() && function.layouts.get(place.base.index()).is_some_and(Option::is_some)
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
