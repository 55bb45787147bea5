//! Passes on to LLVM and to ptxas the requests that help some kernels and harm others.

use super::ir_job::Job;
use super::registers::calls_out;
use crate::gpu::Space;
use crate::graph::Flow;
use crate::ir::{Edit, Editor, Function, Op, Recipe, Type};

/// For `--tune`.
pub const CANDIDATES: [&str; 3] = ["skip-lsr=on", "keep-rolled=on", "spill-to-shared=on"];

pub fn run(editor: &mut Editor, job: &mut Job) {
    let (function, options) = (editor.function, job.options);
    let flow = Flow::compute(&function.cfg);
    if options.skip_lsr && flow.loops.ids().next().is_some() {
        editor.step("SkippedLsr", None, "kept strength reduction away");
        editor.edit(Edit::SkipStrengthReduction);
    }
    if options.keep_rolled {
        keep_rolled(editor, &flow);
    }
    if options.spill_to_shared && may_spill_to_shared(function) {
        editor.step("SpillsToShared", None, "let ptxas spill into shared memory");
        editor.before(function.start()).make(Recipe::Asm {
            text: ".pragma \"enable_smem_spilling\";".into(),
            constraints: "~{memory}".into(),
            operands: vec![],
            ty: Type::Void,
        });
    }
}

fn keep_rolled(editor: &mut Editor, flow: &Flow) {
    let function = editor.function;
    for id in flow.loops.ids() {
        let latches = flow.loops[id].latches.iter().map(|&latch| function.terminator(latch));
        editor.step("KeptRolled", latches.clone().next(), "kept a loop rolled");
        editor.edits(latches.map(Edit::KeepRolled).collect());
    }
}

/// ptxas refuses it beside dynamic shared memory, which a callee might name.
fn may_spill_to_shared(function: &Function) -> bool {
    let is_dynamic = |op: &Op| matches!(op, Op::Address(at) if at.space == Space::Shared && function.variables[at.variable].bytes == 0);
    function.is_kernel
        && !calls_out(function)
        && !function.values.iter().any(|data| is_dynamic(&data.op))
}
