//! Makes a copy of a kernel in which some facts are taken for granted.
//!
//! Unrolling may bring out further reads of a structure's fields, and further constant bounds, so it goes in rounds.

use std::collections::BTreeMap;

use super::quantities::{Reading, read_by, sign_extended};
use super::unroll;
use crate::ir::{
    Binary, Edit, Editor, Function, Mechanism, Op, Promise, Recipe, Trial, Type, Users, Value,
};
use crate::options::guards::{Claim, Quantity};
use crate::passes::arithmetic::powers;
use crate::passes::ir_job::Job;

const MAX_ROUNDS: usize = 4;

/// Gives what is known of a quantity. Each claim must fit it.
pub type Claims<'a> = &'a dyn Fn(Quantity) -> Vec<Claim>;

pub struct Copy {
    pub trial: Trial,
    pub function: Function,
    /// What it was told of each quantity that it read.
    pub read: BTreeMap<Quantity, Vec<Claim>>,
}

impl Copy {
    /// With the facts folded in, and its loops still rolled. `first` is done to it before anything else.
    pub fn new(job: &mut Job, first: &[Edit], claims: Claims) -> Option<Copy> {
        let trial = job.start_trial()?;
        let function = job.continue_trial(trial, &[first, &[Edit::Run(Mechanism::Sroa)]].concat());
        let mut copy = Copy { trial, function, read: BTreeMap::new() };
        copy.fold(job, claims);
        Some(copy)
    }

    pub fn unroll(&mut self, job: &mut Job, claims: Claims) {
        let most = self.function.instruction_count() + unroll::room(job);
        for _ in 0..MAX_ROUNDS {
            let loops = unroll::choose(&self.function, &job.trip_bounds(self.trial), job, most);
            if loops.is_empty() {
                break;
            }
            let tidying = [Mechanism::Simplify, Mechanism::Sroa].map(Edit::Run);
            self.edit(job, &[&[Edit::Unroll(loops)], &tidying[..]].concat());
            self.fold(job, claims);
        }
    }

    pub fn edit(&mut self, job: &mut Job, edits: &[Edit]) {
        self.function = job.continue_trial(self.trial, edits);
    }

    fn fold(&mut self, job: &mut Job, claims: Claims) {
        let function = &self.function;
        let (mut editor, users) = (Editor::new(function), function.users());
        editor.step("Assumed", None, "");
        for value in function.values.indices().filter(|&value| !users[value].is_empty()) {
            let Some((quantity, reading)) = read_by(function, value) else { continue };
            let claims = self.read.entry(quantity).or_insert_with(|| claims(quantity));
            match (reading, function[value].ty) {
                (Reading::Index, _) => assume_of_index(&mut editor, value, claims),
                (_, Type::Integer(bits)) => {
                    assume_of_integer(&mut editor, &users, value, bits, claims)
                }
                _ => assume_of_pointer(&mut editor, value, claims),
            }
        }
        editor.edit(Edit::Run(Mechanism::Propagate));
        self.edit(job, &editor.into_edits());
    }
}

/// The least and the greatest that the claims allow, in so many bits.
fn range(claims: &[Claim], bits: u32) -> (i64, i64) {
    let lowest = sign_extended(1 << (bits - 1), bits);
    claims.iter().fold((lowest, !lowest), |(least, greatest), claim| match *claim {
        Claim::Equals(number) => (least.max(number), greatest.min(number)),
        Claim::AtMost(number) => (least, greatest.min(number)),
        Claim::AtLeast(number) => (least.max(number), greatest),
        Claim::PowerOfTwo => (least.max(1), greatest),
        Claim::MultipleOf(_) => (least, greatest),
    })
}

fn factor(claims: &[Claim]) -> Option<u32> {
    claims
        .iter()
        .filter_map(|it| if let Claim::MultipleOf(it) = it { Some(*it) } else { None })
        .max()
}

fn assume_of_index(editor: &mut Editor, index: Value, claims: &[Claim]) {
    if let (_, size @ 1..0x7fff_ffff) = range(claims, 32) {
        editor.edit(Edit::Promise(index, Promise::Range(0, size - 1)));
    }
}

fn assume_of_integer(editor: &mut Editor, users: &Users, old: Value, bits: u32, claims: &[Claim]) {
    let function = editor.function;
    let ((least, greatest), Some(next)) = (range(claims, bits), function.after(old)) else {
        return;
    };
    if least == greatest {
        let new = editor.before(next).integer(function[old].ty, least);
        return editor.edit(Edit::Replace { old, new });
    }
    if least < greatest && (least, greatest) != range(&[], bits) {
        editor.edit(Edit::Promise(old, Promise::Range(least, greatest)));
    }
    if claims.contains(&Claim::PowerOfTwo) {
        let is_wider = |&&user: &&Value| matches!(function[user].op, Op::Extend { .. });
        for &divisor in users[old].iter().filter(is_wider).chain([&old]) {
            for &at in users[divisor].iter().filter(|&&at| is_shiftable(function, at, divisor)) {
                let power = powers::Power::new(&mut editor.before(at), divisor);
                power.replace(editor, at);
            }
        }
    } else if let Some(factor) = factor(claims) {
        let new = editor.before(next).binary_with(Binary::And, old, -i64::from(factor));
        editor.edit(Edit::Replace { old, new });
    }
}

fn is_shiftable(function: &Function, division: Value, divisor: Value) -> bool {
    powers::divisor_of(function, division) == Some(divisor)
        && function[division].operands[0] != divisor
}

fn assume_of_pointer(editor: &mut Editor, old: Value, claims: &[Claim]) {
    match (range(claims, 64), editor.function.after(old)) {
        ((0, 0), Some(next)) => {
            let new = editor.before(next).make(Recipe::ZeroLike(old));
            return editor.edit(Edit::Replace { old, new });
        }
        ((1.., _), _) => editor.edit(Edit::Promise(old, Promise::NotNull)),
        _ => {}
    }
    if let Some(factor) = factor(claims) {
        editor.edit(Edit::Promise(old, Promise::Aligned(factor)));
    }
}
