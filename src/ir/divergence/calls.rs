//! Carries the analysis across the calls of a module.
//!
//! Block shapes go down first. Results then go up, on the assumption that every argument is uniform; a
//! call varies at least as much as its arguments. Arguments go down last. Recursion is divergent.

use std::collections::BTreeMap;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use super::analysis::{Analysis, Assumptions, Callers, Summary};
use crate::gpu::{BlockShape, Level};
use crate::ir::{Callee, Function, Op, Value};

/// Who calls whom, by the functions' places in a list.
pub struct Calls<'a> {
    functions: &'a [Function],
    places: BTreeMap<&'a str, usize>,
    /// A call through a pointer has an edge to every function that is not private.
    graph: DiGraph<(), ()>,
    /// Callees come before their callers.
    groups: Vec<Vec<NodeIndex>>,
}

impl<'a> Calls<'a> {
    pub fn new(functions: &'a [Function]) -> Calls<'a> {
        let named = functions.iter().map(|function| function.name.as_str()).zip(0..);
        let places = named.filter(|(name, _)| !name.is_empty()).collect();
        let mut calls = Calls { functions, places, graph: DiGraph::new(), groups: vec![] };
        functions.iter().for_each(|_| _ = calls.graph.add_node(()));
        let is_exposed = |&at: &usize| !functions[at].is_private && !functions[at].is_kernel;
        let is_indirect =
            |op: &Op| matches!(op, Op::Call(call) if *call.callee == Callee::Indirect);
        for (caller, function) in functions.iter().enumerate() {
            let mut callees: Vec<usize> = calls.sites(caller).map(|(_, callee)| callee).collect();
            if function.values.iter().any(|data| is_indirect(&data.op)) {
                callees.extend((0..functions.len()).filter(is_exposed));
            }
            let edges = callees.into_iter().map(|at| (NodeIndex::new(caller), NodeIndex::new(at)));
            calls.graph.extend_with_edges(edges);
        }
        calls.groups = kosaraju_scc(&calls.graph);
        calls
    }

    pub fn place_of(&self, name: &str) -> Option<usize> {
        self.places.get(name).copied()
    }

    pub fn named(&self, name: &str) -> Option<&'a Function> {
        Some(&self.functions[self.place_of(name)?])
    }

    /// A function's calls of those in the list.
    pub fn sites(&self, caller: usize) -> impl Iterator<Item = (Value, usize)> {
        let function = &self.functions[caller];
        let callee = |call| Some((call, self.place_of(function.callee(call)?)?));
        function.values.indices().filter_map(callee)
    }

    pub fn callees_first(&self) -> impl DoubleEndedIterator<Item = usize> {
        self.groups.iter().flatten().map(|node| node.index())
    }

    /// For each function, the shapes of the kernels that reach it: at most two that differ.
    pub fn shapes(&self, assumed: Option<BlockShape>) -> Vec<Vec<Option<BlockShape>>> {
        let mut shapes = vec![vec![]; self.functions.len()];
        let kernels = self.functions.iter().enumerate().filter(|(_, function)| function.is_kernel);
        let mut pending: Vec<_> =
            kernels.map(|(at, kernel)| (at, kernel.shape_given(assumed))).collect();
        while let Some((at, shape)) = pending.pop() {
            if shapes[at].len() < 2 && !shapes[at].contains(&shape) {
                shapes[at].push(shape);
                pending
                    .extend(self.graph.neighbors(NodeIndex::new(at)).map(|to| (to.index(), shape)));
            }
        }
        shapes
    }

    /// The functions whose callers are all known, and are not themselves.
    fn summarised(&self) -> impl Iterator<Item = usize> {
        let alone = self.groups.iter().filter(|group| group.len() == 1).map(|group| group[0]);
        alone.filter(|&node| !self.graph.contains_edge(node, node)).map(NodeIndex::index).filter(
            |&at| {
                let function = &self.functions[at];
                function.is_private && !function.is_kernel && !function.name.is_empty()
            },
        )
    }
}

/// What the calls of one function that have been seen have in common.
struct Arrivals {
    callers: Callers,
    sites: usize,
    /// For each argument, the constant that all pass.
    constants: Vec<Option<i64>>,
}

impl Arrivals {
    fn new(function: &Function) -> Arrivals {
        let count = function.start().index();
        let callers = Callers {
            arguments: vec![Level::Grid; count],
            take_turns: false,
            control: Level::Grid,
        };
        Arrivals { callers, sites: 0, constants: vec![None; count] }
    }

    fn add(&mut self, caller: &Analysis, call: Value, control: Level) {
        let operands = caller.function[call].operands.iter().copied();
        let places = self.callers.arguments.iter_mut().zip(&mut self.constants);
        for ((level, constant), operand) in places.zip(operands) {
            *level = caller.level_at(call, operand).max(*level);
            let passed = caller.function.integer(operand);
            *constant = passed.filter(|_| self.sites == 0 || passed == *constant);
        }
        self.callers.take_turns |= caller.turns.are_taken_at[call];
        self.callers.control = self.callers.control.max(control);
        self.sites += 1;
    }

    /// Threads that come from two calls meet in the callee, as at a phi.
    fn finish(mut self) -> Callers {
        for (level, constant) in self.callers.arguments.iter_mut().zip(self.constants) {
            if self.sites > 1 && constant.is_none() {
                *level = self.callers.control.max(*level);
            }
        }
        self.callers
    }
}

impl<'a> Analysis<'a> {
    /// Analyses all of a module's definitions, or one function alone. The results are in their order.
    pub fn together(functions: &'a [Function], assumptions: Assumptions) -> Vec<Analysis<'a>> {
        let calls = Calls::new(functions);
        let shapes = calls.shapes(assumptions.block_shape);
        let assume = |at: usize| {
            let block_shape = match shapes[at][..] {
                // Kernels that are not here may call it, and the user speaks for those.
                [] if !functions[at].is_private => assumptions.block_shape,
                [shape] if functions[at].is_private || functions[at].is_kernel => shape,
                [shape] => shape.filter(|_| shape == assumptions.block_shape),
                _ => None,
            };
            Assumptions { block_shape, ..assumptions }
        };

        let mut summaries: Vec<Option<Summary>> = vec![None; functions.len()];
        let mut arrivals: Vec<Option<Arrivals>> = functions.iter().map(|_| None).collect();
        for at in calls.summarised().filter(|_| functions.len() > 1) {
            let uniform = &arrivals[at].insert(Arrivals::new(&functions[at])).callers;
            let summary_of = &|name: &str| summaries[calls.place_of(name)?];
            let analysis = Analysis::compute(&functions[at], assume(at), Some(uniform), summary_of);
            summaries[at] = Some(analysis.summary());
        }

        let mut analyses = BTreeMap::new();
        for at in calls.callees_first().rev() {
            let function = &functions[at];
            let unknown = if function.is_kernel { Level::Grid } else { Level::Divergent };
            let entry = arrivals[at].as_ref().map_or(unknown, |arrivals| arrivals.callers.control);
            let callers = arrivals[at].take().map(Arrivals::finish);
            let summary_of = &|name: &str| summaries[calls.place_of(name)?];
            let analysis = Analysis::compute(function, assume(at), callers.as_ref(), summary_of);
            let mut control = None;
            for (call, callee) in calls.sites(at) {
                if let (Some(arrivals), Some(block)) = (&mut arrivals[callee], function[call].block)
                {
                    let control = control.get_or_insert_with(|| analysis.control_levels());
                    arrivals.add(&analysis, call, control[block].max(entry));
                }
            }
            analyses.insert(at, analysis);
        }
        analyses.into_values().collect()
    }
}
