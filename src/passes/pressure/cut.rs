//! Chooses what to keep across a point, as a minimum cut.
//!
//! Each value that is live at the point must either be kept, at the price of its registers, or be
//! recomputed later from its operands, at the price of an instruction; the same then holds for
//! those. Sixteen addresses that share one base are thus traded for that base, which no choice
//! made value by value would see.

use petgraph::Direction::{Incoming, Outgoing};
use petgraph::algo::dinics;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;

const NEVER: u64 = u64::MAX / (1 << 20);

/// A value, in a list that is closed under `operands`.
pub struct Candidate {
    pub is_needed: bool,
    pub keep_cost: u64,
    /// None if it cannot be recomputed.
    pub recompute_cost: Option<u64>,
    pub operands: Vec<usize>,
}

/// For each candidate, whether the cheapest choice recomputes it. Ties go to keeping.
pub fn recomputed(candidates: &[Candidate]) -> Vec<bool> {
    // A value is two vertices: `made` is on the sink's side if it is recomputed, and `available`
    // if anything there needs it. Cutting the edge between them is keeping it.
    let made = |index: usize| NodeIndex::new(2 * index);
    let available = |index: usize| NodeIndex::new(2 * index + 1);
    let (source, sink) = (made(candidates.len()), available(candidates.len()));
    let mut network = DiGraph::<(), u64>::new();
    (0..=sink.index()).for_each(|_| _ = network.add_node(()));
    // What is needed and cannot be recomputed is kept anyway, so it is free to all that read it.
    let is_open =
        |&index: &usize| !candidates[index].is_needed || candidates[index].recompute_cost.is_some();
    for index in (0..candidates.len()).filter(is_open) {
        let Candidate { is_needed, keep_cost, recompute_cost, ref operands } = candidates[index];
        network.add_edge(source, made(index), recompute_cost.unwrap_or(NEVER));
        network.add_edge(made(index), available(index), keep_cost);
        let operands = operands.iter().copied().filter(is_open);
        network.extend_with_edges(operands.map(|operand| (available(operand), made(index), NEVER)));
        network.extend_with_edges(is_needed.then_some((available(index), sink, NEVER)));
    }

    let (_, flows) = dinics(&network, source, sink);
    let mut reaches_sink = vec![false; network.node_count()];
    let mut pending = vec![sink];
    while let Some(vertex) = pending.pop() {
        if !std::mem::replace(&mut reaches_sink[vertex.index()], true) {
            let spare = network
                .edges_directed(vertex, Incoming)
                .filter(|e| flows[e.id().index()] < *e.weight());
            let used =
                network.edges_directed(vertex, Outgoing).filter(|e| flows[e.id().index()] > 0);
            pending.extend(spare.map(|edge| edge.source()).chain(used.map(|edge| edge.target())));
        }
    }
    (0..candidates.len()).map(|index| reaches_sink[made(index).index()]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cost(candidates: &[Candidate], recomputed: &[bool]) -> Option<u64> {
        let costs = candidates.iter().enumerate().map(|(index, candidate)| {
            let mut readers = candidates.iter().zip(recomputed);
            let is_read =
                readers.any(|(reader, &chosen)| chosen && reader.operands.contains(&index));
            match recomputed[index] {
                true => candidate.recompute_cost,
                false => Some(candidate.keep_cost * u64::from(candidate.is_needed || is_read)),
            }
        });
        costs.sum()
    }

    #[test]
    fn equals_the_best_of_all_choices() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let count = rng.usize(1..9);
            let candidate = |index| Candidate {
                is_needed: rng.bool(),
                keep_cost: rng.u64(0..12),
                recompute_cost: (rng.u8(0..4) > 0).then(|| rng.u64(0..5)),
                operands: (0..index).filter(|_| rng.u8(0..3) == 0).collect(),
            };
            let candidates: Vec<Candidate> = (0..count).map(candidate).collect();
            let choice =
                |bits: u32| (0..count).map(|index| bits >> index & 1 == 1).collect::<Vec<_>>();
            let best = (0..1 << count).filter_map(|bits| cost(&candidates, &choice(bits))).min();
            assert_eq!(cost(&candidates, &recomputed(&candidates)), best);
        }
    }
}
