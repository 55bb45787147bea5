//! The passes that look across calls: the printers, `heddle-check` and `heddle-annotate`.

use index_vec::IndexVec;
use llvm_sys::prelude::LLVMValueRef;

use super::Snapshot;
use crate::explain::Explainer;
use crate::explain::check::{self, Policy};
use crate::gpu::Level;
use crate::ir::divergence::{Analysis, Assumptions};
use crate::ir::{Function, Names, Op, Type, Value};
use crate::llvm::bridge;
use crate::llvm::handle::FunctionHandle;
use crate::llvm::remarks::Remarks;
use crate::passes::Session;

type Handles = IndexVec<Value, LLVMValueRef>;

/// For each function: LLVM's values, the function as plain data, and its names.
pub fn snapshots(functions: &[FunctionHandle]) -> (Vec<Handles>, Vec<Function>, Vec<Names>) {
    let parts = functions.iter().copied().map(Snapshot::take).map(|snapshot| {
        let names = snapshot.names();
        (snapshot.values, snapshot.function, names)
    });
    parts.collect()
}

pub fn describe(session: &Session, analysis: &str, handles: &[FunctionHandle]) -> String {
    let write = match analysis {
        "heddle-loops" => Explainer::write_loops,
        "heddle-domtree" => Explainer::write_dominators,
        _ if handles.iter().all(|handle| handle.is_for_nvptx()) => Explainer::write_divergence,
        _ => return String::new(),
    };
    let (_, functions, names) = snapshots(handles);
    let analyses = Analysis::together(&functions, Assumptions::from(&session.options));
    let explainers: Vec<Explainer> = analyses
        .iter()
        .zip(&names)
        .map(|(analysis, names)| Explainer { analysis, names })
        .collect();
    let mut text = String::new();
    explainers.iter().try_for_each(|explainer| write(explainer, &mut text)).expect("strings grow");
    text
}

/// Findings are analysis remarks. Only the kinds that the user denies become errors of the host's.
pub fn check(session: &Session, handles: &[FunctionHandle]) -> bool {
    let options = &session.options;
    let remarks: Vec<Remarks> =
        handles.iter().map(|handle| Remarks::new(handle.for_shim(), "heddle-check")).collect();
    if options.check_deny.is_empty() && !remarks.iter().any(|remarks| remarks.are_wanted) {
        return false;
    }
    let (values, functions, names) = snapshots(handles);
    let policy = Policy::from(options);
    for (index, (_, findings)) in
        check::check(&functions, options.block_dim, &policy).iter().enumerate()
    {
        for finding in findings {
            let message = format!(
                "{} in '{}'; {} [{}]",
                finding.message, names[index].demangled, finding.remedy, finding.kind
            );
            if options.check_deny.contains(&finding.kind) {
                let place = names[index].locations[finding.at].as_ref().map(|at| format!("{at}: "));
                bridge::diagnose(
                    handles[index].for_shim(),
                    &(place.unwrap_or_default() + &message),
                    true,
                );
            } else {
                remarks[index].noted(
                    &finding.kind.to_string(),
                    Some(values[index][finding.at]),
                    &format!("{}: {message}", finding.severity),
                );
            }
        }
    }
    false
}

pub fn annotate(session: &Session, handles: &[FunctionHandle]) -> bool {
    let (values, functions, _) = snapshots(handles);
    for (analysis, values) in
        Analysis::together(&functions, Assumptions::from(&session.options)).iter().zip(values)
    {
        for (value, data) in analysis.function.values.iter_enumerated() {
            let is_branch = matches!(data.op, Op::Branch { .. }) && !data.operands.is_empty();
            if data.block.is_some() && (data.ty != Type::Void || is_branch) {
                let level = analysis.level(value);
                // SAFETY: this is an instruction of a function that the pass may change.
                unsafe {
                    bridge::annotate(
                        values[value].cast(),
                        &level.to_string(),
                        level < Level::Divergent,
                    )
                };
            }
        }
    }
    true
}
