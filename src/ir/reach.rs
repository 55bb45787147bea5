//! All that a function does with one object, found by following the pointers into it.

use rustc_hash::FxHashSet;

use super::{Function, Handling, Op, Users, Value};
use crate::gpu::calls::MemoryCall;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    /// These four are neither volatile nor atomic. The last two are a `memcpy` or a `memmove`.
    Load,
    /// A store or a `memset`.
    Store,
    CopyFrom,
    CopyTo,
    /// A volatile or atomic access.
    Ordered,
    Lifetime,
    Compare,
    /// As this argument of a call.
    Passed(usize, Handling),
    /// Its address goes where it cannot be followed.
    Escapes,
}

#[derive(Clone, Copy)]
pub struct Use {
    pub user: Value,
    pub pointer: Value,
    pub usage: Usage,
}

#[derive(Default)]
pub struct Reach {
    /// The instructions that compute a pointer into it.
    pub pointers: Vec<Value>,
    pub uses: Vec<Use>,
}

impl Reach {
    pub fn of(function: &Function, users: &Users, roots: &[Value]) -> Reach {
        let (mut reach, mut pending) = (Reach::default(), roots.to_vec());
        let mut seen = FxHashSet::default();
        while let Some(pointer) = pending.pop() {
            // A user stands in the list once for each use, with no other in between.
            for repeats in users[pointer].chunk_by(|a, b| a == b) {
                let (user, data) = (repeats[0], &function[repeats[0]]);
                if !matches!(data.op, Op::Derive(_) | Op::Phi(_) | Op::Select | Op::Freeze) {
                    let indices =
                        (0..data.operands.len()).filter(|&index| data.operands[index] == pointer);
                    reach.uses.extend(indices.map(|index| Use {
                        user,
                        pointer,
                        usage: usage(function, user, index),
                    }));
                } else if seen.insert(user) {
                    reach.pointers.push(user);
                    pending.push(user);
                }
            }
        }
        reach
    }

    /// Whether a pointer into it passes a phi, a select or a freeze, where `Place` stops.
    pub fn is_merged(&self, function: &Function) -> bool {
        self.pointers.iter().any(|&pointer| !matches!(function[pointer].op, Op::Derive(_)))
    }
}

impl Usage {
    /// It neither changes the object nor lets anything else do so.
    pub fn only_reads(self) -> bool {
        matches!(
            self,
            Usage::Load | Usage::CopyFrom | Usage::Passed(_, Handling::Read | Handling::Copied)
        )
    }
}

fn usage(function: &Function, user: Value, index: usize) -> Usage {
    match (&function[user].op, index) {
        (Op::Load(access), _) | (Op::Store(access), 1) if access.is_ordered => Usage::Ordered,
        (Op::Load(_), _) => Usage::Load,
        (Op::Store(_), 1) => Usage::Store,
        (Op::Atomic(_), 0) => Usage::Ordered,
        (Op::Compare(_), _) => Usage::Compare,
        (Op::Call(call), _) => match (call.behaviour.memory, call.arguments.get(index)) {
            (Some(MemoryCall::Lifetime), _) => Usage::Lifetime,
            (Some(_), _) if function.is_volatile_call(user) => Usage::Ordered,
            (Some(MemoryCall::Fill), _) => Usage::Store,
            (Some(MemoryCall::Copy { .. }), _) if index == 0 => Usage::CopyTo,
            (Some(MemoryCall::Copy { .. }), _) => Usage::CopyFrom,
            (None, Some(&handling)) => Usage::Passed(index, handling),
            (None, None) => Usage::Escapes,
        },
        _ => Usage::Escapes,
    }
}
