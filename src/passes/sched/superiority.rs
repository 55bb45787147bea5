//! Static superiority: edges that keep at least one order of least pressure.
//!
//! A is superior to B if, in any order that has B first, swapping the two is legal and raises the
//! pressure nowhere. Then A may as well go first, and the search need not try the other way. Edges
//! are added one at a time, because each can undo the reason for another. They say nothing about
//! length, so the search for that does not use them.

use super::closure::{Closure, NodeSet};
use super::dag::Node;
use super::region::{Region, ValueData};

/// Adds edges until no more are found, and returns how many.
pub fn add_edges(region: &Region, closure: &mut Closure) -> usize {
    let mut added = 0;
    loop {
        let known = added;
        for a in region.dag.nodes() {
            for b in region.dag.nodes() {
                if closure.are_independent(a, b) && is_superior(region, closure, a, b) {
                    closure.add_edge(a, b);
                    added += 1;
                }
            }
        }
        if added == known {
            return added;
        }
    }
}

fn is_superior(region: &Region, closure: &Closure, a: Node, b: Node) -> bool {
    if !closure.before[a].is_subset(closure.before[b])
        || !closure.after[b].is_subset(closure.after[a])
    {
        return false;
    }
    let weigh = |node: Node, counts: &dyn Fn(&ValueData) -> bool| -> u32 {
        let values = region.touched[node].iter().map(|&value| &region.values[value]);
        values.filter(|value| counts(value)).map(|value| value.weight).sum()
    };
    let results = |node| weigh(node, &|value| value.writer == Some(node) && value.ends() > 1);
    let unread = |node| weigh(node, &|value| value.ends() == 1);
    let dies_at = |value: &ValueData, node, other| {
        value.writer != Some(node) && !value.live_out && !value.readers.contains(&other)
    };
    let readers = |value: &ValueData| value.readers.iter().copied().collect::<NodeSet>();

    // Between the two places, B's operands live longer unless something after A reads them anyway,
    // and A's die sooner only if all their other readers are sure to be done.
    let lengthened =
        weigh(b, &|value| dies_at(value, b, a) && (readers(value) & closure.after[a]).is_empty());
    let shortened = weigh(a, &|value| {
        dies_at(value, a, b) && readers(value).is_subset(closure.before[b].with(a))
    });
    // Unread results count only at their own place. At the second, nothing can make up for B's.
    unread(b) <= unread(a)
        && results(a) + unread(a) + lengthened <= results(b) + unread(b) + shortened
}
