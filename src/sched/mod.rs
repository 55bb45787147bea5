//! Instruction scheduling within regions: occupancy first, then latency within that occupancy.
//!
//! ptxas schedules our PTX again, so an order matters only where it changes what ptxas can do:
//! where it lowers the function's peak enough to gain warps, or lifts a load over a store that only
//! the IR knows to be disjoint. Everywhere else the original order stays.

mod dag;
mod hidden;
mod list;
mod region;

use std::cell::OnceCell;
use std::cmp::Reverse;

use dag::Node;
use region::{Direction, Region, Span};

use crate::machine::{AliasOracle, Edit, Editor, Function, Inst, Pressure, forecast};
use crate::options::{Options, Scheduler};
use crate::session::RegionStats;
use crate::stage::Job;

/// The expected gain in warps, as a share, for which regions are reordered to lower the peak. It is
/// high because ptxas finds most such orders by itself.
const LEAST_GAIN: f64 = 0.15;

/// A region whose graph and leanest order are worked out only if somebody asks.
struct Problem<'a> {
    function: &'a Function,
    pressure: &'a Pressure,
    aliases: &'a dyn AliasOracle,
    span: Span,
    region: OnceCell<Region>,
    lean: OnceCell<Vec<Node>>,
}

impl Problem<'_> {
    fn insts(&self) -> &[Inst] {
        &self.function.blocks[self.span.block][self.span.range.clone()]
    }

    fn original_peak(&self) -> u32 {
        self.insts().iter().map(|&inst| self.pressure.after[inst]).max().unwrap_or(0)
    }

    fn region(&self) -> &Region {
        self.region
            .get_or_init(|| Region::build(self.function, self.pressure, &self.span, self.aliases))
    }

    /// The order of least pressure that was found; the original one unless another is better.
    fn lean(&self) -> &[Node] {
        self.lean.get_or_init(|| {
            let region = self.region();
            let others = [Direction::Up, Direction::Down]
                .map(|direction| list::for_pressure(region, direction));
            let orders = std::iter::once(region.original_order()).chain(others);
            orders.min_by_key(|order| region.peak(order)).expect("there are three")
        })
    }
}

pub fn run(editor: &mut Editor, job: &mut Job) {
    let function = editor.function();
    let pressure = Pressure::compute(function);
    let problem = |span| Problem {
        function,
        pressure: &pressure,
        aliases: job.aliases,
        span,
        region: OnceCell::new(),
        lean: OnceCell::new(),
    };
    let problems: Vec<Problem> = region::spans(function).into_iter().map(problem).collect();
    let peak = if job.options.reorder_for_pressure {
        reachable_peak(function, &pressure, &problems)
    } else {
        pressure.peak
    };
    let limit = forecast::headroom(&function.occupancy(), peak);

    let mut rng = fastrand::Rng::with_seed(job.options.seed);
    let mut blocks = function.blocks.clone();
    for problem in &problems {
        let order = match job.options.scheduler {
            Scheduler::Random => Some((list::random(&problem.region().dag, &mut rng), "at random")),
            Scheduler::ListIlp => improve(problem, limit, job.options),
        };
        let order = order.filter(|(order, reason)| {
            !order.is_sorted()
                && job.take_step(|| {
                    format!(
                        "reorder {} instructions in {} {reason}",
                        order.len(),
                        problem.span.block
                    )
                })
        });
        if let Some((order, reason)) = &order {
            let places = &mut blocks[problem.span.block][problem.span.range.clone()];
            places
                .iter_mut()
                .zip(order)
                .for_each(|(place, &node)| *place = problem.region().insts[node]);
            job.remark("Reordered", format!("reordered {} instructions {reason}", order.len()));
        }
        if let Some(mut stats) = job.session.stats() {
            stats.regions.push(describe(problem, order.as_ref().map(|(order, _)| &order[..])));
        }
    }
    drop(problems);
    for (block, order) in blocks.into_iter_enumerated() {
        if order != editor.function().blocks[block] {
            editor.edit(Edit::Arrange { block, order });
        }
    }
}

/// The lowest peak that order alone can reach, if that gains enough; otherwise the present one.
fn reachable_peak(function: &Function, pressure: &Pressure, problems: &[Problem]) -> u32 {
    let occupancy = function.occupancy();
    let is_worth = |peak| {
        forecast::merit(&occupancy, peak) - forecast::merit(&occupancy, pressure.peak) >= LEAST_GAIN
    };
    let mut in_region = function.inst_map(false);
    problems.iter().flat_map(Problem::insts).for_each(|&inst| in_region[inst] = true);
    let fixed = function.placed().filter(|&(_, inst)| !in_region[inst]);
    let mut reachable = fixed.map(|(_, inst)| pressure.after[inst]).max().unwrap_or(0);

    let mut highest_first: Vec<&Problem> = problems.iter().collect();
    highest_first.sort_by_cached_key(|problem| Reverse(problem.original_peak()));
    for problem in highest_first {
        if problem.original_peak() <= reachable || !is_worth(reachable) {
            break;
        }
        reachable = reachable.max(problem.region().peak(problem.lean()));
    }
    if is_worth(reachable) { reachable } else { pressure.peak }
}

/// A better order and the reason for it, if the model knows one.
fn improve(problem: &Problem, limit: u32, options: &Options) -> Option<(Vec<Node>, &'static str)> {
    if problem.original_peak() > limit {
        let order = list::for_latency(problem.region(), problem.lean(), limit);
        return Some((order, "to lower register pressure"));
    }
    let may_gain =
        options.batch_loads && hidden::has_load_after_store(problem.function, problem.insts());
    if !may_gain && !options.keep_if_worse {
        return None;
    }
    let region = problem.region();
    let original = region.original_order();
    let order = list::for_latency(region, &original, limit);
    (options.keep_if_worse || hidden::is_gain(problem.function, region, &original, &order))
        .then_some((order, "to hide latency"))
}

fn describe(problem: &Problem, order: Option<&[Node]>) -> RegionStats {
    let region = problem.region();
    let before = region.original_order();
    let after = order.unwrap_or(&before);
    RegionStats {
        function: problem.function.name.clone(),
        pass: if problem.function.is_ssa { "pre-ra" } else { "post-ra" },
        instructions: before.len(),
        pressure_before: forecast::in_registers(region.peak(&before)),
        pressure_after: forecast::in_registers(region.peak(after)),
        length_before: region.length(&before),
        length_after: region.length(after),
        pressure_optimal: region.peak(after) == region.least_conceivable_peak(),
    }
}
