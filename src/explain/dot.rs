//! The control-flow graph for Graphviz, with loops as nested clusters and divergent branches in red.

use std::fmt::{self, Write};

use super::Explainer;
use crate::gpu::Level;
use crate::graph::Block;
use crate::ir::divergence::Analysis;

/// Names from the input stay text.
fn quoted(text: &str) -> String {
    // Graphviz reads character entities even in a plain label.
    let text = text.replace('&', "&amp;").replace(char::is_control, " ");
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

impl Explainer<'_> {
    pub fn write_dot(&self, out: &mut dyn Write) -> fmt::Result {
        let Analysis { function, flow, .. } = self.analysis;
        let is_divergent = |block: Block| {
            function.has_conditional_branch(block)
                && self.analysis.level(function.terminator(block)) == Level::Divergent
        };
        let colour = |block: Block| if is_divergent(block) { "red" } else { "black" };
        writeln!(out, "digraph {} {{\n  node [shape = box]", quoted(&function.name))?;
        let mut own_blocks = flow.loops.map(String::new());
        for (block, name) in self.names.blocks.iter_enumerated() {
            writeln!(out, "  {block} [label = {}, color = {}]", quoted(name), colour(block))?;
            flow.loops
                .around(block)
                .take(1)
                .try_for_each(|id| write!(own_blocks[id], " {block}"))?;
        }
        let mut open = 0;
        for id in flow.loops.preorder() {
            let (header, depth) = (flow.loops[id].header, flow.loops[id].depth as usize);
            out.write_str(&"  }\n".repeat(open + 1 - depth))?;
            let label = quoted(&format!("loop {}", self.names.blocks[header]));
            writeln!(out, "  subgraph cluster_{header} {{ label = {label};{}", own_blocks[id])?;
            open = depth;
        }
        out.write_str(&"  }\n".repeat(open))?;
        for from in function.cfg.blocks() {
            for to in function.cfg.successors(from) {
                writeln!(out, "  {from} -> {to} [color = {}]", colour(from))?;
            }
        }
        writeln!(out, "}}")
    }
}
