//! A region for people: as a table, and as a graph.

use std::fmt::Write;
use std::hash::BuildHasher;

use petgraph::dot::{Config, Dot};
use petgraph::graph::{DiGraph, EdgeReference, NodeIndex};
use petgraph::visit::EdgeRef;
use rustc_hash::FxBuildHasher;

use super::cost;
use super::dag::{Dependence, Edge, Node};
use super::progress::Clock;
use super::region::Region;
use crate::machine::{Function, Reg, forecast};
use crate::options::Direction;

/// An instruction with its registers, by the names that `-print-after-all` shows.
fn text(function: &Function, region: &Region, node: Node) -> String {
    let instruction = &function[region.insts[node]];
    let list = |regs: &[Reg]| regs.iter().map(Reg::to_string).collect::<Vec<_>>().join(", ");
    let equals = if instruction.defs.is_empty() { "" } else { " = " };
    format!("{}{equals}{} {}", list(&instruction.defs), instruction.name, list(&instruction.uses))
        .trim_end()
        .into()
}

/// Distance is latency less slack: above 0, the instruction cannot finish within its own slack.
pub fn table(function: &Function, region: &Region, order: &[Node], limit: u32) -> String {
    let dag = &region.dag;
    let mut table = String::from("  cycle  height  slack  distance  pressure  instruction\n");
    let mut clock = Clock::new(dag, Direction::Down);
    for (&node, pressure) in order.iter().zip(region.pressures(order)) {
        let (cycle, height, slack) = (clock.issue(node), dag.height[node], dag.slack(node));
        let distance = i64::from(dag.timing[node].latency) - i64::from(slack);
        let (pressure, text) = (forecast::in_registers(pressure), text(function, region, node));
        _ = writeln!(
            table,
            "  {cycle:5}  {height:6}  {slack:5}  {distance:8}  {pressure:8}  {text}"
        );
    }
    let [before, after] =
        [&region.original_order(), order].map(|order| cost::cycles(function, region, order, limit));
    _ = writeln!(
        table,
        "  {} cycles; cost {after:.2}, in the original order {before:.2}",
        clock.finish
    );
    table
}

/// The critical path is red, and edges other than true dependences are dashed.
pub fn dot(function: &Function, region: &Region) -> String {
    const CRITICAL: &str = ", color = red, penwidth = 2";
    let dag = &region.dag;
    let mut graph = DiGraph::<Node, Edge>::new();
    dag.nodes().for_each(|node| _ = graph.add_node(node));
    for (from, edges) in dag.successors.iter_enumerated() {
        let index = |node: Node| NodeIndex::new(node.index());
        edges.iter().for_each(|&edge| _ = graph.add_edge(index(from), index(edge.other), edge));
    }
    let describe_edge = |graph: &DiGraph<Node, Edge>, edge: EdgeReference<Edge>| {
        let (from, &Edge { other, kind, latency }) = (graph[edge.source()], edge.weight());
        let is_critical = dag.slack(other) == 0 && dag.depth[from] + latency == dag.depth[other];
        let style = if kind == Dependence::True { "solid" } else { "dashed" };
        format!(
            "label = \"{kind:?} {latency}\", style = {style}{}",
            if is_critical { CRITICAL } else { "" }
        )
    };
    let describe_node = |_, (_, &node): (NodeIndex, &Node)| {
        let colour = if dag.slack(node) == 0 { CRITICAL } else { "" };
        format!("label = {:?}, shape = box{colour}", text(function, region, node))
    };
    format!(
        "{:?}",
        Dot::with_attr_getters(
            &graph,
            &[Config::NodeNoLabel, Config::EdgeNoLabel],
            &describe_edge,
            &describe_node
        )
    )
}

/// A function's name as part of a file's: harmless, short enough, and still its own.
pub fn file_stem(function: &str) -> String {
    const MAX_LENGTH: usize = 100;
    let stem: String = function
        .chars()
        .filter(|c| c.is_ascii_alphanumeric() || *c == '_')
        .take(MAX_LENGTH)
        .collect();
    if stem == function {
        stem
    } else {
        format!("{stem}-{:016x}", FxBuildHasher.hash_one(function))
    }
}
