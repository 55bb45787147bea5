//! Respells the operations that LLVM or ptxas would still change.

use crate::effects::Format;
use crate::ir::{Builder, Computation, Editor, Function, Op, Recipe, Type, Value};
use crate::passes::ir_job::Job;

use super::fences::Fenced;

const SINGLE: Type = Type::Float(Format::Single);
/// The first GPU with arithmetic on pairs of `float`.
const PAIRS_SM: u32 = 100;

/// Where an exact operation turns out to equal an `afn` one, LLVM keeps only the exact one. `replaced` is in order.
pub fn name_approximations(editor: &mut Editor, fenced: &Fenced, replaced: &[Value]) {
    let function = editor.function;
    let is_division = |value: Value| function[value].op == Op::Compute(Computation::FloatDivide);
    let is_root = |value: Value| function.calls(value, "llvm.sqrt");
    // No intrinsic names those of 16 bits, so there all become exact.
    for ty in [Format::Half, Format::Brain].map(Type::Float) {
        let (approximate, exact) = mixed(function, ty, is_division);
        for division in approximate {
            let of = [0, 1].map(|index| fenced.operand(division, index));
            let (kind, like) = (Computation::FloatDivide, exact[0]);
            let new = editor.before(division).make(Recipe::Arithmetic { kind, like, of });
            editor.replace(division, new);
        }
        for root in mixed(function, ty, is_root).0 {
            let new = editor.before(root).call("llvm.sqrt", &[fenced.operand(root, 0)]);
            editor.replace(root, new);
        }
    }
    let is_left = |value: Value| is_division(value) && replaced.binary_search(&value).is_err();
    for division in mixed(function, SINGLE, is_left).0 {
        let operands = [0, 1].map(|index| fenced.operand(division, index));
        let new = editor.before(division).by_lanes(
            operands,
            match function.flushes_to_zero {
                true => |code, both| code.call_plain("llvm.nvvm.div.approx.ftz.f", &both),
                false => |code, both| code.call_plain("llvm.nvvm.div.approx.f", &both),
            },
        );
        editor.replace(division, new);
    }
    for root in mixed(function, SINGLE, is_root).0 {
        let new = editor.before(root).by_lanes(
            [fenced.operand(root, 0)],
            match function.flushes_to_zero {
                true => |code, one| code.call_plain("llvm.nvvm.sqrt.approx.ftz.f", &one),
                false => |code, one| code.call_plain("llvm.nvvm.sqrt.approx.f", &one),
            },
        );
        editor.replace(root, new);
    }
}

/// The approximate and the exact operations of a kind. None of the first, unless there are both.
fn mixed(
    function: &Function,
    ty: Type,
    is_of_kind: impl Fn(Value) -> bool,
) -> (Vec<Value>, Vec<Value>) {
    let all =
        function.values.indices().filter(|&at| function[at].ty.scalar() == ty && is_of_kind(at));
    let (approximate, exact): (Vec<_>, Vec<_>) =
        all.partition(|&at| function[at].math.may_approximate);
    (if exact.is_empty() { vec![] } else { approximate }, exact)
}

/// ptxas 13.0 fuses `mul.rn.f32x2` with a sum, in spite of the `.rn`. It respects that of a scalar.
pub fn split_pairs(editor: &mut Editor, job: &mut Job) {
    let function = editor.function;
    if job.target.sm < PAIRS_SM || !function.has_fixed_arithmetic {
        return;
    }
    let users = function.users();
    let is_product = |value: Value| function[value].op == Op::Compute(Computation::FloatMultiply);
    for (product, data) in function.values.iter_enumerated().filter(|&(at, _)| is_product(at)) {
        let Type::Vector { lanes, .. } = data.ty else { continue };
        let is_no_sum = |&user: &Value| is_product(user) || function.calls(user, "llvm.fma");
        if data.ty.scalar() == SINGLE && !users[product].iter().all(is_no_sum) {
            editor.step("Split", Some(product), "kept ptxas from fusing a product of pairs");
            let new = by_scalars(&mut editor.before(product), function, product, lanes);
            editor.replace(product, new);
        }
    }
}

fn by_scalars(code: &mut Builder, function: &Function, like: Value, lanes: u32) -> Value {
    (0..lanes).fold(code.make(Recipe::Poison(function[like].ty)), |vector, lane| {
        let of = [0, 1].map(|index| code.make(Recipe::Lane(function[like].operands[index], lane)));
        let value = code.make(Recipe::Arithmetic { kind: Computation::FloatMultiply, like, of });
        code.make(Recipe::WithLane { vector, lane, value })
    })
}
