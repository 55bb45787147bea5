//! Stops ptxas from unrolling a loop into registers that buy nothing.
//!
//! ptxas unrolls small counted loops and issues all the copies' loads first. That hides latency in
//! a loop with few loads. A loop that already keeps the memory system or the issue slots busy, at
//! the occupancy that it has when rolled, only loses warps by it.

use crate::graph::{Block, Flow};
use crate::machine::{Class, Edit, Editor, Function, Pressure, Space, forecast};
use crate::stage::Job;

/// How many copies ptxas usually makes, and a guess at the largest body that it copies.
const COPIES: u32 = 4;
const MAX_BODY: u32 = 160;
/// What one multiprocessor can sustain: a warp's instructions, and bytes from DRAM (an H100's
/// 3.35 TB/s over 132 multiprocessors at 1.7 GHz), per cycle.
const ISSUES_PER_CYCLE: f64 = 4.0;
const BYTES_PER_CYCLE: f64 = 15.0;
const LANES: u32 = 32;

/// One iteration of a loop of one block.
struct Iteration {
    instructions: u32,
    /// The weight of what it loads from global memory, and the bytes, for one thread.
    loaded_weight: u32,
    loaded_bytes: u32,
    peak: u32,
}

impl Iteration {
    fn of(function: &Function, pressure: &Pressure, block: Block) -> Iteration {
        let insts = || function.blocks[block].iter().copied();
        let is_load = |class| matches!(class, Class::Load(Space::Global | Space::Generic));
        let loaded = || {
            insts()
                .filter(|&inst| is_load(function[inst].operation.class))
                .flat_map(|inst| &function[inst].defs)
        };
        Iteration {
            instructions: insts().map(|inst| function.size(inst)).sum(),
            loaded_weight: loaded().map(|&reg| function.weights[reg]).sum(),
            loaded_bytes: loaded().map(|&reg| function.bits[reg] / 8).sum(),
            peak: insts().map(|inst| pressure.after[inst]).max().unwrap_or(0),
        }
    }

    /// The cycles that a multiprocessor spends per warp and iteration, with this many copies
    /// sharing one wait for memory.
    fn cycles(&self, dram_latency: u32, copies: u32, warps: u32) -> f64 {
        let wait = f64::from(dram_latency) / f64::from(copies);
        let issues = f64::from(self.instructions);
        let transfer = f64::from(self.loaded_bytes * LANES) / BYTES_PER_CYCLE;
        ((wait + issues) / f64::from(warps.max(1))).max(issues / ISSUES_PER_CYCLE).max(transfer)
    }
}

pub fn limit_unrolling(editor: &mut Editor, job: &mut Job) {
    let function = editor.function();
    // Told how many blocks must fit, ptxas takes all the registers that leave room for those.
    // Otherwise it weighs unrolling against occupancy itself.
    let (Some(_), Some(dram_latency)) = (
        function.bounds.min_blocks,
        Some(function.gpu.latencies.dram).filter(|_| function.gpu.is_known),
    ) else {
        return;
    };
    let (flow, pressure) = (Flow::compute(&function.cfg), Pressure::compute(function));
    let occupancy = function.occupancy();
    let warps = |peak| occupancy.warps(forecast::registers(peak).min(occupancy.register_cap()));
    let rolled = warps(pressure.peak);
    let mut edits = vec![];
    for id in flow.loops.ids() {
        let latch = flow.loops[id].header;
        if flow.loops[id].latches != [latch] || function.has_fixed_unrolling[latch] {
            continue;
        }
        let iteration = Iteration::of(function, &pressure, latch);
        let unrolled = warps(iteration.peak + (COPIES - 1) * iteration.loaded_weight);
        let is_no_slower = iteration.cycles(dram_latency, 1, rolled)
            <= iteration.cycles(dram_latency, COPIES, unrolled);
        if iteration.instructions <= MAX_BODY
            && unrolled < rolled
            && is_no_slower
            && job.take_step(|| format!("keep the loop {latch} rolled"))
        {
            job.remark(
                "KeptRolled",
                format!(
                    "kept a loop rolled: unrolled, it would leave {unrolled} warps of {rolled}"
                ),
            );
            edits.push(Edit::KeepRolled { latch });
        }
    }
    edits.into_iter().for_each(|edit| editor.edit(edit));
}
