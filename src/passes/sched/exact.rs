//! Branch and bound over the orders of a region: first the least pressure, then the shortest
//! length within a pressure limit.
//!
//! Both searches start from a known order, count the nodes that they visit against a budget, and
//! return the best order so far when it runs out. They recurse once per instruction, which
//! [`NodeSet::CAPACITY`] bounds.

use index_vec::IndexVec;
use rustc_hash::{FxHashMap, FxHashSet};

use super::closure::{Closure, NodeSet};
use super::dag::Node;
use super::progress::{Clock, Tracker};
use super::region::Region;
use super::superiority;
use crate::options::Direction;

/// The best order found.
pub struct Found {
    pub order: Vec<Node>,
    /// Whether there is none better.
    pub is_proved: bool,
    pub visited: u64,
}

struct OutOfBudget;

struct Budget {
    spent: u64,
    limit: u64,
}

impl Budget {
    fn spend(&mut self) -> Result<(), OutOfBudget> {
        if self.spent >= self.limit {
            return Err(OutOfBudget);
        }
        self.spent += 1;
        Ok(())
    }
}

fn ready(required: &IndexVec<Node, NodeSet>, done: NodeSet) -> impl Iterator<Item = Node> {
    required.indices().filter(move |&node| !done.contains(node) && required[node].is_subset(done))
}

pub fn least_pressure(
    region: &Region,
    known: Vec<Node>,
    budget: u64,
    use_superiority: bool,
) -> Found {
    let mut found = Found { order: known, is_proved: false, visited: 0 };
    if found.order.len() > NodeSet::CAPACITY {
        return found;
    }
    let mut closure = Closure::of(&region.dag);
    if use_superiority && region.peak(&found.order) > pressure_floor(region, &closure) {
        superiority::add_edges(region, &mut closure);
    }
    let floor = pressure_floor(region, &closure);
    // A region that is hard from one end is often easy from the other.
    for (direction, required, limit) in
        [(Direction::Up, &closure.after, budget / 2), (Direction::Down, &closure.before, budget)]
    {
        let budget = Budget { spent: found.visited, limit };
        let mut search =
            PressureSearch { required, dead_ends: FxHashSet::default(), path: vec![], budget };
        while !found.is_proved {
            let peak = region.peak(&found.order);
            let tracker = &mut Tracker::new(region, direction);
            match if peak <= floor {
                Ok(false)
            } else {
                search.extend(tracker, NodeSet::default(), peak - 1)
            } {
                Ok(true) => found.order = std::mem::take(&mut search.path),
                Ok(false) => found.is_proved = true,
                Err(OutOfBudget) => break,
            }
            if direction == Direction::Up && !found.is_proved {
                found.order.reverse();
            }
        }
        found.visited = search.budget.spent;
    }
    found
}

/// A pressure that no order stays below: what must be live at the end, or just after some node.
fn pressure_floor(region: &Region, closure: &Closure) -> u32 {
    let readers: Vec<NodeSet> =
        region.values.iter().map(|value| value.readers.iter().copied().collect()).collect();
    let just_after = |node: Node| {
        let live = region.values.iter().zip(&readers).filter(|&(value, &readers)| {
            let is_written =
                value.writer.is_none_or(|writer| closure.before[node].contains(writer));
            value.writer == Some(node)
                || is_written && (value.live_out || !(readers & closure.after[node]).is_empty())
        });
        region.through + live.map(|(value, _)| value.weight).sum::<u32>()
    };
    region.dag.nodes().map(just_after).fold(Tracker::new(region, Direction::Up).pressure, u32::max)
}

struct PressureSearch<'a> {
    /// For each node, all that must be scheduled before it, counting from the search's end.
    required: &'a IndexVec<Node, NodeSet>,
    /// The pressure beyond a set does not depend on its order, and the bound only falls, so a set
    /// that failed once fails for good.
    dead_ends: FxHashSet<NodeSet>,
    path: Vec<Node>,
    budget: Budget,
}

impl PressureSearch<'_> {
    /// Completes `path` without passing `bound`, if that is possible.
    fn extend(
        &mut self,
        tracker: &mut Tracker,
        done: NodeSet,
        bound: u32,
    ) -> Result<bool, OutOfBudget> {
        if self.path.len() == self.required.len() {
            return Ok(true);
        } else if self.dead_ends.contains(&done) {
            return Ok(false);
        }
        self.budget.spend()?;
        let fitting = ready(self.required, done).filter(|&node| tracker.at(node) <= bound);
        let mut choices: Vec<(i32, Node)> =
            fitting.map(|node| (tracker.change(node), node)).collect();
        choices.sort_unstable();
        // A node that raises nothing now would raise nothing later, so there is no point in waiting.
        if choices.first().is_some_and(|&(change, _)| change <= 0) {
            choices.truncate(1);
        }
        for (_, node) in choices {
            tracker.advance(node);
            self.path.push(node);
            if self.extend(tracker, done.with(node), bound)? {
                return Ok(true);
            }
            self.path.pop();
            tracker.retreat(node);
        }
        self.dead_ends.insert(done);
        Ok(false)
    }
}

/// `known` must keep to `limit`.
pub fn shortest(region: &Region, known: Vec<Node>, limit: u32, budget: u64) -> Found {
    if known.len() > NodeSet::CAPACITY {
        return Found { order: known, is_proved: false, visited: 0 };
    }
    let mut search = LengthSearch {
        region,
        required: Closure::of(&region.dag).before,
        tracker: Tracker::new(region, Direction::Down),
        limit,
        seen: FxHashMap::default(),
        path: vec![],
        best_length: region.length(&known),
        best: known,
        budget: Budget { spent: 0, limit: budget },
    };
    let is_proved =
        search.extend(&Clock::new(&region.dag, Direction::Down), NodeSet::default()).is_ok();
    Found { order: search.best, is_proved, visited: search.budget.spent }
}

struct LengthSearch<'a> {
    region: &'a Region,
    required: IndexVec<Node, NodeSet>,
    tracker: Tracker<'a>,
    limit: u32,
    /// For each scheduled set, the clocks with which it has been explored.
    seen: FxHashMap<NodeSet, Vec<Vec<u32>>>,
    path: Vec<Node>,
    best: Vec<Node>,
    best_length: u32,
    budget: Budget,
}

impl LengthSearch<'_> {
    fn extend(&mut self, clock: &Clock, done: NodeSet) -> Result<(), OutOfBudget> {
        if self.length_floor(clock, done) >= self.best_length || self.is_dominated(clock, done) {
            return Ok(());
        } else if self.path.len() == self.required.len() {
            (self.best, self.best_length) = (self.path.clone(), clock.finish);
            return Ok(());
        }
        let mut choices: Vec<Node> = ready(&self.required, done)
            .filter(|&node| self.tracker.at(node) <= self.limit)
            .collect();
        let height = &self.region.dag.height;
        choices.sort_by_key(|&node| {
            (clock.operand_wait(node).max(clock.unit_wait(node)), u32::MAX - height[node])
        });
        for node in choices {
            self.budget.spend()?;
            let mut next = clock.clone();
            next.issue(node);
            self.tracker.advance(node);
            self.path.push(node);
            self.extend(&next, done.with(node))?;
            self.path.pop();
            self.tracker.retreat(node);
        }
        Ok(())
    }

    /// No completion is shorter than its critical path, its issue slots or its busiest unit allow.
    fn length_floor(&self, clock: &Clock, done: NodeSet) -> u32 {
        let dag = &self.region.dag;
        let (mut floor, mut slot) = (clock.finish, clock.now);
        let mut unit_free = clock.unit_free.map(|free| free.max(clock.now));
        let mut last_on_unit = clock.unit_free.map(|_| 0);
        for node in dag.nodes().filter(|&node| !done.contains(node)) {
            floor = floor.max(clock.operands_ready[node].max(clock.now) + dag.height[node]);
            slot += u32::from(dag.timing[node].latency > 0);
            if let Some((unit, cycles)) = dag.timing[node].reservation {
                unit_free[unit as usize] += cycles;
                last_on_unit[unit as usize] = last_on_unit[unit as usize].max(cycles);
            }
        }
        // The last instruction on a unit need not wait out its own reservation.
        let units = unit_free.iter().zip(last_on_unit).filter(|&(_, last)| last > 0);
        units.map(|(free, last)| free - last + 1).fold(floor.max(slot), u32::max)
    }

    /// Whether the same set was explored before with nothing later on its clock. If not, records it.
    fn is_dominated(&mut self, clock: &Clock, done: NodeSet) -> bool {
        let waiting = self.required.indices().filter(|&node| !done.contains(node));
        let times = waiting
            .map(|node| clock.operands_ready[node])
            .chain(clock.unit_free)
            .chain([clock.now]);
        let times: Vec<u32> = times.map(|time| time.max(clock.now)).chain([clock.finish]).collect();
        let earlier = self.seen.entry(done).or_default();
        let is_dominated =
            earlier.iter().any(|old| old.iter().zip(&times).all(|(old, new)| old <= new));
        earlier.extend((!is_dominated).then_some(times));
        is_dominated
    }
}

#[cfg(test)]
mod tests {
    use super::super::dag::{Dag, Dependence, Edge};
    use super::super::region::ValueData;
    use super::*;
    use crate::gpu::Unit;
    use crate::machine::{Inst, Timing};

    /// Up to ten nodes, with mixed widths, live-ins, live-outs, unread results and order edges.
    fn random_region(seed: u64) -> Region {
        let mut rng = fastrand::Rng::with_seed(seed);
        let fresh = |rng: &mut fastrand::Rng, writer| ValueData {
            weight: [0, 1, 2, 2, 4, 8][rng.usize(..6)],
            writer,
            readers: Default::default(),
            live_out: rng.u8(..5) == 0,
        };
        let mut values: Vec<ValueData> =
            (0..rng.usize(..4)).map(|_| fresh(&mut rng, None)).collect();
        let (mut timing, mut predecessors): (IndexVec<Node, Timing>, _) =
            (IndexVec::new(), IndexVec::new());
        for node in (0..rng.usize(1..=10)).map(Node::new) {
            let mut edges = vec![];
            for _ in 0..rng.usize(..4).min(values.len()) {
                let index = rng.usize(..values.len());
                let value = &mut values[index];
                value.readers.extend((value.readers.last() != Some(&node)).then_some(node));
                edges.extend(value.writer.map(|other| Edge {
                    other,
                    kind: Dependence::True,
                    latency: timing[other].latency,
                }));
            }
            if node > 0 && rng.u8(..3) == 0 {
                edges.push(Edge {
                    other: Node::new(rng.usize(..node.index())),
                    kind: Dependence::Anti,
                    latency: rng.u32(..2),
                });
            }
            predecessors.push(edges);
            let latency = [0, 1, 4, 4, 9, 30][rng.usize(..6)];
            let reservations =
                [None, Some((Unit::Integer, 2)), Some((Unit::Memory, rng.u32(1..6)))];
            timing.push(Timing {
                latency,
                reservation: reservations[rng.usize(..3)].filter(|_| latency > 0),
            });
            for _ in 0..[0, 1, 1, 1, 2][rng.usize(..5)] {
                values.push(fresh(&mut rng, Some(node)));
            }
        }
        values.retain(|value| value.writer.is_some() || !value.readers.is_empty());
        let insts = timing.indices().map(|node| Inst::new(node.index())).collect();
        Region::new(insts, Dag::from_edges(predecessors, timing), values.into(), rng.u32(..3))
    }

    /// The pressure just after the last node of a prefix, by recount.
    fn recount(region: &Region, prefix: &[Node]) -> u32 {
        let is_live = |value: &&ValueData| {
            let is_wanted =
                value.live_out || value.readers.iter().any(|reader| !prefix.contains(reader));
            value.writer == prefix.last().copied()
                || is_wanted && value.writer.is_none_or(|w| prefix.contains(&w))
        };
        region.through + region.values.iter().filter(is_live).map(|value| value.weight).sum::<u32>()
    }

    /// Calls `visit` with every legal order, its peak and its length.
    fn enumerate(
        region: &Region,
        prefix: &mut Vec<Node>,
        peak: u32,
        clock: &Clock,
        visit: &mut dyn FnMut(&[Node], u32, u32),
    ) {
        if prefix.len() == region.insts.len() {
            return visit(prefix, peak, clock.finish);
        }
        for node in region.dag.nodes() {
            if !prefix.contains(&node)
                && region.dag.predecessors[node].iter().all(|edge| prefix.contains(&edge.other))
            {
                let mut next = clock.clone();
                next.issue(node);
                prefix.push(node);
                enumerate(region, prefix, peak.max(recount(region, prefix)), &next, visit);
                prefix.pop();
            }
        }
    }

    #[test]
    fn equals_brute_force_on_ten_thousand_regions() {
        let (mut improved, mut edges) = (0, 0);
        for seed in 0..10_000 {
            let region = random_region(seed);
            let mut superior = Closure::of(&region.dag);
            edges += superiority::add_edges(&region, &mut superior);
            // The shortest length at each peak, and the least peak that the added edges allow.
            let mut lengths = std::collections::BTreeMap::new();
            let mut least_superior = u32::MAX;
            let start = Clock::new(&region.dag, Direction::Down);
            enumerate(&region, &mut vec![], 0, &start, &mut |order, peak, length| {
                lengths
                    .entry(peak)
                    .and_modify(|best: &mut u32| *best = length.min(*best))
                    .or_insert(length);
                let obeys = |index: usize| {
                    superior.before[order[index]]
                        .is_subset(order[..index].iter().copied().collect())
                };
                if peak < least_superior && (0..order.len()).all(obeys) {
                    least_superior = peak;
                }
            });
            let least = *lengths.keys().next().unwrap();
            assert_eq!(least_superior, least, "seed {seed}");
            improved += usize::from(least < region.peak(&region.original_order()));

            for use_superiority in [false, true] {
                let lean =
                    least_pressure(&region, region.original_order(), u64::MAX, use_superiority);
                assert_eq!(
                    (region.peak(&lean.order), lean.is_proved),
                    (least, true),
                    "seed {seed}"
                );
                let limit = least + if use_superiority { seed as u32 % 7 } else { 0 };
                let short = shortest(&region, lean.order, limit, u64::MAX);
                let expected = lengths.range(..=limit).map(|(_, &length)| length).min();
                assert_eq!(
                    (Some(region.length(&short.order)), short.is_proved),
                    (expected, true),
                    "seed {seed}"
                );
                assert!(region.peak(&short.order) <= limit, "seed {seed}");
            }
        }
        assert!(improved > 2000 && edges > 10_000, "{improved} improved, {edges} edges");
    }

    #[test]
    fn a_spent_budget_leaves_the_best_order_so_far() {
        let mut unproved = 0;
        for region in (0..500).map(random_region) {
            let original = region.original_order();
            let lean = least_pressure(&region, original.clone(), 4, false);
            assert!(lean.visited <= 4 && region.peak(&lean.order) <= region.peak(&original));
            let short = shortest(&region, original.clone(), u32::MAX, 4);
            assert!(short.visited <= 4 && region.length(&short.order) <= region.length(&original));
            unproved += usize::from(!lean.is_proved && !short.is_proved);
        }
        assert!(unproved > 20);
    }
}
