//! The divisors that are the same for a whole launch are powers of two.

use std::collections::BTreeMap;

use super::entry::Entry;
use super::{Fact, Worth};
use crate::gpu::Level;
use crate::ir::{Editor, Value};
use crate::passes::arithmetic::powers::{Power, divisor_of, is_power};
use crate::passes::loops::survey::Survey;

/// That one divisor is, and that each further one then is too.
const CHANCES: [f64; 2] = [0.5, 0.8];
/// About how many SASS instructions a division loses. In a loop it counts once, since its reciprocal is computed before that.
const SAVED: f64 = 12.0;
const TEST: f64 = 4.0;

struct Powers {
    /// The divisions and remainders of each divisor.
    divisions: BTreeMap<Value, Vec<Value>>,
    saved: f64,
}

pub fn find(survey: &Survey, entry: &Entry) -> Option<Box<dyn Fact>> {
    let mut powers = Powers { divisions: BTreeMap::new(), saved: 0.0 };
    for at in survey.function.values.indices() {
        if let Some(divisor) = divisor_of(survey.function, at)
            && survey.function.integer(divisor).is_none()
            && entry.level(divisor) == Some(Level::Grid)
        {
            powers.divisions.entry(divisor).or_default().push(at);
            powers.saved += SAVED;
        }
    }
    (!powers.divisions.is_empty()).then(|| Box::new(powers) as _)
}

impl Fact for Powers {
    fn name(&self) -> &'static str {
        "its divisors are powers of two"
    }

    fn worth(&self) -> Worth {
        let count = self.divisions.len() as f64;
        Worth {
            chance: CHANCES[0] * CHANCES[1].powf(count - 1.0),
            saved: self.saved,
            test: TEST * count,
        }
    }

    fn test(&self, entry: &mut Entry, editor: &mut Editor) -> Vec<Value> {
        let test = |&divisor: &Value| {
            let divisor = entry.compute(editor, divisor);
            is_power(&mut editor.before(entry.start), divisor)
        };
        self.divisions.keys().map(test).collect()
    }

    fn apply(&self, entry: &mut Entry, editor: &mut Editor) {
        for (&divisor, divisions) in &self.divisions {
            let divisor = entry.compute(editor, divisor);
            let power = Power::new(&mut editor.before(entry.start), divisor);
            divisions.iter().for_each(|&at| power.replace(editor, at));
        }
    }
}
