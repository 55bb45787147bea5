//! Tells LLVM what is known of each quantity that a copy of a kernel reads.

use std::collections::BTreeMap;

use super::quantities::{Reading, read_by, sign_extended};
use crate::ir::{Binary, Edit, Editor, Function, Op, Promise, Recipe, Type, Users, Value};
use crate::options::guards::{Claim, Quantity};
use crate::passes::arithmetic::powers;

/// Gives what is known of a quantity. Each claim must fit it.
pub type Claims<'a> = &'a dyn Fn(Quantity) -> Vec<Claim>;

/// It adds the quantities to `read`.
pub fn edits(
    function: &Function,
    claims: Claims,
    read: &mut BTreeMap<Quantity, Vec<Claim>>,
) -> Vec<Edit> {
    let (mut editor, users) = (Editor::new(function), function.users());
    editor.step("Assumed", None, "");
    for value in function.values.indices().filter(|&value| !users[value].is_empty()) {
        let Some((quantity, reading)) = read_by(function, value) else { continue };
        let claims = read.entry(quantity).or_insert_with(|| claims(quantity));
        match (reading, function[value].ty) {
            (Reading::Index, _) => of_index(&mut editor, value, claims),
            (_, Type::Integer(bits)) => of_integer(&mut editor, &users, value, bits, claims),
            _ => of_pointer(&mut editor, &users, value, claims),
        }
    }
    editor.into_edits()
}

/// The least and the greatest that the claims allow, in so many bits.
pub fn range(claims: &[Claim], bits: u32) -> (i64, i64) {
    let lowest = sign_extended(1 << (bits - 1), bits);
    claims.iter().fold((lowest, !lowest), |(least, greatest), claim| match *claim {
        Claim::Equals(number) => (least.max(number), greatest.min(number)),
        Claim::AtMost(number) => (least, greatest.min(number)),
        Claim::AtLeast(number) => (least.max(number), greatest),
        Claim::PowerOfTwo => (least.max(1), greatest),
        Claim::MultipleOf(_) | Claim::Read(_) | Claim::Written(_) => (least, greatest),
    })
}

fn factor(claims: &[Claim]) -> Option<u32> {
    claims
        .iter()
        .filter_map(|it| if let Claim::MultipleOf(it) = it { Some(*it) } else { None })
        .max()
}

fn of_index(editor: &mut Editor, index: Value, claims: &[Claim]) {
    if let (_, size @ 1..0x7fff_ffff) = range(claims, 32) {
        editor.edit(Edit::Promise(index, Promise::Range(0, size - 1)));
    }
}

fn of_integer(editor: &mut Editor, users: &Users, old: Value, bits: u32, claims: &[Claim]) {
    let function = editor.function;
    let ((least, greatest), Some(next)) = (range(claims, bits.max(8)), function.after(old)) else {
        return;
    };
    if least == greatest {
        let new = editor.before(next).integer(function[old].ty, least);
        return editor.edit(Edit::Replace { old, new });
    }
    if bits == 1 {
        return;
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

fn of_pointer(editor: &mut Editor, users: &Users, old: Value, claims: &[Claim]) {
    match (range(claims, 64), editor.function.after(old)) {
        ((0, 0), Some(next)) => {
            // To other readers an argument is in global memory, and a null constant in none.
            let mut tests = users[old].to_vec();
            tests.retain(|&user| {
                matches!(editor.function[user].op, Op::Compare(_) | Op::PointerToInteger)
            });
            let null = editor.before(next).make(Recipe::ZeroLike(old));
            return editor.redirect(old, &tests, null);
        }
        ((1.., _), _) => editor.edit(Edit::Promise(old, Promise::NotNull)),
        _ => {}
    }
    if let Some(factor) = factor(claims) {
        editor.edit(Edit::Promise(old, Promise::Aligned(factor)));
    }
}
