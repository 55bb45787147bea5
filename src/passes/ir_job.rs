//! What a pass on IR is given.

use super::code::{Code, RemarkKind, Target};
use super::launches::Launches;
use crate::ir::{Edit, Editor, Function, Remark, Scope, Trial, TripBound, Value};
use crate::options::Options;

/// What a pass works with, besides its editor.
pub struct Job<'a> {
    pub options: &'a Options,
    pub target: Target,
    pub launches: &'a Launches,
    /// Whether anybody reads its remarks, so that it is worth finding out more for them.
    pub wants_remarks: bool,
    /// False at `-O0`, and under `optnone`.
    pub is_optimising: bool,
    /// The pass's name.
    pub(super) pass: &'static str,
    pub(super) code: &'a mut dyn Code,
}

/// One of the functions that a pass on the whole module gets.
pub struct Member<'a> {
    pub editor: Editor<'a>,
    pub job: Job<'a>,
    /// If not, its steps are dropped.
    pub is_editable: bool,
}

impl Job<'_> {
    /// Says what stopped a change, and what the author can do about it.
    pub fn missed(&self, name: &'static str, at: Option<Value>, message: impl Into<String>) {
        if self.wants_remarks {
            self.code.remark(
                self.pass,
                RemarkKind::Missed,
                &Remark { name, at, message: message.into() },
            );
        }
    }

    pub fn noted(&self, name: &'static str, at: Option<Value>, message: String) {
        self.code.remark(self.pass, RemarkKind::Noted, &Remark { name, at, message });
    }

    pub fn attribute(&self, name: &str) -> Option<String> {
        self.code.attribute(name)
    }

    pub fn scope_of(&self, value: Value) -> Option<Scope> {
        self.code.scope_of(value)
    }

    /// Fails the compilation, for code that cannot be made right.
    pub fn refuse(&self, problem: &str) {
        self.code.diagnose(&format!("heddle: in '{}': {problem}", self.code.name()), true);
    }

    pub fn are_scoped_apart(&self, a: Value, b: Value) -> bool {
        self.code.are_scoped_apart(a, b)
    }

    /// Whether LLVM can prove that a sum, a difference, a product or a shift does not overflow.
    pub fn cannot_wrap(&self, value: Value, signed: bool) -> bool {
        self.code.cannot_wrap(value, signed)
    }

    /// How many of the low bits of an integer or a pointer LLVM knows to be zero.
    pub fn trailing_zeros(&self, value: Value) -> u32 {
        self.code.trailing_zeros(value)
    }

    /// What LLVM knows an unsigned integer not to exceed.
    pub fn greatest(&self, value: Value) -> u64 {
        self.code.greatest(value)
    }

    /// The number that a floating-point constant is.
    pub fn float(&self, value: Value) -> Option<f64> {
        self.code.float(value)
    }

    /// What an `atomicrmw` promises of its address.
    pub fn alignment(&self, atomic: Value) -> u32 {
        self.code.alignment(atomic)
    }

    /// Whether two instructions differ only in their operands.
    pub fn is_same_operation(&self, a: Value, b: Value) -> bool {
        self.code.is_same_operation(a, b)
    }

    /// Whether LLVM lets a call's function take its place.
    pub fn may_inline(&self, call: Value) -> bool {
        self.code.may_inline(call)
    }

    /// The function that the line tables say an instruction was written in.
    pub fn inlined_from(&self, value: Value) -> Option<String> {
        self.code.inlined_from(value)
    }

    /// Whether an atomic has had [`Edit::MarkNative`].
    pub fn is_native(&self, atomic: Value) -> bool {
        self.code.is_native(atomic)
    }

    /// Whether a kernel of the module takes a pointer to the constant space.
    pub fn has_constant_parameter(&self) -> bool {
        self.code.has_constant_parameter()
    }

    /// Another function of the module, unless the one that will run may be another module's.
    pub fn definition(&self, name: &str) -> Option<Function> {
        self.code.definition(name)
    }

    /// The functions of the module that call this one, directly or not. None if they are too many or too large to read.
    pub fn callers(&self) -> Option<Vec<Function>> {
        self.code.callers()
    }

    /// Whether a launch file means this kernel by a name.
    pub fn is_named(&self, name: &str) -> Result<bool, String> {
        self.code.is_named(name)
    }

    /// Of the loops of a copy whose trips LLVM can bound.
    pub fn trip_bounds(&self, trial: Trial) -> Vec<TripBound> {
        self.code.trip_bounds(trial)
    }

    /// Deletes a copy before the pass ends.
    pub fn drop_trial(&mut self, trial: Trial) {
        self.code.drop_trial(trial);
    }

    /// Makes a copy of the function. It is deleted after the pass, unless an edit adopts it.
    pub fn start_trial(&mut self) -> Option<Trial> {
        self.code.start_trial()
    }

    /// Edits a copy, by the numbers of its last snapshot, and returns the next.
    pub fn continue_trial(&mut self, trial: Trial, edits: &[Edit]) -> Function {
        self.code.continue_trial(trial, edits)
    }
}
