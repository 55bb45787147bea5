//! Seeded random graphs, and the plain reachability that tests define everything else by.

use index_vec::IndexVec;

use super::{Block, Cfg};

/// A graph of up to `max_blocks` blocks. It may be irreducible, endless or partly unreachable.
pub fn graph(seed: u64, max_blocks: usize) -> Cfg {
    let mut rng = fastrand::Rng::with_seed(seed);
    let count = rng.usize(2..=max_blocks);
    let backward_percent = rng.u32(0..40);
    let mut edges = vec![];
    for from in 0..count - 1 {
        for _ in 0..[0, 1, 1, 1, 2, 2, 2, 2, 2, 3][rng.usize(usize::from(from == 0)..10)] {
            let to = if from > 0 && rng.u32(0..100) < backward_percent {
                rng.usize(1..=from)
            } else {
                rng.usize(from + 1..count.min(from + 5))
            };
            edges.push((from, to));
        }
    }
    Cfg::from_edges(count, &edges)
}

/// The blocks on the paths from `start` that do not touch `avoid`.
pub fn reachable(cfg: &Cfg, start: Block, avoid: Option<Block>) -> IndexVec<Block, bool> {
    let mut seen = cfg.map(false);
    let mut pending = vec![start];
    while let Some(block) = pending.pop() {
        if Some(block) != avoid && !std::mem::replace(&mut seen[block], true) {
            pending.extend(cfg.successors(block));
        }
    }
    seen
}
