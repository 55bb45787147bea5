//! Cheaper arithmetic with the same bits: a table of rewrites, and the passes that need more than one pattern.

mod bytes;
mod carries;
mod conversions;
pub mod division;
mod dot;
mod mirrors;
mod modulo;
pub mod powers;
mod reciprocal;
pub mod twins;
pub mod vector_sums;
mod wide_division;

pub use modulo::floored_remainder;

use std::cell::{OnceCell, RefCell, RefMut};

use super::ir_job::Job;
use super::registers::Budget;
use crate::graph::Flow;
use crate::ir::{Editor, Function, Users};

/// Each finds all its instances in a snapshot, and makes a step of each. No two change the same instruction.
const REWRITES: [fn(&mut Editor, &Context); 7] = [
    wide_division::rewrite,
    modulo::rewrite,
    carries::rewrite,
    dot::rewrite,
    conversions::from_narrow_integers,
    conversions::round_while_converting,
    mirrors::rewrite,
];

/// What the rewrites may ask.
struct Context<'a, 'job> {
    function: &'a Function,
    job: &'a Job<'job>,
    users: OnceCell<Users>,
    flow: OnceCell<Flow>,
    budget: OnceCell<RefCell<Budget>>,
}

impl Context<'_, '_> {
    fn users(&self) -> &Users {
        self.users.get_or_init(|| self.function.users())
    }

    fn budget(&self) -> RefMut<'_, Budget> {
        self.budget.get_or_init(|| Budget::of(self.function, self.job).into()).borrow_mut()
    }

    fn flow(&self) -> &Flow {
        self.flow.get_or_init(|| Flow::compute(&self.function.cfg))
    }
}

pub fn run(editor: &mut Editor, job: &mut Job) {
    let context = Context {
        function: editor.function,
        job,
        users: OnceCell::new(),
        flow: OnceCell::new(),
        budget: OnceCell::new(),
    };
    for rewrite in REWRITES {
        rewrite(editor, &context);
    }
}
