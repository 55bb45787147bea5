//! The grid covers the loops that stride by it, so that each makes one trip at most.
//!
//! The test is the loop's own, at the end of its first trip.

use super::entry::Entry;
use super::{Fact, Worth};
use crate::gpu::Level;
use crate::ir::{Binary, Edit, Editor, ExitTest, Op, Relation, Type, Value, strides_by_grid};
use crate::passes::loops::survey::{Body, Survey};

const CHANCE: f64 = 0.6;
/// What a loop costs that makes one trip: its counter, its test and its registers.
const SAVED: f64 = 4.0;
const TEST: f64 = 2.0;

/// It goes on while `start + step relation bound`.
struct Once {
    branch: Value,
    /// What the branch's condition is when it leaves.
    leaves_on: bool,
    start: Value,
    step: Value,
    relation: Relation,
    bound: Value,
}

struct Covering {
    loops: Vec<Once>,
    saved: f64,
}

/// `finest` is the smallest group of threads that may differ from others in the answer.
pub fn find(survey: &Survey, entry: &Entry, finest: Level) -> Option<Box<dyn Fact>> {
    let mut covering = Covering { loops: vec![], saved: 0.0 };
    let is_known = |value| entry.level(value).is_some_and(|level| level <= finest);
    let is_covered = |body: &&Body| {
        strides_by_grid(survey.function, body.header())
            && survey.function.seldom_repeats(&survey.flow, body.id)
    };
    for body in survey.bodies().iter().filter(is_covered) {
        let Some(once) = Once::find(survey, body) else { continue };
        if [once.start, once.step, once.bound].into_iter().all(is_known) {
            covering.loops.push(once);
            // LLVM computes before a loop all that it does not change, on every path, and keeps it in registers.
            let share = if body.is_innermost { 0.0 } else { NEST_SHARE };
            covering.saved += SAVED + share * survey.static_work();
        }
    }
    (!covering.loops.is_empty()).then(|| Box::new(covering) as _)
}

/// Of a kernel's work, for each such loop that holds another. A guess.
const NEST_SHARE: f64 = 0.05;

impl Once {
    fn find(survey: &Survey, body: &Body) -> Option<Once> {
        let function = survey.function;
        let (_, [if_true, _]) = function.two_way_branch(body.latch)?;
        ExitTest::find(function, &survey.flow, body.id, body.latch)?
            .both_ways()
            .into_iter()
            .find_map(|test| {
                let (Op::Binary(Binary::Add, _), &[a, b]) =
                    (&function[test.left].op, &function[test.left].operands[..])
                else {
                    return None;
                };
                let (counter, step) = if function[a].block == Some(body.header())
                    && matches!(function[a].op, Op::Phi(_))
                {
                    (a, b)
                } else {
                    (b, a)
                };
                let (start, _) =
                    function.incoming(counter).find(|&(_, from)| from == body.entry)?;
                (function[counter].block == Some(body.header())).then_some(Once {
                    branch: function.terminator(body.latch),
                    leaves_on: if_true != body.header(),
                    start,
                    step,
                    relation: test.relation,
                    bound: test.right,
                })
            })
    }
}

impl Fact for Covering {
    fn name(&self) -> &'static str {
        "the grid covers its loops"
    }

    fn worth(&self) -> Worth {
        Worth { chance: CHANCE, saved: self.saved, test: TEST * self.loops.len() as f64 }
    }

    fn test(&self, entry: &mut Entry, editor: &mut Editor) -> Vec<Value> {
        let ends = |once: &Once| {
            let [start, step, bound] =
                [once.start, once.step, once.bound].map(|it| entry.compute(editor, it));
            let mut code = editor.before(entry.start);
            let next = code.binary(Binary::Add, start, step);
            code.compare(once.relation.negated(), next, bound)
        };
        self.loops.iter().map(ends).collect()
    }

    fn apply(&self, _: &mut Entry, editor: &mut Editor) {
        for once in &self.loops {
            let to = editor.before(once.branch).integer(Type::BOOL, once.leaves_on.into());
            editor.edit(Edit::SetOperand { user: once.branch, index: 0, to });
        }
    }
}
