//! Keeps the back end's passes on addresses from taking a narrow index apart.
//!
//! Three of them rewrite `p[ext(x + c)]` as `p[ext(x)] + c`, or compute one address from another by the
//! difference of their indices, without making sure that the arithmetic cannot wrap round. So each
//! index is followed back through what cannot wrap, and a `freeze` hides from them the first step that can.

use std::cell::OnceCell;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::gpu::Space;
use crate::graph::Block;
use crate::ir::{Binary, Edit, Editor, Function, Op, Place, Recipe, Type, Value, Wraps};
use crate::passes::ir_job::Job;

const MAX_CASTS: usize = 8;
/// Of the four copies that LLVM unrolls a loop into, all but the first add to the index.
const UNROLLED_INDICES: usize = 3;

/// An operand on the way from an address back through its index's arithmetic.
#[derive(Clone, Copy)]
struct Link {
    user: Value,
    index: usize,
    /// Whether it ends up widened by its sign.
    signed: bool,
    /// Whether its object may have 2^31 elements. In any other, a 32-bit index that is in bounds has not wrapped round.
    is_vast: bool,
}

pub fn run(editor: &mut Editor, job: &mut Job) {
    let function = editor.function;
    let operands = |user: Value, first: usize, signed, is_vast| {
        (first..function[user].operands.len()).map(move |index| Link {
            user,
            index,
            signed,
            is_vast,
        })
    };
    let (spaces, mut pending) = (OnceCell::new(), vec![]);
    for (address, data) in function.values.iter_enumerated() {
        let is_variable = |&index: &Value| function[index].block.is_some();
        if matches!(data.op, Op::Derive(_)) && data.operands[1..].iter().any(is_variable) {
            let space = spaces.get_or_init(|| crate::ir::spaces(function))[address];
            pending.extend(operands(address, 1, true, space.overlaps(Space::Global)));
        }
    }
    if pending.is_empty() {
        return;
    }
    let guard = Guard { function, job, assumed: assumed(function) };
    let (mut seen, mut frozen) = (FxHashSet::default(), FxHashMap::default());
    let mut has_unseen_slots = function.values.iter().any(|data| matches!(data.op, Op::Alloca(_)));
    while let Some(Link { user, index, signed, is_vast }) = pending.pop() {
        let value = function[user].operands[index];
        if guard.may_wrap(value, signed, is_vast)
            && let Some(next) = function.after(value)
        {
            let message = "kept an index that may wrap round from being taken apart";
            editor.step("Wraps", Some(user), message);
            let to = *(frozen.entry(value))
                .or_insert_with(|| editor.before(next).make(Recipe::Screen(value)));
            editor.edit(Edit::SetOperand { user, index, to });
        } else if seen.insert((value, signed, is_vast)) {
            match function[value].op {
                Op::Extend { signed } => pending.extend(operands(value, 0, signed, is_vast)),
                Op::Binary(kind, _) if is_linear(kind) => {
                    pending.extend(operands(value, 0, signed, is_vast))
                }
                Op::Truncate | Op::Phi(_) => pending.extend(operands(value, 0, signed, is_vast)),
                // SROA is still to come, and will put what was stored in the load's place.
                Op::Load(_)
                    if has_unseen_slots && may_be_slot(function, function[value].operands[0]) =>
                {
                    has_unseen_slots = false;
                    let stores =
                        function.values.indices().filter(|&at| may_fill_slot(function, at));
                    let both = |user| {
                        [true, false].map(|signed| Link { user, index: 0, signed, is_vast: true })
                    };
                    pending.extend(stores.flat_map(both));
                }
                _ => {}
            }
        }
    }
    if job.is_optimising && has_unrolled_indices(function, frozen.into_keys()) {
        editor.edit(Edit::SkipStrengthReduction);
    }
}

/// Whether a loop has several hidden indices, a variable apart. LLVM would have made each address from
/// the one before. Its strength reduction cannot widen these, and would hold a register for each instead.
fn has_unrolled_indices(function: &Function, hidden: impl Iterator<Item = Value>) -> bool {
    let mut counts: FxHashMap<Block, usize> = FxHashMap::default();
    let has_variable_step = |value: Value| {
        let is_sum = matches!(function[value].op, Op::Binary(Binary::Add, _));
        is_sum
            && function[value].operands.iter().all(|&operand| function.integer(operand).is_none())
    };
    for block in
        hidden.filter(|&value| has_variable_step(value)).filter_map(|value| function[value].block)
    {
        *counts.entry(block).or_default() += 1;
    }
    let is_loop = |block: Block| function.cfg.successors(block).contains(&block);
    counts.into_iter().any(|(block, count)| count >= UNROLLED_INDICES && is_loop(block))
}

/// The values that an `llvm.assume` compares.
fn assumed(function: &Function) -> FxHashSet<Value> {
    let assumptions = function.values.indices().filter(|&at| function.calls(at, "llvm.assume"));
    assumptions.flat_map(|at| function[function[at].operands[0]].operands.iter().copied()).collect()
}

fn is_linear(kind: Binary) -> bool {
    matches!(kind, Binary::Add | Binary::Sub | Binary::Or | Binary::Multiply | Binary::ShiftLeft)
}

/// A pointer to a slot may itself come from a slot.
fn may_be_slot(function: &Function, pointer: Value) -> bool {
    !matches!(function[Place::of(function, pointer).base].op, Op::Argument(_) | Op::Address(_))
}

fn may_fill_slot(function: &Function, value: Value) -> bool {
    matches!(function[value].op, Op::Store(_)) && may_be_slot(function, function[value].operands[1])
}

struct Guard<'a, 'job> {
    function: &'a Function,
    job: &'a Job<'job>,
    assumed: FxHashSet<Value>,
}

impl Guard<'_, '_> {
    /// Whether LLVM may take a value for arithmetic that does not wrap, though it can.
    fn may_wrap(&self, value: Value, signed: bool, is_vast: bool) -> bool {
        let (function, data) = (self.function, &self.function[value]);
        let Type::Integer(bits @ ..64) = data.ty else { return false };
        // An unsigned index is taken apart only where it is assumed to be small.
        let is_at_risk = bits < 32
            || is_vast
                && self.job.options.indices_may_wrap
                && (signed || self.assumed.contains(&value));
        match data.op {
            Op::Binary(Binary::Xor, _) => bits < 32,
            Op::Binary(kind, _) => {
                // LLVM negates a constant that is subtracted before it widens it.
                let is_least =
                    |&operand: &Value| function.integer(operand) == Some(-1 << (bits - 1));
                let has_least = is_linear(kind) && data.operands.iter().any(is_least);
                is_at_risk && (has_least || self.overflows(value, signed))
            }
            // A counter is hidden where it is read, so that its loop stays counted.
            Op::Phi(_) => {
                let is_step = |&next: &Value| {
                    function[next].operands.contains(&value) && self.overflows(next, signed)
                };
                is_at_risk && data.operands.iter().any(is_step)
            }
            Op::Truncate => cuts_sum(function, value, is_at_risk),
            _ => false,
        }
    }

    fn overflows(&self, value: Value, signed: bool) -> bool {
        let Op::Binary(kind, wraps) = self.function[value].op else { return false };
        let is_promised = if signed { wraps.never_signed } else { wraps.never_unsigned };
        is_linear(kind)
            && kind != Binary::Or
            && !is_promised
            && !self.job.cannot_wrap(value, signed)
    }
}

/// A sum's flags say nothing of what is cut from it.
fn cuts_sum(function: &Function, cut: Value, is_at_risk: bool) -> bool {
    let mut data = &function[cut];
    for _ in 0..MAX_CASTS {
        match data.op {
            Op::Truncate | Op::Extend { .. } => data = &function[data.operands[0]],
            Op::Binary(Binary::Add | Binary::Sub | Binary::Or, wraps) => {
                return is_at_risk || wraps != Wraps::default();
            }
            Op::Binary(kind, _) => return is_at_risk && is_linear(kind),
            _ => return false,
        }
    }
    true
}
