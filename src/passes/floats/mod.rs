//! Settles every floating-point result, before any other pass runs.
//!
//! LLVM and ptxas fuse, reorder and fold floating point by what they happen to see together, so any
//! change to the code around an operation could change its bits. This pass takes those decisions
//! once. It writes out the FMAs that llc and ptxas would have made ([`fusion`], [`asm`]) and the reciprocal [`roots`], takes away
//! the permission to make others, and hides from constant folding whatever enters the arithmetic
//! ([`fences`]). So no other pass needs to know of any of this.

pub mod approximations;
mod asm;
pub mod fences;
mod fusion;
mod lanes;
mod operation;
mod preparation;
mod roots;
pub mod spelling;

use super::ir_job::Job;
use crate::ir::{Edit, Editor, Function, Type};

pub fn settle(editor: &mut Editor, job: &mut Job) {
    let function = editor.function;
    let has_floats = function.values.iter().any(|data| matches!(data.ty.scalar(), Type::Float(_)));
    if !has_floats && !function.values.indices().any(|value| asm::may_fuse(function, value)) {
        return;
    }
    if job.target.forces_fusion {
        return job.refuse("under -nvptx-fma-level the results would depend on optimisation; use -fp-contract=fast");
    }
    let Some((trial, prepared)) = preparation::run(function, job) else {
        return write_out(editor, job);
    };
    let mut copy = Editor::new(&prepared);
    write_out(&mut copy, job);
    job.continue_trial(trial, &copy.into_edits());
    editor.step("Settled", None, "settled which products are fused");
    editor.edit(Edit::Adopt(trial));
}

fn write_out(editor: &mut Editor, job: &Job) {
    let function = editor.function;
    let plan = fusion::Plan::new(function, fuses_all(function, job), job.target.sm);
    editor.step("Settled", None, "settled which products are fused");
    let fenced = fences::insert(editor);
    plan.apply(editor, &fenced);
    let joined = roots::join_reciprocals(editor, job, &fenced);
    spelling::name_approximations(editor, &fenced, &joined);
    asm::round_all(editor);
    editor.edit(Edit::FixArithmetic);
}

/// What an earlier run left apart stays apart.
fn fuses_all(function: &Function, job: &Job) -> bool {
    job.target.fuses_all && !function.has_fixed_arithmetic
}
