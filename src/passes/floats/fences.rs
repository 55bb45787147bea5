//! Hides from LLVM the values that enter floating-point arithmetic.
//!
//! A pass may bring out that such a value is a constant. LLVM would then compute exactly what the GPU
//! approximates, or drop a product by 1 that flushes a subnormal or changes a NaN. Or it may bring
//! two operations together that LLVM makes one of, such as a root and a division. So each such value gets an
//! `llvm.arithmetic.fence`, which prints nothing. Just before instruction selection, the fences go
//! that turned out to hide neither.

use rustc_hash::FxHashMap;

use super::approximations::is_spelled_approximate;
use crate::effects::calls::Variation;
use crate::graph::Block;
use crate::ir::{Computation, Edit, Editor, Function, Op, Type, Value};
use crate::passes::guards::encoding::conceal;
use crate::passes::ir_job::Job;

const FENCE: &str = "llvm.arithmetic.fence";
/// A vector that is built in more steps keeps its fence.
const MAX_PARTS: usize = 256;

/// The operands of the arithmetic, as they are with the fences.
pub struct Fenced<'a> {
    function: &'a Function,
    fences: FxHashMap<(Block, Value), Value>,
}

impl Fenced<'_> {
    pub fn operand(&self, user: Value, index: usize) -> Value {
        let (data, operand) = (&self.function[user], self.function[user].operands[index]);
        let fence = data.block.and_then(|block| self.fences.get(&(block, operand)));
        fence.copied().filter(|_| is_arithmetic(self.function, user)).unwrap_or(operand)
    }
}

/// One fence serves a value's users in one block.
pub fn insert<'a>(editor: &mut Editor<'a>) -> Fenced<'a> {
    let (function, mut fences) = (editor.function, FxHashMap::default());
    for (user, data) in function.values.iter_enumerated() {
        let Some(block) = data.block else { continue };
        if !is_arithmetic(function, user) || function.calls(user, FENCE) {
            continue;
        }
        for (index, &operand) in data.operands.iter().enumerate() {
            if is_float(function, operand)
                && !is_constant(function, operand)
                && (!is_arithmetic(function, operand) || combines(function, operand))
            {
                let to = *fences
                    .entry((block, operand))
                    .or_insert_with(|| editor.before(user).call(FENCE, &[operand]));
                editor.edit(Edit::SetOperand { user, index, to });
            } else if let ty @ Type::Integer(2..=64) = function[operand].ty.scalar()
                && matches!(data.op, Op::Call(_))
                && !is_constant(function, operand)
            {
                // An exponent, as of `ldexp`, or a pair of halves. No fence takes an integer.
                let (mut code, own) = (editor.before(user), function[operand].ty);
                let wide = code.resize(
                    operand,
                    own.with_scalar(if ty.bits() > Some(32) { Type::LONG } else { Type::WORD }),
                    true,
                );
                let hidden = conceal(&mut code, wide);
                let to = code.resize(hidden, own, true);
                editor.edit(Edit::SetOperand { user, index, to });
            }
        }
    }
    Fenced { function, fences }
}

pub fn remove(editor: &mut Editor, _: &mut Job) {
    let function = editor.function;
    if !function.has_fixed_arithmetic {
        return;
    }
    editor.step("Unfenced", None, "removed the fences that hide nothing");
    for fence in function.values.indices().filter(|&value| function.calls(value, FENCE)) {
        let hidden = function[fence].operands[0];
        if !may_fold(function, hidden) {
            editor.replace(fence, hidden);
        }
    }
}

fn is_float(function: &Function, value: Value) -> bool {
    matches!(function[value].ty.scalar(), Type::Float(_))
}

fn is_constant(function: &Function, value: Value) -> bool {
    function[value].block.is_none() && !matches!(function[value].op, Op::Argument(_))
}

/// Whether it computes with floats, in a way that LLVM could do beforehand.
fn is_arithmetic(function: &Function, value: Value) -> bool {
    let computes = match &function[value].op {
        Op::Compute(computation) => {
            !matches!(computation, Computation::Extract | Computation::Reinterpret)
        }
        Op::Call(call) => call.behaviour.variation == Variation::Arithmetic,
        _ => false,
    };
    computes && function[value].operands.iter().any(|&operand| is_float(function, operand))
        || is_spelled_approximate(function, value)
}

/// Whether instruction selection may make other bits of it and its reader together: `rsqrt.approx` of a
/// root and a division, and nothing at all of an extension and a cut.
pub fn combines(function: &Function, value: Value) -> bool {
    function[value].op == Op::Compute(Computation::FloatExtend)
        || function.intrinsic(value).is_some_and(|name| name.contains(".sqrt."))
}

/// Whether instruction selection may fold a value, or one of its lanes, into its reader.
fn may_fold(function: &Function, value: Value) -> bool {
    let mut pending = vec![value];
    for _ in 0..MAX_PARTS {
        let Some(part) = pending.pop() else { return false };
        let data = &function[part];
        match data.op {
            Op::Undefined => {}
            _ if is_constant(function, part) || combines(function, part) => return true,
            Op::Select if data.operands[1..].iter().all(|&arm| is_constant(function, arm)) => {
                return true;
            }
            Op::Assemble => pending.extend(data.operands.iter().take(2)),
            Op::Compute(Computation::Extract | Computation::Reinterpret) | Op::Freeze => {
                pending.push(data.operands[0])
            }
            _ => {}
        }
    }
    true
}
