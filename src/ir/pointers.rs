//! A pointer as the object that it started from, and what was added on the way.

use super::{Address, Function, Op, Value};

/// `base + constant + the sum of index * scale`, in bytes. Each index is signed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// Where the chain of `getelementptr` and casts begins. If that is a constant, its own offset
    /// is part of `constant`.
    pub base: Value,
    pub constant: i64,
    pub terms: Vec<(Value, i64)>,
}

/// Longer chains are followed no further, so that asking about every access stays linear.
const MAX_LINKS: usize = 32;

impl Place {
    pub fn of(function: &Function, pointer: Value) -> Place {
        let mut place = Place::within(function, pointer, |_| true);
        if let Op::Address(Address { offset: Some(offset), .. }) = function[place.base].op {
            place.add(offset);
        }
        place
    }

    /// Follows only some links. A constant's own offset stays in the base.
    pub fn within(function: &Function, pointer: Value, follows: impl Fn(Value) -> bool) -> Place {
        let mut place = Place { base: pointer, constant: 0, terms: vec![] };
        for _ in 0..MAX_LINKS {
            let data = &function[place.base];
            let Op::Derive(offsets) = &data.op else { break };
            if !follows(place.base) {
                break;
            }
            place.add(offsets.fields);
            for (&index, &scale) in data.operands[1..].iter().zip(&offsets.scales) {
                match function.integer(index) {
                    Some(number) => place.add(number.wrapping_mul(scale)),
                    None => place.terms.push((index, scale)),
                }
            }
            place.base = data.operands[0];
        }
        place
    }

    fn add(&mut self, bytes: i64) {
        self.constant = self.constant.wrapping_add(bytes);
    }
}
