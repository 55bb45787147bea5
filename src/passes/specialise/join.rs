//! Puts each version into its kernel, behind its guard.
//!
//! They then share the kernel's registers. Its choice of whether LLVM steps pointers holds for all, so that the general code stays as it was.

use super::quantities::read;
use crate::gpu::Gpu;
use crate::graph::Cfg;
use crate::ir::{Binary, Builder, Edit, Editor, Function, Mechanism, Op, Relation, Value};
use crate::options::guards::{Claim, Fact, Guard, Quantity};
use crate::passes::arithmetic::powers::is_power;
use crate::passes::code::Data;
use crate::passes::ir_job::{Job, Member};
use crate::passes::registers::{Budget, forecast};

struct Waiting<'a> {
    kernel: String,
    function: &'a Function,
    guard: Guard,
    registers: u32,
}

pub fn run(members: &mut [Member], _: &dyn Data) {
    let mut waiting = vec![];
    for Member { editor, job, .. } in members.iter_mut() {
        let (Some(kernel), Some(guard)) = (job.attribute(Edit::KERNEL), job.attribute(Edit::GUARD))
        else {
            continue;
        };
        let guard = guard.parse().expect("Heddle has written it");
        waiting.push(Waiting {
            kernel,
            function: editor.function,
            guard,
            registers: registers(editor.function, job),
        });
        editor.step("Joined", None, "moved the version into its kernel");
        editor.edit(Edit::Discard);
    }
    for Member { editor, job, .. } in members.iter_mut() {
        let function = editor.function;
        let own: Vec<&Waiting> = waiting.iter().filter(|it| it.kernel == function.name).collect();
        if own.is_empty() {
            continue;
        }
        let budget = Budget::of(function, job);
        let needed = own.iter().map(|it| it.registers).fold(0, u32::max);
        let Some(cap) = budget.share(needed, Gpu::numbered(job.target.sm)) else {
            let message = format!("the kernel loses its versions, since {}", budget.shortage());
            job.missed("Registers", None, message);
            continue;
        };
        editor.step("Joined", None, format!("put versions behind their guards: {}", own.len()));
        editor.edits(cap);
        join(editor, &own);
    }
}

/// What a pass has offered a version, or else its forecast once the back end has merged its loads.
fn registers(version: &Function, job: &mut Job) -> u32 {
    let merged = job
        .start_trial()
        .map(|trial| job.continue_trial(trial, &[Edit::Run(Mechanism::PreviewAddresses)]));
    let own = forecast(version).max(merged.as_ref().map_or(0, forecast));
    own.max(version.bounds.max_registers.unwrap_or(0))
}

fn join(editor: &mut Editor, versions: &[&Waiting]) {
    let function = editor.function;
    let mut entry = function.instructions(Cfg::ENTRY);
    let start = entry.find(|&at| !matches!(function[at].op, Op::Alloca(_))).expect("it has an end");
    for Waiting { function: version, guard, .. } in versions {
        let code = &mut editor.before(start);
        let mut tests: Vec<Value> =
            guard.0.iter().filter_map(|&fact| test(code, function, fact)).collect();
        tests.extend(guard.pairs_apart().map(|pair| are_apart(code, function, pair)));
        let condition = tests.into_iter().reduce(|a, b| code.binary(Binary::And, a, b));
        let condition = condition.expect("a guard has a fact");
        editor.edit(Edit::JoinVersion { name: version.name.clone(), start, condition });
    }
}

/// None for a fact about arrays.
fn test(code: &mut Builder, function: &Function, Fact { quantity, claim }: Fact) -> Option<Value> {
    let (number, signed) = (read(code, function, quantity), true);
    Some(match claim {
        Claim::Equals(value) => code.compare_with(Relation::Equal, number, value),
        Claim::AtMost(most) => code.compare_with(Relation::LessOrEqual { signed }, number, most),
        Claim::AtLeast(least) => {
            code.compare_with(Relation::GreaterOrEqual { signed }, number, least)
        }
        Claim::MultipleOf(factor) => {
            let stray = code.binary_with(Binary::And, number, i64::from(factor) - 1);
            code.compare_with(Relation::Equal, stray, 0)
        }
        Claim::PowerOfTwo => is_power(code, number),
        Claim::Read(_) | Claim::Written(_) => return None,
    })
}

/// They overlap if the first's last byte is less than both their sizes, less one, past the second's start.
fn are_apart(code: &mut Builder, function: &Function, pair: [(Quantity, u64); 2]) -> Value {
    let [(a, a_bytes), (b, b_bytes)] =
        pair.map(|(it, bytes)| (read(code, function, it), bytes as i64));
    let last = code.binary_with(Binary::Add, a, a_bytes - 1);
    let distance = code.binary(Binary::Sub, last, b);
    code.compare_with(Relation::GreaterOrEqual { signed: false }, distance, a_bytes + b_bytes - 1)
}
