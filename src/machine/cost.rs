//! The static cost: machine code as [`Work`], for the passes, which have no ptxas and no launch.

use super::{Function, Inst, Timing, forecast};
use crate::gpu::{Class, Space, Unit, WARP, Work, static_runs};
use crate::graph::{Block, Flow};

/// How often a block is taken to run. An irreducible cycle counts as a loop.
pub fn runs(flow: &Flow, block: Block) -> f64 {
    static_runs(flow.loops.depth(block) + u32::from(flow.acyclic.cycle_of(block).is_some()))
}

/// Of running each once, without the latency, which depends on their order.
pub fn work(function: &Function, insts: impl Iterator<Item = Inst>) -> Work {
    let mut work = Work::default();
    for inst in insts {
        work.issues += f64::from(function.size(inst));
        if let Some((unit, cycles)) =
            Timing::of(function[inst].operation.class, &function.gpu).reservation
        {
            work.units[unit as usize] += f64::from(cycles);
        }
    }
    work
}

/// What a warp loads from global memory, if no two lanes share any of it.
pub fn loaded_bytes(function: &Function, inst: Inst) -> u32 {
    match function[inst].operation.class {
        Class::Load(Space::Global | Space::Generic) => {
            function[inst].defs.iter().map(|&reg| WARP * function.bits[reg] / 8).sum()
        }
        _ => 0,
    }
}

/// A multiprocessor's cycles for each warp that does some work at some pressure: the mean over the
/// registers that ptxas may turn out to need. Each one past the cap is stored and loaded once.
pub fn cycles(function: &Function, work: &Work, peak: u32) -> f64 {
    let (gpu, occupancy) = (&function.gpu, function.occupancy());
    let mut spill = Work { latency: gpu.latencies.l1_hit.into(), issues: 2.0, ..Work::default() };
    spill.units[Unit::Memory as usize] = 2.0 * f64::from(gpu.cycles_on(Unit::Memory));
    let cap = f64::from(occupancy.register_cap());
    forecast::mean(peak, |registers| {
        let mut work = *work;
        work.add(&spill, (registers - cap).max(0.0));
        work.cycles_per_warp(gpu, occupancy.warps(registers.min(cap).ceil() as u32))
    })
}
