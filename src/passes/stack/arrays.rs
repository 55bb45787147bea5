//! Keeps a stack array in registers, by unrolling the counted loops that index it.
//!
//! The loops are unrolled on a copy, in rounds, since an inner loop may be counted only once the
//! outer one is gone. SROA follows, and the copy is kept only if the stack has shrunk.
//!
//! A kernel's registers limit its block, and a launch that worked must go on working. So a kernel
//! that declares no bound is held to the registers that the largest block allows.

use std::collections::BTreeSet;

use super::fusion;
use super::indices::{Array, Obstacle, Survey};
use crate::gpu::{Gpu, LaunchBounds, Occupancy, WARP};
use crate::graph::{Block, Loop};
use crate::ir::{Edit, Editor, Function, Mechanism, Op, Slot, Value, peak_words};
use crate::options::limits;
use crate::passes::ir_stage::Job;

const MAX_ROUNDS: usize = 4;
/// The registers that ptxas uses besides the live values, as in `machine::forecast`.
const OVERHEAD: u32 = 6;
/// ptxas seldom needs fewer registers than the forecast divided by this, by the same file.
const FORECAST_ERROR: f64 = 1.36;

pub fn run(editor: &mut Editor, job: &mut Job) {
    let function = editor.function;
    let before = stack_bytes(function);
    if before == 0 {
        return;
    }
    let mut survey = Survey::new(function);
    let arrays = survey.arrays();
    for array in &arrays {
        if let Err(obstacle) = array.loops {
            explain(job, array, obstacle);
        }
    }
    if !arrays.iter().any(Array::needs_unrolling) {
        return;
    }
    let budget = Budget::of(function, job);
    let wanted = choose(&arrays, &budget, job);
    let Some(first) = wanted.first() else { return };
    let words = wanted.iter().map(|array| array.bytes.div_ceil(4)).sum::<u64>();
    let room = limits::UNROLLED_INSTRUCTIONS.min(words * limits::UNROLLED_FOR_EACH_WORD);
    let most = function.instruction_count() as u64 + room;
    let ranks: Vec<usize> = wanted
        .iter()
        .filter_map(|array| arrays.iter().position(|other| other.slot == array.slot))
        .collect();

    let Some(mut edits) = round(function, &survey, &wanted, most) else {
        let message = format!(
            "an array of {} bytes stays on the stack, since its loops are not counted or would add over {room} instructions; give them constant bounds, and less to do",
            first.bytes
        );
        return job.missed("TooLong", Some(first.slot), message);
    };
    let Some(trial) = job.start_trial() else { return };
    for _ in 0..MAX_ROUNDS {
        let copy = job.continue_trial(trial, &edits);
        let mut survey = Survey::new(&copy);
        let now = survey.arrays();
        // The slots keep their order, and are known by it unless one has gone.
        let wanted: Vec<&Array> =
            ranks.iter().filter(|_| now.len() == arrays.len()).map(|&rank| &now[rank]).collect();
        let Some(next) = round(&copy, &survey, &wanted, most) else { break };
        edits = next;
    }
    let result =
        job.continue_trial(trial, &[Edit::Run(Mechanism::Sroa), Edit::Run(Mechanism::Simplify)]);
    let saved = before.saturating_sub(stack_bytes(&result));
    if saved == 0 {
        return job.missed(
            "NoGain",
            Some(first.slot),
            "unrolling left an index of this stack array variable; index it by loop counters alone",
        );
    }
    let needed = forecast(&result).unwrap_or(u32::MAX);
    log::debug!("{}: about {needed} registers of {}", function.name, budget.registers);
    if f64::from(needed) > FORECAST_ERROR * f64::from(budget.registers) {
        return budget.explain(job, first);
    }

    if budget.is_ours && needed > budget.registers / 2 {
        job.continue_trial(trial, &[Edit::CapRegisters(budget.registers)]);
    }
    let added = result.instruction_count().saturating_sub(function.instruction_count());
    editor.step(
        "InRegisters",
        Some(first.slot),
        format!("kept {saved} bytes of the stack in registers, for {added} more instructions"),
    );
    editor.edit(Edit::Adopt(trial));
}

fn stack_bytes(function: &Function) -> u64 {
    let bytes = |op: &Op| if let Op::Alloca(Slot { bytes, .. }) = op { *bytes } else { None };
    function.values.iter().filter_map(|data| bytes(&data.op)).sum()
}

fn explain(job: &Job, array: &Array, obstacle: Obstacle) {
    let (at, cause): (Value, _) = match obstacle {
        Obstacle::Address(user) => {
            (user, "this needs its address; inline the call, or pass the elements")
        }
        Obstacle::Index(source) => (
            source,
            "an index depends on this; index it by counters with constant bounds, or move it to shared memory",
        ),
        Obstacle::TooLarge => (array.slot, "the function is too large to trace its indices"),
    };
    job.missed(
        "OnStack",
        Some(at),
        format!("an array of {} bytes stays on the stack, since {cause}", array.bytes),
    );
}

/// The registers that a function may come to use.
struct Budget {
    registers: u32,
    /// It is a kernel that declares no limit, so this one has to be set.
    is_ours: bool,
}

impl Budget {
    fn of(function: &Function, job: &Job) -> Budget {
        let cap = |bounds| {
            Occupancy { gpu: Gpu::numbered(job.target.sm), bounds, hint: None }.register_cap()
        };
        if function.bounds.threads.is_some() || function.bounds.max_registers.is_some() {
            return Budget { registers: cap(function.bounds), is_ours: false };
        }
        let for_block =
            |threads| cap(LaunchBounds { threads: Some(threads), ..LaunchBounds::default() });
        let promised = for_block(job.options.max_block_threads);
        if !function.is_kernel {
            // Nothing can hold a callee to a limit, so it stays well clear of any.
            return Budget { registers: promised / 2, is_ours: false };
        }
        // A kernel that surely has more already can only be launched with smaller blocks.
        let at_least = (f64::from(forecast(function).unwrap_or(0)) / FORECAST_ERROR) as u32;
        let mut steps =
            (1..=job.options.max_block_threads / WARP).rev().map(|warps| for_block(warps * WARP));
        Budget {
            registers: steps.find(|&step| step >= at_least).unwrap_or(promised),
            is_ours: true,
        }
    }

    fn explain(&self, job: &Job, array: &Array) {
        let remedy = if self.is_ours {
            "__launch_bounds__ would allow more"
        } else {
            "make it smaller, or the launch bounds looser"
        };
        let message = format!(
            "an array of {} bytes stays on the stack, since it would not fit in {} registers; {remedy}",
            array.bytes, self.registers
        );
        job.missed("Registers", Some(array.slot), message);
    }
}

fn forecast(function: &Function) -> Option<u32> {
    peak_words(function).map(|peak| peak + OVERHEAD)
}

/// The arrays that unrolling would help, as many as the registers could hold.
fn choose<'a>(arrays: &'a [Array], budget: &Budget, job: &Job) -> Vec<&'a Array> {
    let mut helped: Vec<&Array> = arrays.iter().filter(|array| array.needs_unrolling()).collect();
    helped.sort_by_key(|array| array.bytes);
    let (mut chosen, mut words) = (vec![], 0);
    for array in helped {
        words += array.bytes.div_ceil(4);
        if words <= budget.registers.into() {
            chosen.push(array)
        } else {
            budget.explain(job, array)
        }
    }
    chosen
}

/// The edits that unroll the arrays' loops that are counted by now. None if there are none, or if
/// the function would come to have more than `most` instructions.
fn round(function: &Function, survey: &Survey, arrays: &[&Array], most: u64) -> Option<Vec<Edit>> {
    let (cfg, flow) = (&function.cfg, &survey.flow);
    let wanted: BTreeSet<Loop> =
        arrays.iter().filter_map(|array| array.loops.as_ref().ok()).flatten().copied().collect();
    let mut counts = flow.loops.map(None);
    for id in wanted {
        counts[id] = survey.count(id);
    }
    let (mut size, mut is_merged) = (0_u64, cfg.map(false));
    for block in cfg.blocks() {
        let copies =
            flow.loops.around(block).filter_map(|id| counts[id]).reduce(u64::saturating_mul);
        size = size.saturating_add(
            copies.unwrap_or(1).saturating_mul(function.blocks[block].len() as u64),
        );
        if copies.is_some() {
            for &other in cfg.predecessors(block).iter().chain(cfg.successors(block)) {
                is_merged[other] = true;
            }
        }
    }
    let unrolled = counts
        .iter_enumerated()
        .filter_map(|(id, count)| Some((flow.loops[id].header, (*count)? as u32)));
    let unrolled: Vec<(Block, u32)> = unrolled.collect();
    if unrolled.is_empty() || size > most {
        return None;
    }
    let mut editor = Editor::new(function);
    editor.step("Unrolled", None, "");
    fusion::pin(&mut editor, &is_merged);
    editor.edit(Edit::Unroll(unrolled));
    editor.edit(Edit::Run(Mechanism::Simplify));
    Some(editor.into_edits())
}
