//! Instruction scheduling within regions: occupancy first, then latency within that occupancy.
//!
//! ptxas schedules our PTX again, so an order matters only where it changes what ptxas can do:
//! where it lowers the function's peak by a step, or lifts a load over a store that only the IR
//! knows to be disjoint. Everywhere else the original order stays.

mod dag;
mod list;
mod region;

use dag::{Dependence, Node};
use region::{Direction, Region, Span};

use crate::machine::{AliasOracle, Edit, Editor, Effect, Function, Occupancy, Pressure, Space};
use crate::options::Scheduler;
use crate::session::{RegionStats, Session};
use crate::stage::knob;

pub fn run(editor: &mut Editor, aliases: &dyn AliasOracle, session: &Session) -> usize {
    let function = editor.function();
    let pressure = Pressure::compute(function);
    let options = &session.options;
    let spans = region::spans(function);
    let regions: Vec<Region> =
        spans.iter().map(|span| Region::build(function, &pressure, span, aliases)).collect();
    let occupancy = Occupancy { gpu: function.gpu, bounds: function.bounds };
    let overhead = knob("OVER", 6.0) as u32;
    let lean: Vec<Vec<Node>> = regions
        .iter()
        .map(|region| {
            let orders = [
                region.original_order(),
                list::for_pressure(region, Direction::Up),
                list::for_pressure(region, Direction::Down),
            ];
            orders.into_iter().min_by_key(|order| region.peak(order)).unwrap()
        })
        .collect();
    let least = regions.iter().zip(&lean).map(|(r, o)| r.peak(o)).max().unwrap_or(0);
    let limit = if knob("SCHEDP", 0.0) > 0.0 {
        occupancy.ceiling(least + overhead)
    } else {
        occupancy.ceiling(pressure.peak + overhead)
    }
    .saturating_sub(overhead);
    let mut rng = fastrand::Rng::with_seed(options.seed);
    let mut changes: Vec<(Span, Vec<_>)> = vec![];
    for ((span, region), lean) in spans.into_iter().zip(&regions).zip(lean) {
        let original = region.original_order();
        let order = if options.scheduler == Scheduler::Random {
            list::random(&region.dag, &mut rng)
        } else if region.peak(&original) > limit && region.peak(&lean) < region.peak(&original) {
            if knob("SCHEDP", 0.0) > 1.0 { list::for_latency(region, &lean, limit) } else { lean }
        } else if options.keep_if_worse {
            list::for_latency(region, &original, limit)
        } else {
            original.clone()
        };
        if order != original {
            changes.push((span, order.iter().map(|&node| region.insts[node]).collect()));
        }
    }
    let count = changes.len();
    for (span, insts) in changes {
        let mut order = editor.function().blocks[span.block].clone();
        order[span.range].copy_from_slice(&insts);
        editor.edit(Edit::Arrange { block: span.block, order });
    }
    count
}
