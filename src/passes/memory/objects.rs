//! Tells pointers apart by the `noalias` parameters that they are based on.

use rustc_hash::FxHashSet;

use crate::ir::{Function, Op, Passing, Place, Value};

/// How many phis and selects are followed to find a pointer's objects.
const MAX_TRACED: usize = 16;

/// What a pointer may be based on: parameters, variables, and pointers within parameters. None if anything else.
pub type Objects = Option<Vec<Value>>;

/// Whether two sets of objects have none in common, and of each two, nothing else may reach one.
pub fn are_restricted(function: &Function, a: &Objects, b: &Objects) -> bool {
    let are_apart =
        |a, b| a != b && (function.restricted.contains(a) || function.restricted.contains(b));
    let (Some(a), Some(b)) = (a, b) else { return false };
    a.iter().all(|a| b.iter().all(|b| are_apart(a, b)))
}

pub fn objects(function: &Function, pointer: Value) -> Objects {
    let (mut pending, mut seen, mut found) = (vec![pointer], FxHashSet::default(), vec![]);
    while let Some(pointer) = pending.pop() {
        let base = Place::of(function, pointer).base;
        if !seen.insert(base) {
            continue;
        }
        let data = &function[base];
        let is_from_host = || {
            function[Place::of(function, data.operands[0]).base].op
                == Op::Argument(Passing::ReadOnlyCopy)
        };
        match data.op {
            _ if seen.len() > MAX_TRACED => return None,
            Op::Phi(_) => pending.extend(&data.operands),
            Op::Select => pending.extend(&data.operands[1..]),
            Op::Argument(_) | Op::Address(_) => found.push(base),
            Op::Load(_) if is_from_host() => found.push(base),
            _ => return None,
        }
    }
    Some(found)
}
