//! The whole analysis of IR functions, across the calls between them.
//!
//! Results come first, callees before callers, on the assumption that every argument is uniform; a
//! call then varies at least as much as its arguments. Arguments follow, callers before callees.
//! Recursion is divergent.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use index_vec::IndexVec;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use super::sources::{Context, IrProgram};
use super::strides::{self, Pattern};
use super::threads::Threads;
use crate::gpu::{BlockShape, Level, Space};
use crate::graph::{Block, Cause, Divergence, Flow, PostDomTree};
use crate::ir::{Function, Op, Type, Value, spaces};
use crate::options::Options;

#[derive(Clone, Copy, Default)]
pub struct Assumptions {
    /// For functions that do not declare one.
    pub block_shape: Option<BlockShape>,
    /// No other warp writes what a block loads plainly. Nothing proved may rest on this.
    pub is_race_free: bool,
}

impl From<&Options> for Assumptions {
    fn from(options: &Options) -> Assumptions {
        Assumptions { block_shape: options.block_dim, is_race_free: false }
    }
}

pub struct Analysis<'a> {
    pub function: &'a Function,
    pub flow: Flow,
    pub post_dominators: PostDomTree,
    pub spaces: IndexVec<Value, Space>,
    pub threads: Threads,
    divergence: Divergence<Value>,
    patterns: OnceCell<IndexVec<Value, Option<Pattern>>>,
}

impl<'a> Analysis<'a> {
    /// Knows nothing of the function's callers and callees.
    pub fn alone(function: &'a Function, assumptions: Assumptions) -> Analysis<'a> {
        Analysis::compute(function, assumptions, None, &|_| None)
    }

    /// Analyses all of a module's definitions, or one function alone. The results are in their order.
    pub fn together(functions: &'a [Function], assumptions: Assumptions) -> Vec<Analysis<'a>> {
        if let [function] = functions {
            return vec![Analysis::alone(function, assumptions)];
        }
        let private = functions
            .iter()
            .enumerate()
            .filter(|(_, f)| f.is_private && !f.is_kernel && !f.name.is_empty());
        let private: BTreeMap<&str, usize> =
            private.map(|(index, function)| (function.name.as_str(), index)).collect();
        let calls_in = |function: &'a Function| {
            let private = &private;
            function
                .values
                .indices()
                .filter_map(move |call| Some((call, *private.get(function.callee(call)?)?)))
        };
        let mut calls = DiGraph::<(), ()>::new();
        functions.iter().for_each(|_| _ = calls.add_node(()));
        for (caller, function) in functions.iter().enumerate() {
            calls.extend_with_edges(
                calls_in(function)
                    .map(|(_, callee)| (NodeIndex::new(caller), NodeIndex::new(callee))),
            );
        }
        let callees_first = kosaraju_scc(&calls);
        let is_summarised = |group: &[NodeIndex]| {
            group.len() == 1
                && !calls.contains_edge(group[0], group[0])
                && private.contains_key(functions[group[0].index()].name.as_str())
        };

        let mut arguments: Vec<Option<Vec<Level>>> = vec![None; functions.len()];
        let mut results: Vec<Option<Level>> = vec![None; functions.len()];
        for index in
            callees_first.iter().filter(|group| is_summarised(group)).map(|group| group[0].index())
        {
            let function = &functions[index];
            let uniform = arguments[index].insert(vec![Level::Grid; function.blocks[0].start]);
            let analysis = Analysis::compute(function, assumptions, Some(uniform), &|name| {
                results[*private.get(name)?]
            });
            results[index] = Some(analysis.result_level());
        }
        let mut analyses = BTreeMap::new();
        for index in callees_first.iter().rev().flatten().map(|node| node.index()) {
            let function = &functions[index];
            let analysis =
                Analysis::compute(function, assumptions, arguments[index].as_deref(), &|name| {
                    results[*private.get(name)?]
                });
            for (call, callee) in calls_in(function) {
                for (level, &operand) in
                    arguments[callee].iter_mut().flatten().zip(&function[call].operands)
                {
                    *level = analysis.level_at(call, operand).max(*level);
                }
            }
            analyses.insert(index, analysis);
        }
        analyses.into_values().collect()
    }

    fn compute(
        function: &'a Function,
        assumptions: Assumptions,
        arguments: Option<&[Level]>,
        result_of: &dyn Fn(&str) -> Option<Level>,
    ) -> Analysis<'a> {
        let flow = Flow::compute(&function.cfg);
        let spaces = spaces(function);
        let threads =
            Threads::compute(function, &flow, function.block_shape.or(assumptions.block_shape));
        // Other warps can change memory between two warps' loads.
        let mutable_memory = if assumptions.is_race_free { Level::Block } else { Level::Warp };
        let context =
            Context { spaces: &spaces, threads: &threads, arguments, result_of, mutable_memory };
        let divergence = Divergence::compute(&IrProgram::new(function, &context), &flow);
        let post_dominators = PostDomTree::compute(&function.cfg, &flow.dfs);
        Analysis {
            function,
            flow,
            post_dominators,
            spaces,
            threads,
            divergence,
            patterns: OnceCell::new(),
        }
    }

    /// With several returns, which one a thread takes counts too.
    fn result_level(&self) -> Level {
        let terminators =
            || self.flow.dfs.preorder().iter().map(|&block| self.function.terminator(block));
        let returns: Vec<Value> =
            terminators().filter(|&value| self.function[value].op == Op::Return).collect();
        let deciding = if returns.len() > 1 { terminators().collect() } else { returns };
        deciding.into_iter().map(|value| self.level(value)).max().unwrap_or(Level::Grid)
    }

    pub fn level(&self, value: Value) -> Level {
        self.divergence.level(value)
    }

    /// The level of an operand as its user sees it. Past a loop or on a cycle, that is the user's own.
    fn level_at(&self, user: Value, operand: Value) -> Level {
        let blocks = self.function[operand].block.zip(self.function[user].block);
        let is_past_loop = blocks
            .is_some_and(|(from, to)| self.flow.loops.left_between(from, to).next().is_some());
        let is_on_cycle = blocks.is_some_and(|(_, to)| self.flow.acyclic.cycle_of(to).is_some());
        self.level(if is_past_loop || is_on_cycle { user } else { operand })
    }

    /// Whether a limit on size made the analysis call more divergent than it otherwise would.
    pub fn is_coarse(&self) -> bool {
        self.divergence.is_coarse || self.threads.is_shape_ignored
    }

    pub fn cause(&self, value: Value) -> Cause<Value> {
        self.divergence.cause(value)
    }

    /// The values from `value` back to the source of its variation.
    pub fn chain(&self, value: Value) -> impl Iterator<Item = Value> {
        std::iter::successors(Some(value), |&value| match self.cause(value) {
            Cause::Source => None,
            Cause::Operand(from)
            | Cause::Join(from)
            | Cause::AfterLoop(from)
            | Cause::Cycle(from) => Some(from),
        })
    }

    pub fn pattern(&self, value: Value) -> Option<&Pattern> {
        let compute =
            || strides::compute(self.function, &self.flow, &self.divergence, &self.threads);
        self.patterns.get_or_init(compute)[value].as_ref()
    }

    /// The pattern of an operand, as its user sees it.
    pub fn pattern_at(&self, user: Value, operand: usize) -> Option<&Pattern> {
        let operand = self.function[user].operands[operand];
        self.pattern(operand)
            .filter(|_| !self.divergence.is_split[user] || self.threads.table(operand).is_some())
    }

    pub fn lane_stride(&self, value: Value) -> Option<i64> {
        match self.function[value].ty {
            _ if self.level(value) < Level::Divergent => Some(0),
            Type::Integer(bits) => self.pattern(value)?.stride(bits),
            _ => self.pattern(value)?.stride(64),
        }
    }

    /// For each block, a branch of `level` or above that decides whether it runs, directly or not.
    pub fn deciding_branches(&self, level: Level) -> IndexVec<Block, Option<Value>> {
        let cfg = &self.function.cfg;
        let decided = self.post_dominators.control_dependence().decided();
        let branches =
            self.flow.dfs.reverse_postorder().map(|block| (block, self.function.terminator(block)));
        let mut pending: Vec<(Block, Value)> =
            branches.filter(|&(_, branch)| self.level(branch) >= level).collect();
        let mut found = cfg.map(None);
        while let Some((decider, branch)) = pending.pop() {
            for &block in &decided[decider] {
                if found[block].is_none() {
                    found[block] = Some(branch);
                    pending.push((block, branch));
                }
            }
        }
        found
    }
}
