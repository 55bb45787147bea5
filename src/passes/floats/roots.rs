//! Writes out as one `rsqrt.approx` what instruction selection would make that of: 1 over an approximate root of the same block.
//!
//! Later, a pass might part the two or bring them together. Every other root is fenced from its readers.

use super::fences::Fenced;
use crate::effects::Format;
use crate::ir::{Computation, Editor, Function, Op, Type, Value};
use crate::passes::ir_job::Job;

/// Returns the divisions that it has replaced.
pub fn join_reciprocals(editor: &mut Editor, job: &Job, fenced: &Fenced) -> Vec<Value> {
    let (function, mut replaced) = (editor.function, vec![]);
    for (division, data) in function.values.iter_enumerated() {
        if data.op == Op::Compute(Computation::FloatDivide)
            && data.ty == Type::Float(Format::Single)
            && let [one, root] = data.operands[..]
            && job.float(one) == Some(1.0)
            && function[root].block == data.block
            && let Some(flushes) = approximate_root(function, job, root)
        {
            let name =
                if flushes { "llvm.nvvm.rsqrt.approx.ftz.f" } else { "llvm.nvvm.rsqrt.approx.f" };
            let new = editor.before(division).call_plain(name, &[fenced.operand(root, 0)]);
            editor.replace(division, new);
            replaced.push(division);
        }
    }
    replaced
}

/// Of such a root, whether it flushes subnormals.
fn approximate_root(function: &Function, job: &Job, root: Value) -> Option<bool> {
    match function.intrinsic(root)? {
        "llvm.nvvm.sqrt.approx.f" => Some(false),
        "llvm.nvvm.sqrt.approx.ftz.f" => Some(true),
        "llvm.sqrt.f32" | "llvm.nvvm.sqrt.f" => {
            let is_approximate =
                job.target.approximates_roots.unwrap_or(function[root].math.may_approximate);
            is_approximate.then_some(function.flushes_to_zero)
        }
        _ => None,
    }
}
