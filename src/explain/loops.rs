//! Loops as data and as text.

use std::fmt::{self, Write};

use index_vec::IndexVec;
use rustc_hash::FxHashSet;
use serde::Serialize;

use super::Explainer;
use crate::gpu::Level;
use crate::graph::{self, Block, Flow};
use crate::ir::divergence::Analysis;
use crate::ir::{Trips, trips};

/// A natural loop.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Loop {
    /// The block through which the loop is entered, which also names it.
    pub header: String,
    /// 1 for an outermost loop.
    pub depth: u32,
    /// All of its blocks, the header first.
    pub blocks: Vec<String>,
    /// How often the header runs each time that the loop is entered, if that is a constant.
    pub trip_count: Option<u64>,
    /// The same as a formula, for a counter that moves by one between values that are not constants.
    pub symbolic_trip_count: Option<String>,
    /// The header of the loop around it.
    pub parent: Option<String>,
    /// The headers of the loops directly inside it.
    pub inner_loops: Vec<String>,
    /// The header's only predecessor outside the loop, if that has no other successor.
    pub preheader: Option<String>,
    /// Its blocks that branch to the header.
    pub latches: Vec<String>,
    /// The edges that leave it.
    pub exits: Vec<Exit>,
}

/// An edge that leaves a loop.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Exit {
    /// The block inside.
    pub from: String,
    /// The block outside.
    pub to: String,
    /// Whether some threads of a warp may take it while others stay.
    pub divergent: bool,
}

impl Loop {
    /// Whether a block is in this loop. A loop is, if its header is.
    pub fn contains(&self, block: &str) -> bool {
        self.blocks.iter().any(|own| own == block)
    }
}

impl Explainer<'_> {
    pub fn loops(&self) -> Vec<Loop> {
        let Analysis { function, flow, .. } = self.analysis;
        let (cfg, forest) = (&function.cfg, &flow.loops);
        let (bodies, order) = (forest.bodies(&flow.dfs), forest.preorder());
        let name = |block: Block| self.names.blocks[block].clone();
        let mut inner_loops = forest.map(vec![]);
        for &id in &order {
            forest[id]
                .parent
                .into_iter()
                .for_each(|parent| inner_loops[parent].push(name(forest[id].header)));
        }
        let control = self.analysis.post_dominators.control_dependence();
        let (decided, exiting) = (control.decided(), forest.exiting(cfg, &flow.dfs));
        let describe = |id: graph::Loop| {
            let header = forest[id].header;
            let entries: Vec<Block> = cfg
                .predecessors(header)
                .iter()
                .copied()
                .filter(|&from| !forest.contains(id, from))
                .collect();
            let edges = bodies[id]
                .iter()
                .flat_map(|&from| cfg.successors(from).iter().map(move |&to| (from, to)));
            let parted = self.parted_blocks(id, &bodies[id], control.is_exact.then_some(&decided));
            let exits = edges.filter(|&(_, to)| !forest.contains(id, to)).map(|(from, to)| Exit {
                from: name(from),
                to: name(to),
                divergent: parted.contains(&from),
            });
            let trips = trips(function, flow, id, &exiting[id]);
            Loop {
                header: name(header),
                depth: forest[id].depth,
                blocks: self.block_names(&bodies[id]),
                trip_count: if let Trips::Exactly(count) = trips { Some(count) } else { None },
                symbolic_trip_count: if let Trips::Symbolic(formula) = trips {
                    Some(formula.text(|value| self.name(value)))
                } else {
                    None
                },
                parent: forest[id].parent.map(|parent| name(forest[parent].header)),
                inner_loops: inner_loops[id].clone(),
                preheader: (entries.len() == 1 && cfg.successors(entries[0]).len() == 1)
                    .then(|| name(entries[0])),
                latches: self.block_names(&forest[id].latches),
                exits: exits.collect(),
            }
        };
        order.iter().copied().map(describe).collect()
    }

    /// The blocks of a loop whose branch is divergent, or that only some of the warp's threads in
    /// the loop may reach: a uniform exit parts a warp too, if it stands in such a block.
    fn parted_blocks(
        &self,
        id: graph::Loop,
        body: &[Block],
        decided: Option<&IndexVec<Block, Vec<Block>>>,
    ) -> FxHashSet<Block> {
        let Analysis { function, flow: Flow { loops, acyclic, .. }, .. } = self.analysis;
        let is_divergent =
            |&block: &Block| self.analysis.level(function.terminator(block)) == Level::Divergent;
        let mut pending: Vec<Block> = body.iter().copied().filter(is_divergent).collect();
        let mut parted = FxHashSet::default();
        while let Some(block) = pending.pop() {
            let Some(decided) = decided else { return body.iter().copied().collect() };
            let stays = |&next: &Block| loops.contains(id, next);
            if parted.insert(block) && function.cfg.successors(block).iter().all(stays) {
                let is_later =
                    |next: &Block| stays(next) && acyclic.node(*next) >= acyclic.node(block);
                pending.extend(decided[block].iter().copied().filter(is_later));
            }
        }
        parted
    }

    /// In the format and order of LLVM's `print<loops>`, then the irreducible cycles, then details.
    pub fn write_loops(&self, out: &mut dyn Write) -> fmt::Result {
        let Flow { dfs, loops, acyclic, .. } = &self.analysis.flow;
        writeln!(out, "Loop info for function '{}':", self.analysis.function.name)?;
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
                let is_entry = self.analysis.function.cfg.predecessors(block).iter().any(enters);
                format!("{}{}", self.names.blocks[block], if is_entry { "<entry>" } else { "" })
            };
            let blocks: Vec<String> = cycle.iter().map(describe).collect();
            writeln!(out, "Irreducible cycle containing: {}", blocks.join(","))?;
        }
        for found in self.loops() {
            let list =
                |names: Vec<String>| if names.is_empty() { "none".into() } else { names.join(" ") };
            let exit = |exit: Exit| {
                format!(
                    "{}->{}{}",
                    exit.from,
                    exit.to,
                    if exit.divergent { "<divergent>" } else { "" }
                )
            };
            let trips =
                found.trip_count.map(|count| count.to_string()).or(found.symbolic_trip_count);
            writeln!(
                out,
                "About {}: preheader {}; latches {}; exits {}; trips {}",
                found.header,
                list(found.preheader.into_iter().collect()),
                list(found.latches),
                list(found.exits.into_iter().map(exit).collect()),
                trips.as_deref().unwrap_or("unknown"),
            )?;
        }
        Ok(())
    }

    fn describe_member(&self, id: graph::Loop, block: Block) -> String {
        let loops = &self.analysis.flow.loops;
        let successors = self.analysis.function.cfg.successors(block);
        let roles = [
            ("<header>", loops[id].header == block),
            ("<latch>", successors.contains(&loops[id].header)),
            ("<exiting>", successors.iter().any(|&to| !loops.contains(id, to))),
        ];
        let held = roles.into_iter().filter(|&(_, holds)| holds);
        held.fold(self.names.blocks[block].clone(), |text, (role, _)| text + role)
    }
}
