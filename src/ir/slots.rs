//! Groups of stack slots whose every access is known.
//!
//! A slot is an `alloca` or the function's own copy of a `byval` argument. Slots that meet in a
//! `select` or a phi defeat SROA; they form one group, with all pointers into them. A group is
//! private if those pointers lead nowhere else and nothing but loads and stores looks at them. Then
//! only its own loads can see what is stored in it.

use index_vec::IndexVec;
use petgraph::unionfind::UnionFind;

use super::{Function, Op, Passing, Type, Value};
use crate::gpu::calls::MemoryCall;

/// A group is named by one of its pointers.
pub type Group = Value;

pub enum Use {
    Reads(Group),
    /// Lifetime markers count: they make the contents undefined.
    Writes(Group),
}

pub struct Slots {
    /// For each pointer into a private group, that group.
    groups: IndexVec<Value, Option<Group>>,
}

impl Slots {
    pub fn compute(function: &Function) -> Slots {
        let is_pointer = |value: Value| matches!(function[value].ty, Type::Pointer(_));
        let derives = |value: Value| {
            is_pointer(value)
                && matches!(function[value].op, Op::Derive(_) | Op::Select | Op::Phi(_))
        };
        let mut sets = UnionFind::new(function.values.len());
        for value in function.values.indices().filter(|&value| derives(value)) {
            for &source in function[value].operands.iter().filter(|&&operand| is_pointer(operand)) {
                sets.union(value.index(), source.index());
            }
        }
        let group = |value: Value| Value::new(sets.find(value.index()));

        let mut is_open = function.map(false);
        for (value, data) in function.values.iter_enumerated().filter(|&(value, _)| !derives(value))
        {
            is_open[group(value)] |=
                !matches!(data.op, Op::Alloca(_) | Op::Argument(Passing::Copy));
            for (index, &operand) in data.operands.iter().enumerate() {
                is_open[group(operand)] |=
                    address(function, value).is_none_or(|(at, _)| at != index);
            }
        }
        Slots {
            groups: function
                .values
                .indices()
                .map(|v| Some(group(v)).filter(|&g| is_pointer(v) && !is_open[g]))
                .collect(),
        }
    }

    /// The private group that a value points into.
    pub fn group(&self, pointer: Value) -> Option<Group> {
        self.groups[pointer]
    }

    /// What an instruction does to a private group, if anything.
    pub fn access(&self, function: &Function, value: Value) -> Option<Use> {
        let (operand, kind) = address(function, value)?;
        self.groups[function[value].operands[operand]].map(kind)
    }
}

type UseKind = fn(Group) -> Use;

/// The operand that a plain access takes its address from, and the kind of access.
fn address(function: &Function, value: Value) -> Option<(usize, UseKind)> {
    match (&function[value].op, function.behaviour(value).memory) {
        (Op::Load(access), _) if !access.is_ordered => Some((0, Use::Reads)),
        (Op::Store(access), _) if !access.is_ordered => Some((1, Use::Writes)),
        (_, Some(MemoryCall::Lifetime)) => Some((0, Use::Writes)),
        (_, Some(MemoryCall::Fill)) if !function.is_volatile_call(value) => Some((0, Use::Writes)),
        _ => None,
    }
}
