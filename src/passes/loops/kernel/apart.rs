//! No thread of the launch writes what a loop with a barrier loads.
//!
//! Only such a load may cross a barrier, and so [run a trip ahead](crate::passes::loops::ahead). The test compares
//! the [extents](super::extent) of the loads with those of all the kernel's writes.

use super::entry::Entry;
use super::extent::{Extent, Extents, Source};
use super::{Fact, Worth, runs};
use crate::gpu::Space;
use crate::ir::{Binary, Edit, Editor, Relation, Value};
use crate::passes::loops::streams::{Obstacle, Streams};
use crate::passes::loops::survey::Survey;
use crate::passes::read_only::global_writes;

const CHANCE: f64 = 0.9;
/// The share of a trip that its wait takes. A guess.
const WAITING_SHARE: f64 = 0.4;
const MAX_PAIRS: usize = 8;
/// The instructions that compare two extents.
const TEST: f64 = 6.0;

struct Apart {
    extents: Extents,
    loads: Vec<(Value, Extent)>,
    writes: Vec<Extent>,
    saved: f64,
}

pub fn find(survey: &Survey, entry: &Entry) -> Option<Box<dyn Fact>> {
    let (function, bodies) = (survey.function, survey.bodies());
    let source = Source { survey, entry, bodies: &bodies };
    let mut with_barriers = bodies
        .iter()
        .filter(|body| survey.instructions(&body.blocks).any(|at| function.is_block_barrier(at)))
        .peekable();
    with_barriers.peek()?;
    let mut extents = Extents::default();
    let writes = global_writes(function, survey.spaces())?;
    let writes =
        writes.iter().map(|(_, write)| extents.add(&source, write)).collect::<Option<_>>()?;
    let mut apart = Apart { extents, loads: vec![], writes, saved: 0.0 };
    for body in with_barriers {
        let Some(streams) = Streams::new(survey, body) else { continue };
        let held_back = streams
            .candidates()
            .filter(|load| matches!(streams.with(load), Err(Obstacle::Passing(_))));
        let mut extents = apart.extents.clone();
        let loads = held_back.map(|load| {
            let extent = extents.add(&source, &function.effect(load.at).accesses().next()?)?;
            let is_written = apart.writes.iter().any(|write| write.base == extent.base);
            (load.space == Space::Global && !is_written).then_some((load.at, extent))
        });
        let Some(loads) = loads.collect::<Option<Vec<_>>>() else { continue };
        if !loads.is_empty() && (apart.loads.len() + loads.len()) * apart.writes.len() <= MAX_PAIRS
        {
            apart.loads.extend(loads);
            apart.extents = extents;
            apart.saved += WAITING_SHARE
                * survey.instructions(&body.blocks).map(|at| runs(survey, at)).sum::<f64>();
        }
    }
    (!apart.loads.is_empty()).then(|| Box::new(apart) as _)
}

impl Fact for Apart {
    fn name(&self) -> &'static str {
        "it writes nothing that its loops with barriers read"
    }

    fn worth(&self) -> Worth {
        let pairs = self.loads.len() * self.writes.len();
        Worth { chance: CHANCE, saved: self.saved, test: self.extents.cost() + TEST * pairs as f64 }
    }

    fn test(&self, entry: &mut Entry, editor: &mut Editor) -> Vec<Value> {
        let (bounds, are_small) = self.extents.compute(entry, editor);
        let mut ends = |extent: &Extent| {
            let base = entry.compute(editor, extent.base);
            extent.ends(&mut editor.before(entry.start), base, &bounds)
        };
        let read: Vec<_> = self.loads.iter().map(|(_, extent)| ends(extent)).collect();
        let written: Vec<_> = self.writes.iter().map(ends).collect();
        let (mut code, mut conditions) = (editor.before(entry.start), vec![are_small]);
        for ([a_low, a_high], [b_low, b_high]) in
            read.iter().flat_map(|&a| written.iter().map(move |&b| (a, b)))
        {
            let at_most = Relation::LessOrEqual { signed: true };
            let ways = [code.compare(at_most, a_high, b_low), code.compare(at_most, b_high, a_low)];
            conditions.push(code.binary(Binary::Or, ways[0], ways[1]));
        }
        conditions
    }

    fn apply(&self, _: &mut Entry, editor: &mut Editor) {
        editor.edits(self.loads.iter().map(|&(load, _)| Edit::MarkInvariant(load)).collect());
    }
}
