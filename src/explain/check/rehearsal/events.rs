//! What a rehearsal sees the threads do.

use std::rc::Rc;

use index_vec::IndexVec;
use rustc_hash::FxHashMap;

use super::{Known, Number, Path};
use crate::gpu::calls::{Addresses, MemoryCall, Variation};
use crate::gpu::collectives::{Mask, Waits};
use crate::gpu::{Space, asm, atomics};
use crate::ir::divergence::Analysis;
use crate::ir::{Call, Callee, Combine, Op, Ordering, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manner {
    Plain,
    Volatile,
    Atomic,
}

/// A load or a store, as its instruction makes it.
#[derive(Clone, Copy)]
pub struct Touch {
    pub pointer: Value,
    pub offset: i64,
    pub space: Space,
    pub bytes: u64,
    pub align: u64,
    pub is_write: bool,
    pub manner: Manner,
    /// Only the threads for which this holds make it.
    pub guard: Option<Value>,
    pub stored: Option<Value>,
}

/// What an instruction does, whoever runs it.
#[derive(Clone, Copy)]
pub enum Deed {
    Touch(Touch),
    Wait(Waits),
    /// It may order memory in a way that a rehearsal cannot follow.
    Order,
}

pub struct Event {
    pub at: Value,
    pub deed: Deed,
    pub path: Rc<Path>,
    /// The address or the mask.
    pub operand: Known,
    /// Of shared memory: the address if the unknown parts of its index are 0.
    pub guess: Option<Number>,
    /// Of a store: a number that is equal in two threads just where they store the same.
    pub stored: Option<Number>,
}

/// `waits` says whether a function that is called always waits for the block.
pub fn deeds(analysis: &Analysis, waits: &dyn Fn(&str) -> bool) -> IndexVec<Value, Vec<Deed>> {
    let function = analysis.function;
    let mut read_asm: FxHashMap<*const Callee, (Option<Waits>, Vec<asm::Access>)> =
        FxHashMap::default();
    let mut deeds_of = |value: Value| {
        let operands = &function[value].operands;
        let touch = |pointer: Value, bytes, is_write, manner| Touch {
            space: analysis.spaces[pointer],
            offset: 0,
            align: bytes,
            guard: None,
            stored: None,
            pointer,
            bytes,
            is_write,
            manner,
        };
        match &function[value].op {
            &(Op::Load(access) | Op::Store(access)) => {
                let manner = match (access.is_atomic, access.is_ordered) {
                    (true, _) => Manner::Atomic,
                    (_, true) => Manner::Volatile,
                    _ => Manner::Plain,
                };
                let (is_write, pointer) = (operands.len() == 2, operands[operands.len() - 1]);
                let own = touch(pointer, access.bytes, is_write, manner);
                let own = Touch {
                    align: access.align.into(),
                    stored: is_write.then(|| operands[0]),
                    ..own
                };
                [Deed::Touch(own)]
                    .into_iter()
                    .chain(access.is_atomic.then_some(Deed::Order))
                    .collect()
            }
            Op::Atomic(Some(update)) => {
                let is_ordered =
                    !matches!(update.ordering, Ordering::Relaxed | Ordering::Sequential);
                let orders =
                    (is_ordered || update.combine == Combine::Exchange).then_some(Deed::Order);
                [Deed::Touch(touch(operands[0], 4, true, Manner::Atomic))]
                    .into_iter()
                    .chain(orders)
                    .collect()
            }
            Op::Atomic(None) if operands.is_empty() => vec![Deed::Order],
            Op::Atomic(None) => vec![Deed::Touch(touch(operands[0], 4, true, Manner::Atomic))],
            Op::Call(call)
                if call.behaviour.memory.is_some_and(|does| does != MemoryCall::Lifetime) =>
            {
                let Some(bytes @ 1..) = function.integer(operands[2]) else { return vec![] };
                let side = |index: usize| {
                    let own = touch(operands[index], bytes as u64, index == 0, Manner::Plain);
                    Deed::Touch(Touch { align: call.align.into(), ..own })
                };
                let is_copy = call.behaviour.memory != Some(MemoryCall::Fill);
                is_copy.then(|| side(1)).into_iter().chain([side(0)]).collect()
            }
            Op::Call(call) => match &*call.callee {
                Callee::Asm { text, results, .. } => {
                    let read = || (Waits::of_asm(text, *results), asm::accesses(text, *results));
                    let (waits, accesses) =
                        read_asm.entry(Rc::as_ptr(&call.callee)).or_insert_with(read);
                    let of_access = |access: &asm::Access| {
                        let manner = if access.is_plain { Manner::Plain } else { Manner::Atomic };
                        let own = touch(
                            *operands.get(access.address)?,
                            access.bytes,
                            access.is_write,
                            manner,
                        );
                        let space =
                            if access.space == Space::Generic { own.space } else { access.space };
                        let guard = access.guard.and_then(|index| operands.get(index).copied());
                        Some(Deed::Touch(Touch { offset: access.offset, space, guard, ..own }))
                    };
                    let orders = ["bar", "fence", "wait", "acquire", "release"]
                        .iter()
                        .any(|w| text.contains(w));
                    let other = waits.map(Deed::Wait).or(orders.then_some(Deed::Order));
                    accesses.iter().filter_map(of_access).chain(other).collect()
                }
                Callee::Intrinsic(name) => {
                    match (Waits::of_intrinsic(name), atomics::scoped_intrinsic(name)) {
                        (Some(waits), _) => vec![Deed::Wait(waits)],
                        (_, Some(_)) => {
                            vec![Deed::Touch(touch(operands[0], 4, true, Manner::Atomic))]
                        }
                        _ => may_order(call, name).then_some(Deed::Order).into_iter().collect(),
                    }
                }
                Callee::Function(name) if waits(name) => {
                    vec![Deed::Wait(Waits::Block { is_aligned: false })]
                }
                _ if call.behaviour.addresses == Addresses::Ignored || !call.writes_memory => {
                    vec![]
                }
                _ => vec![Deed::Order],
            },
            _ => vec![],
        }
    };
    function.values.indices().map(&mut deeds_of).collect()
}

fn may_order(call: &Call, intrinsic: &str) -> bool {
    intrinsic.starts_with("llvm.nvvm.")
        && call.writes_memory
        && call.behaviour.variation == Variation::Unknown
}

impl Deed {
    /// The values that a rehearsal must know for it.
    pub fn inputs(&self, operands: &[Value]) -> Vec<Value> {
        match *self {
            Deed::Touch(touch)
                if matches!(touch.space, Space::Global | Space::Shared | Space::Generic) =>
            {
                let stored = touch.stored.filter(|_| touch.space == Space::Shared);
                [Some(touch.pointer), touch.guard, stored].into_iter().flatten().collect()
            }
            Deed::Wait(Waits::Lanes { mask: Mask::Argument(index), .. }) => {
                operands.get(index).copied().into_iter().collect()
            }
            _ => vec![],
        }
    }
}
