//! Keeps unrolling, threading and SROA from changing a floating-point result.
//!
//! Three things fuse a product with a sum. LLVM's NVPTX peephole takes a `contract` product that has
//! one use, from any block; [`settle`] does that beforehand. Instruction selection and ptxas take the
//! rest where both are in one block, so [`pin`] keeps apart what memory, a phi or a branch kept
//! apart. It also hides the constants that unrolling brings out, since LLVM folds exactly what the
//! GPU would approximate.

use index_vec::IndexVec;

use crate::gpu::Format;
use crate::graph::Block;
use crate::ir::{
    Builder, Computation, Edit, Editor, Function, Mechanism, Op, Place, Recipe, Trial, Type, Users,
    Value,
};
use crate::passes::ir_stage::Job;

/// The end of a missed remark.
pub const OBSTACLE: &str = "other products might then be fused; write the FMAs out";

const FENCE: &str = "llvm.arithmetic.fence";
/// The intrinsics that give the same bits whether they are folded or run.
const EXACT: [&str; 6] =
    [FENCE, "llvm.fabs", "llvm.copysign", "llvm.minnum", "llvm.maxnum", "llvm.nvvm.shfl"];

/// Brings a copy to where LLVM's peephole would find it, and writes out the FMAs which that would make.
pub fn settle(job: &mut Job, trial: Trial) -> Function {
    let plain =
        job.continue_trial(trial, &[Edit::Run(Mechanism::Sroa), Edit::Run(Mechanism::Share)]);
    job.continue_trial(trial, &fuse(&plain))
}

fn fuse(function: &Function) -> Vec<Edit> {
    let (mut editor, users) = (Editor::new(function), function.users());
    editor.step("Fused", None, "");
    let contracts =
        |value: Value, kind| is(function, value, kind) && function[value].math.may_contract;
    for (sum, data) in function.values.iter_enumerated() {
        let is_fused = |&product: &Value| {
            contracts(product, Computation::FloatMultiply) && users[product].len() == 1
        };
        if contracts(sum, Computation::FloatAdd)
            && matches!(data.ty, Type::Float(Format::Single | Format::Double))
            && let Some(index) = data.operands.iter().position(is_fused)
        {
            let fused = editor.before(sum).make(Recipe::Fused { sum, index });
            editor.replace(sum, fused);
            editor.edit(Edit::Erase(data.operands[index]));
        }
    }
    editor.into_edits()
}

/// The edits that must come before SROA, and before some blocks are copied or joined. None if no edits would do.
pub fn pin(
    function: &Function,
    is_merged: IndexVec<Block, bool>,
    fuses_all: bool,
) -> Option<Vec<Edit>> {
    let mut pinner = Pinner {
        editor: Editor::new(function),
        function,
        users: function.users(),
        is_merged,
        fuses_all,
    };
    pinner.editor.step("Pinned", None, "");
    pinner.hide_operands();
    for product in
        function.values.indices().filter(|&value| is(function, value, Computation::FloatMultiply))
    {
        pinner.round_far_uses(product)?;
    }
    Some(pinner.editor.into_edits())
}

/// How many sums have a product in another block, or two of which the first has other uses too.
/// Where sharing equal products adds to these, it has changed what instruction selection will fuse.
pub fn strained_sums(function: &Function, fuses_all: bool) -> usize {
    let users = function.users();
    let is_strained = |&sum: &Value| {
        let products = products_of(function, sum, fuses_all);
        products.iter().any(|&product| function[product].block != function[sum].block)
            || products.len() == 2 && users[products[0]].len() > 1
    };
    function
        .values
        .indices()
        .filter(|&value| is(function, value, Computation::FloatAdd))
        .filter(is_strained)
        .count()
}

/// Whether a loop's body can be copied, and the copies laid end to end, with no pin: no product
/// that may fuse crosses its bounds or its back edge.
pub fn is_sealed(function: &Function, users: &Users, body: &[Block], fuses_all: bool) -> bool {
    let is_inside = |value: Value| function[value].block.is_some_and(|block| body.contains(&block));
    let stays = |&user: &Value| {
        is_inside(user)
            && !matches!(function[user].op, Op::Phi(_) | Op::Compute(Computation::FloatExact))
    };
    body.iter().flat_map(|&block| function.instructions(block)).all(|value| {
        match function[value].op {
            Op::Compute(Computation::FloatAdd) => {
                products_of(function, value, fuses_all).into_iter().all(is_inside)
            }
            Op::Compute(Computation::FloatMultiply)
                if fuses_all || function[value].math.may_contract =>
            {
                users[value].iter().all(stays)
            }
            _ => true,
        }
    })
}

/// Whether a product goes round a loop, so that its fusion depends on how ptxas unrolls that.
pub fn carries_product(function: &Function, header: Block, fuses_all: bool) -> bool {
    function.phis(header).any(|phi| !products_of(function, phi, fuses_all).is_empty())
}

fn is(function: &Function, value: Value, kind: Computation) -> bool {
    function[value].op == Op::Compute(kind)
}

fn is_float(function: &Function, value: Value) -> bool {
    matches!(function[value].ty.scalar(), Type::Float(_))
}

/// The products that a sum could be fused with, were they in its block.
fn products_of(function: &Function, sum: Value, fuses_all: bool) -> Vec<Value> {
    let source = |&operand: &Value| {
        let mut at = operand;
        while is(function, at, Computation::FloatExact) {
            at = function[at].operands[0];
        }
        let may_fuse = fuses_all || function[at].math.may_contract;
        (is(function, at, Computation::FloatMultiply) && may_fuse).then_some(at)
    };
    function[sum].operands.iter().filter_map(source).collect()
}

struct Pinner<'a> {
    editor: Editor<'a>,
    function: &'a Function,
    users: Users,
    /// The blocks that may be joined.
    is_merged: IndexVec<Block, bool>,
    fuses_all: bool,
}

impl Pinner<'_> {
    fn may_join(&self, a: Value, b: Value) -> bool {
        let (Some(a), Some(b)) = (self.function[a].block, self.function[b].block) else {
            return false;
        };
        a != b && (self.is_merged[a] || self.is_merged[b])
    }

    /// The sums in a product's own block that it may be fused with.
    fn sums_of(&self, product: Value) -> Vec<Value> {
        let (function, mut pending, mut sums) =
            (self.function, self.users[product].to_vec(), vec![]);
        while let Some(user) = pending.pop() {
            match function[user].op {
                _ if function[user].block != function[product].block => {}
                Op::Compute(Computation::FloatAdd) => sums.push(user),
                Op::Compute(Computation::FloatExact) => pending.extend(&self.users[user]),
                _ => {}
            }
        }
        sums
    }

    /// Whether its result may change once LLVM knows more of its operands.
    fn is_delicate(&self, value: Value) -> bool {
        let (function, data) = (self.function, &self.function[value]);
        is_float(function, value)
            && match data.op {
                Op::Compute(_) | Op::Call(_) if data.math.may_reassociate => true,
                Op::Compute(Computation::FloatMultiply) => !self.sums_of(value).is_empty(),
                Op::Compute(Computation::FloatDivide | Computation::FloatRemainder) => true,
                // With a factor of 1 it is a sum again, and with an addend of 0 a product.
                Op::Call(_) if function.calls(value, "llvm.fma") => {
                    !products_of(function, value, self.fuses_all).is_empty()
                        || !self.sums_of(value).is_empty()
                }
                Op::Call(_) => {
                    function.intrinsic(value).is_some()
                        && !EXACT.iter().any(|name| function.calls(value, name))
                }
                _ => false,
            }
    }

    /// Whether it is where a float enters its block's arithmetic, and may turn into something else.
    fn may_change(&self, value: Value) -> bool {
        let (function, data) = (self.function, &self.function[value]);
        match data.op {
            Op::Phi(_) => true,
            Op::Load(_) => match function[Place::of(function, data.operands[0]).base].op {
                Op::Address(address) => function.variables[address.variable].is_constant,
                _ => may_be_on_stack(function, data.operands[0]),
            },
            Op::Select => true,
            Op::Compute(_) => !data.operands.iter().any(|&operand| is_float(function, operand)),
            _ => false,
        }
    }

    /// Fences what the delicate operations are computed from, where it may change or come near.
    fn hide_operands(&mut self) {
        let function = self.function;
        let mut pending: Vec<Value> =
            function.values.indices().filter(|&value| self.is_delicate(value)).collect();
        let mut is_seen = function.map(false);
        while let Some(user) = pending.pop() {
            if std::mem::replace(&mut is_seen[user], true) {
                continue;
            }
            for (index, &operand) in function[user].operands.iter().enumerate() {
                if !is_float(function, operand) || function[operand].block.is_none() {
                    continue;
                }
                if self.may_change(operand) || self.may_join(operand, user) {
                    let to = self.editor.before(user).call(FENCE, &[operand]);
                    self.editor.edit(Edit::SetOperand { user, index, to });
                } else {
                    pending.push(operand);
                }
            }
        }
    }

    /// Gives a rounded twin of a product to the users through which it may come near another sum.
    fn round_far_uses(&mut self, product: Value) -> Option<()> {
        let (function, sums) = (self.function, self.sums_of(product));
        let is_far = |&user: &Value| match function[user].op {
            Op::Store(_) => may_be_on_stack(function, function[user].operands[1]),
            Op::Compute(Computation::FloatAdd) => self.may_join(product, user),
            Op::Compute(
                Computation::FloatMultiply
                | Computation::FloatDivide
                | Computation::FloatOrder { .. },
            )
            | Op::Call(_)
            | Op::Return => false,
            Op::Compute(Computation::FloatExact) => {
                !self.users[user].iter().all(|next| sums.contains(next))
            }
            _ => true,
        };
        let far: Vec<Value> = self.users[product].iter().copied().filter(is_far).collect();
        if far.is_empty() {
            return Some(());
        }
        let may_fuse = self.fuses_all || function[product].math.may_contract;
        // With fewer uses it could win a sum from another product, or lose one behind a negation.
        let is_in_play = sums.iter().any(|&sum| {
            products_of(function, sum, self.fuses_all).len() == 2
                || function[sum].operands.iter().any(|operand| far.contains(operand))
        });
        let next = function.after(product)?;
        let mut code = self.editor.before(next);
        let twin = match rounded_product(function, function[product].ty) {
            Some(rounded) if !is_in_play => {
                let factors = [0, 1].map(|index| function[product].operands[index]);
                code.by_lanes(factors, rounded)
            }
            // A fence stops LLVM, but leaves nothing in the PTX to stop ptxas.
            _ if !may_fuse => code.call(FENCE, &[product]),
            _ => return None,
        };
        self.editor.redirect(product, &far, twin);
        Some(())
    }
}

type Multiply = fn(&mut Builder, [Value; 2]) -> Value;

/// Makes a product that neither LLVM nor ptxas fuses.
fn rounded_product(function: &Function, ty: Type) -> Option<Multiply> {
    Some(match (ty.scalar(), function.flushes_to_zero) {
        (Type::Float(Format::Single), true) => {
            |code, factors| code.call_plain("llvm.nvvm.mul.rn.ftz.f", &factors)
        }
        (Type::Float(Format::Single), false) => {
            |code, factors| code.call_plain("llvm.nvvm.mul.rn.f", &factors)
        }
        (Type::Float(Format::Double), _) => {
            |code, factors| code.call_plain("llvm.nvvm.mul.rn.d", &factors)
        }
        _ => return None,
    })
}

fn may_be_on_stack(function: &Function, pointer: Value) -> bool {
    matches!(
        function[Place::of(function, pointer).base].op,
        Op::Alloca(_) | Op::Phi(_) | Op::Select | Op::Freeze | Op::Derive(_)
    )
}
