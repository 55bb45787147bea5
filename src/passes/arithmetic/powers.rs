//! Division by a variable that is known to be a power of two.

use super::floored_remainder;
use crate::ir::{Binary, Builder, Editor, Function, Op, Relation, Type, Value};

/// Of a division or a remainder that [`Power`] can replace.
pub fn divisor_of(function: &Function, at: Value) -> Option<Value> {
    let data = &function[at];
    let divides =
        matches!(data.op, Op::Binary(Binary::Divide { .. } | Binary::Remainder { .. }, _));
    (divides && matches!(data.ty, Type::WORD | Type::LONG)).then(|| data.operands[1])
}

/// Whether a number is a positive one.
pub fn is_power(code: &mut Builder, number: Value) -> Value {
    let mask = code.binary_with(Binary::Add, number, -1);
    let common = code.binary(Binary::And, number, mask);
    let has_one_bit = code.compare_with(Relation::Equal, common, 0);
    let is_positive = code.compare_with(Relation::Greater { signed: true }, number, 0);
    code.binary(Binary::And, has_one_bit, is_positive)
}

pub struct Power {
    mask: Value,
    exponent: Value,
}

impl Power {
    pub fn new(code: &mut Builder, divisor: Value) -> Power {
        let mask = code.binary_with(Binary::Add, divisor, -1);
        Power { mask, exponent: code.call("llvm.ctpop", &[mask]) }
    }

    /// Replaces a division or a remainder by it.
    pub fn replace(&self, editor: &mut Editor, at: Value) {
        let function = editor.function;
        let Op::Binary(kind, _) = function[at].op else { return };
        let mut code = editor.before(at);
        let new = match floored_remainder(function, at) {
            Some(inner) => code.binary(Binary::And, function[inner].operands[0], self.mask),
            None => self.divide(&mut code, kind, function[at].operands[0]),
        };
        editor.replace(at, new);
    }

    fn divide(&self, code: &mut Builder, kind: Binary, dividend: Value) -> Value {
        match kind {
            Binary::Divide { signed: false } => {
                code.binary(Binary::ShiftRight { signed: false }, dividend, self.exponent)
            }
            Binary::Remainder { signed: false } => code.binary(Binary::And, dividend, self.mask),
            _ => {
                // A negative number is rounded towards zero.
                let dividend = code.freeze(dividend);
                let sign_bit = if code.type_of(dividend) == Type::WORD { 31 } else { 63 };
                let sign =
                    code.binary_with(Binary::ShiftRight { signed: true }, dividend, sign_bit);
                let bias = code.binary(Binary::And, sign, self.mask);
                let biased = code.binary(Binary::Add, dividend, bias);
                if kind == (Binary::Divide { signed: true }) {
                    return code.binary(Binary::ShiftRight { signed: true }, biased, self.exponent);
                }
                let low = code.binary(Binary::And, biased, self.mask);
                code.binary(Binary::Sub, low, bias)
            }
        }
    }
}
