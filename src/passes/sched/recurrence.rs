//! What a loop adds to the critical path of a region.

use index_vec::IndexVec;

use super::dag::{Dependence, Edge, Node};
use super::region::{Region, Value};
use crate::options::Options;

/// For each node, the cycles that hang on it beyond its height in the region alone.
pub fn extra_heights(region: &Region, options: &Options) -> IndexVec<Node, u32> {
    let dag = &region.dag;
    let mut heights = dag.height.clone();
    if options.enable_cyclic_critical_path {
        for &(first, last) in &region.carried {
            let next_iteration =
                region.values[first].readers.iter().map(|&reader| dag.height[reader]).max();
            if let Some((writer, onward)) = region.values[last].writer.zip(next_iteration) {
                heights[writer] = heights[writer].max(dag.timing[writer].latency + onward);
            }
        }
        for (node, edges) in dag.predecessors.iter_enumerated().rev() {
            for edge in edges {
                heights[edge.other] = heights[edge.other].max(heights[node] + edge.latency);
            }
        }
    }
    for &(first, last) in &region.carried {
        let members = recurrence(region, first, last);
        // Every iteration waits for the whole chain of the one before.
        let latency: u32 = members.iter().map(|&node| dag.timing[node].latency).sum();
        if members.len() <= options.recurrence_chain_limit as usize {
            members.iter().for_each(|&node| heights[node] += latency);
        }
    }
    heights.iter().zip(&dag.height).map(|(cyclic, plain)| cyclic - plain).collect()
}

/// The nodes through which a carried value flows into its own next value.
fn recurrence(region: &Region, first: Value, last: Value) -> Vec<Node> {
    let dag = &region.dag;
    let reach = |mut pending: Vec<Node>, edges: &IndexVec<Node, Vec<Edge>>| {
        let mut seen = dag.map(false);
        while let Some(node) = pending.pop() {
            if !std::mem::replace(&mut seen[node], true) {
                pending.extend(
                    edges[node].iter().filter(|e| e.kind == Dependence::True).map(|e| e.other),
                );
            }
        }
        seen
    };
    let after_first = reach(region.values[first].readers.to_vec(), &dag.successors);
    let before_last = reach(region.values[last].writer.into_iter().collect(), &dag.predecessors);
    dag.nodes().filter(|&node| after_first[node] && before_last[node]).collect()
}
