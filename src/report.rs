//! The analyses as people and programs read them: the `print<>` passes and `heddle analyze`.

use std::fmt::{self, Write};

use serde::Serialize;

use crate::divergence::{Divergence, IrProgram, Level};
use crate::graph::{Block, EdgeKind, Flow, Loop, PostDomTree};
use crate::ir::{Function, Names, Trips, trips};

/// One function of `heddle analyze --json`.
#[derive(Serialize)]
pub struct Summary {
    name: String,
    values: Vec<ValueSummary>,
    branches: Vec<BranchSummary>,
    loops: Vec<LoopSummary>,
    irreducible_cycles: Vec<Vec<String>>,
}

#[derive(Serialize)]
struct ValueSummary {
    name: String,
    uniformity: Level,
    /// The difference between neighbouring lanes, where it is known.
    lane_stride: Option<i64>,
}

#[derive(Serialize)]
struct BranchSummary {
    block: String,
    uniformity: Level,
    /// The first block that all paths from the branch share.
    converges_at: Option<String>,
}

#[derive(Serialize)]
struct LoopSummary {
    header: String,
    depth: u32,
    blocks: Vec<String>,
    trip_count: Option<u64>,
}

pub struct Report<'a> {
    function: &'a Function,
    names: &'a Names,
    flow: Flow,
}

impl<'a> Report<'a> {
    pub fn new(function: &'a Function, names: &'a Names) -> Report<'a> {
        Report { function, names, flow: Flow::compute(&function.cfg) }
    }

    fn block_names(&self, blocks: &[Block]) -> Vec<String> {
        blocks.iter().map(|&block| self.names.blocks[block].clone()).collect()
    }

    pub fn summary(&self) -> Summary {
        let Report { function, names, flow } = self;
        let divergence = Divergence::compute(&IrProgram::new(function), flow);
        let post_dominators = PostDomTree::compute(&function.cfg, &flow.dfs);
        let bodies = flow.loops.bodies(&flow.dfs);
        let values = names.values.iter_enumerated().filter_map(|(value, name)| {
            let uniformity = divergence.level(value);
            let lane_stride = (uniformity < Level::Divergent).then_some(0);
            Some(ValueSummary { name: name.clone()?, uniformity, lane_stride })
        });
        let branching =
            function.cfg.blocks().filter(|&block| function.has_conditional_branch(block));
        let branches = branching.map(|block| BranchSummary {
            block: names.blocks[block].clone(),
            uniformity: divergence.level(function.terminator(block)),
            converges_at: post_dominators.ipdom(block).map(|join| names.blocks[join].clone()),
        });
        let loops = flow.loops.preorder().into_iter().map(|id| LoopSummary {
            header: names.blocks[flow.loops[id].header].clone(),
            depth: flow.loops[id].depth,
            blocks: self.block_names(&bodies[id]),
            trip_count: match trips(function, flow, id, &bodies[id]) {
                Trips::Exactly(count) => Some(count),
                Trips::Finite | Trips::Unknown => None,
            },
        });
        Summary {
            name: function.name.clone(),
            values: values.collect(),
            branches: branches.collect(),
            loops: loops.collect(),
            irreducible_cycles: flow
                .acyclic
                .irreducible_cycles()
                .map(|c| self.block_names(c))
                .collect(),
        }
    }

    pub fn write_divergence(&self, out: &mut dyn Write) -> fmt::Result {
        let summary = self.summary();
        writeln!(out, "Divergence for function '{}':", summary.name)?;
        for value in summary.values {
            writeln!(out, "  {}: {}", value.name, value.uniformity)?;
        }
        for BranchSummary { block, uniformity, converges_at } in summary.branches {
            let meeting = converges_at
                .map_or("never converges".into(), |join| format!("converges at {join}"));
            writeln!(out, "  branch in {block}: {uniformity}, {meeting}")?;
        }
        Ok(())
    }

    /// In the format and order of LLVM's `print<loops>`, followed by the irreducible cycles.
    pub fn write_loops(&self, out: &mut dyn Write) -> fmt::Result {
        let Flow { dfs, loops, acyclic, .. } = &self.flow;
        writeln!(out, "Loop info for function '{}':", self.function.name)?;
        let (bodies, order) = (loops.bodies(dfs), loops.preorder());
        let nests = order.chunk_by(|_, &next| loops[next].depth > 1);
        for &id in nests.rev().flatten() {
            let depth = loops[id].depth;
            let blocks: Vec<String> =
                bodies[id].iter().map(|&b| self.describe_member(id, b)).collect();
            let indent = "    ".repeat(depth as usize - 1);
            writeln!(out, "{indent}Loop at depth {depth} containing: {}", blocks.join(","))?;
        }
        for cycle in acyclic.irreducible_cycles() {
            let describe = |&block: &Block| {
                let enters =
                    |&from: &Block| dfs.reaches(from) && acyclic.node(from) != acyclic.node(block);
                let is_entry = self.function.cfg.predecessors(block).iter().any(enters);
                format!("{}{}", self.names.blocks[block], if is_entry { "<entry>" } else { "" })
            };
            let blocks: Vec<String> = cycle.iter().map(describe).collect();
            writeln!(out, "Irreducible cycle containing: {}", blocks.join(","))?;
        }
        Ok(())
    }

    fn describe_member(&self, id: Loop, block: Block) -> String {
        let loops = &self.flow.loops;
        let successors = self.function.cfg.successors(block);
        let roles = [
            ("<header>", loops[id].header == block),
            ("<latch>", successors.contains(&loops[id].header)),
            ("<exiting>", successors.iter().any(|&to| !loops.contains(id, to))),
        ];
        let held = roles.into_iter().filter(|&(_, holds)| holds);
        held.fold(self.names.blocks[block].clone(), |text, (role, _)| text + role)
    }

    pub fn write_dominators(&self, out: &mut dyn Write) -> fmt::Result {
        let (cfg, Flow { dfs, dominators, .. }) = (&self.function.cfg, &self.flow);
        let post_dominators = PostDomTree::compute(cfg, dfs);
        let deciders = post_dominators.control_dependences();
        let name = |block: Option<Block>| block.map_or("none", |block| &self.names.blocks[block]);
        writeln!(out, "Dominators for function '{}':", self.function.name)?;
        for (block, label) in self.names.blocks.iter_enumerated() {
            if !dfs.reaches(block) {
                writeln!(out, "  {label}: unreachable")?;
                continue;
            }
            let (idom, ipdom) = (name(dominators.idom(block)), name(post_dominators.ipdom(block)));
            write!(out, "  {label}: idom {idom}, ipdom {ipdom}")?;
            if !deciders[block].is_empty() {
                write!(
                    out,
                    ", control dependent on {}",
                    self.block_names(&deciders[block]).join(" ")
                )?;
            }
            writeln!(out)?;
            for &to in cfg.successors(block) {
                let kind = match dfs.edge_kind(block, to) {
                    EdgeKind::Tree => "tree",
                    EdgeKind::Forward => "forward",
                    EdgeKind::Back => "back",
                    EdgeKind::Cross => "cross",
                };
                writeln!(out, "    {kind} edge to {}", name(Some(to)))?;
            }
        }
        Ok(())
    }
}
