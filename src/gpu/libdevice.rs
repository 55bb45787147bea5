//! Which of LLVM's math intrinsics have no instruction, and what libdevice has for them.

use super::Format;

/// The names of libdevice's functions start so.
pub const PREFIX: &str = "__nv_";

/// How libdevice hands back what an intrinsic returns.
#[derive(Clone, Copy, PartialEq)]
pub enum Results {
    Float,
    /// As an `i64`, whatever width the intrinsic has.
    Integer,
    /// The first as the result, and the second through a pointer.
    FloatAndPointer,
    TwoPointers,
}

/// What decides whether the back end can select one call.
pub struct Circumstances {
    pub format: Format,
    pub is_vector: bool,
    /// The call has the flag `afn`.
    pub may_approximate: bool,
    /// Its exponent is a constant, and its function is not to be kept small.
    pub may_multiply_out: bool,
    /// The GPU's number.
    pub sm: u32,
}

/// libdevice's function for an intrinsic.
pub struct Counterpart<'a> {
    base: &'a str,
    pub results: Results,
}

impl<'a> Counterpart<'a> {
    /// Of an intrinsic by its full name.
    pub fn of(intrinsic: &'a str) -> Option<Counterpart<'a>> {
        let word = intrinsic.split('.').nth(1)?;
        let (base, results) = match word {
            "sin" | "cos" | "tan" | "asin" | "acos" | "atan" | "atan2" | "sinh" | "cosh"
            | "tanh" | "exp" | "exp2" | "exp10" | "log" | "log2" | "log10" | "pow" | "powi" => {
                (word, Results::Float)
            }
            "lround" | "llround" => ("llround", Results::Integer),
            "lrint" | "llrint" => ("llrint", Results::Integer),
            "modf" => (word, Results::FloatAndPointer),
            "sincos" | "sincospi" => (word, Results::TwoPointers),
            _ => return None,
        };
        Some(Counterpart { base, results })
    }

    /// Narrower formats go through `float`.
    pub fn name(&self, format: Format) -> String {
        format!("{PREFIX}{}{}", self.base, if format == Format::Double { "" } else { "f" })
    }

    /// Whether the back end is sure to do without it.
    pub fn is_needless(&self, call: &Circumstances) -> bool {
        let is_narrow = call.format != Format::Double;
        match self.base {
            "sincos" if call.is_vector => call.format == Format::Single && call.may_approximate,
            "sin" | "cos" | "sincos" => is_narrow && call.may_approximate,
            "tanh" => is_narrow && call.may_approximate && call.sm >= 80,
            "exp2" => is_narrow,
            "powi" => call.may_multiply_out,
            _ => false,
        }
    }
}
