//! Respells the floating-point constants of LLVM 23's text, which Triton and XLA write, for LLVM 22.
//!
//! The new forms are bits after `f0x`, named infinities and NaNs, and decimals that the type cannot hold exactly.

use std::str::FromStr;

use once_cell::sync::Lazy;
use regex_lite::{Captures, Regex};
use rustc_apfloat::Float;
use rustc_apfloat::ieee::{BFloat, Double, Half, Single};

/// Strings and comments, and words. A word keeps its sigil, so no name is taken for a constant.
static TOKEN: Lazy<Regex> = Lazy::new(|| {
    Regex::new(r#""[^"]*"|;.*|[-+]s?nan\(0x\w+\)|[-+%@!#$\w.]+:?"#).expect("it is well formed")
});

/// A constant has the type of floating point that was named last.
pub fn respell(text: &str) -> String {
    let mut spell: fn(&str) -> Option<String> = |_| None;
    let token = |found: &Captures| {
        match &found[0] {
            "half" => spell = |word| Some(format!("0xH{:04X}", bits::<Half>(word)?)),
            "bfloat" => spell = |word| Some(format!("0xR{:04X}", bits::<BFloat>(word)?)),
            "float" => {
                spell = |word| Some(format!("0x{:016X}", widen(bits::<Single>(word)? as u32)))
            }
            "double" => spell = |word| Some(format!("0x{:016X}", bits::<Double>(word)?)),
            _ => {}
        }
        spell(&found[0]).unwrap_or_else(|| found[0].into())
    };
    TOKEN.replace_all(text, token).into_owned()
}

fn bits<F: Float + FromStr>(word: &str) -> Option<u128> {
    if let Some(digits) = word.strip_prefix("f0x") {
        return u128::from_str_radix(digits, 16).ok().filter(|_| 4 * digits.len() == F::BITS);
    }
    let magnitude = word.strip_prefix(['+', '-']).unwrap_or(word);
    let payload =
        |name| u128::from_str_radix(magnitude.strip_prefix(name)?.strip_suffix(')')?, 16).ok();
    let number = match (magnitude, payload("nan(0x"), payload("snan(0x")) {
        ("inf", ..) if magnitude != word => F::INFINITY,
        ("qnan", ..) if magnitude != word => F::qnan(None),
        (_, quiet @ Some(_), _) => F::qnan(quiet),
        (.., signalling @ Some(_)) => F::snan(signalling),
        _ if magnitude.starts_with(|c: char| c.is_ascii_digit()) && magnitude.contains('.') => {
            magnitude.parse().ok()?
        }
        _ => return None,
    };
    Some(if word.starts_with('-') { -number } else { number }.to_bits())
}

/// LLVM 22 spells a `float` as the `double` of the same value. A conversion would make a NaN quiet.
fn widen(bits: u32) -> u64 {
    let (number, bits) = (f32::from_bits(bits), u64::from(bits));
    match number.is_nan() {
        true => bits >> 31 << 63 | 0x7ff << 52 | (bits & 0x7f_ffff) << 29,
        false => f64::from(number).to_bits(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_gets_the_bits_of_its_type() {
        for (new, old) in [
            ("float f0x3F3504F3", "float 0x3FE6A09E60000000"),
            ("float %x, 1.000000e-01", "float %x, 0x3FB99999A0000000"),
            ("double 1.000000e-01", "double 0x3FB999999999999A"),
            ("<half -inf, half 1.0e-01>", "<half 0xHFC00, half 0xH2E66>"),
            ("bfloat [ f0x3F80, %a ], [ +qnan, %b ]", "bfloat [ 0xR3F80, %a ], [ 0xR7FC0, %b ]"),
            (
                "float -nan(0x1), float +snan(0x1)",
                "float 0xFFF8000020000000, float 0x7FF0000020000000",
            ),
        ] {
            assert_eq!(respell(new), old);
        }
    }

    #[test]
    fn names_strings_and_old_forms_stay() {
        let text = "float %1.5, @f0x3F800000, \"+inf 0.1\", 0x3FF0000000000000, 7 ; 0.1\ninf: 1.2:";
        assert_eq!(respell(text), text);
    }
}
