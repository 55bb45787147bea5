//! Optimisation remarks, as `-pass-remarks`, `-Rpass` and remark files show them.

use llvm_sys::prelude::LLVMValueRef;

use super::bridge::{self, RemarkKind};

/// One pass's remarks on one function.
pub struct Remarks<'a> {
    function: &'a bridge::Function,
    pass: &'static str,
    pub are_wanted: bool,
}

impl<'a> Remarks<'a> {
    pub fn new(function: &'a bridge::Function, pass: &'static str) -> Remarks<'a> {
        Remarks { function, pass, are_wanted: bridge::wants_remarks(function, pass) }
    }

    /// Reports a change, at an instruction of the function or else at its start.
    pub fn changed(&self, name: &str, at: Option<LLVMValueRef>, message: &str) {
        self.emit(RemarkKind::Passed, name, at, message);
    }

    /// Reports work that a limit cut short.
    pub fn missed(&self, name: &str, message: &str) {
        self.emit(RemarkKind::Missed, name, None, message);
    }

    /// Reports a fact that explains why something stayed as it was.
    pub fn noted(&self, name: &str, at: Option<LLVMValueRef>, message: &str) {
        self.emit(RemarkKind::Analysis, name, at, message);
    }

    fn emit(&self, kind: RemarkKind, name: &str, at: Option<LLVMValueRef>, message: &str) {
        if self.are_wanted {
            let remark = bridge::Remark { kind, pass: self.pass, name, message };
            let at = at.map_or(std::ptr::null(), |value| value.cast_const().cast());
            // SAFETY: callers pass instructions that are still in the function.
            unsafe { bridge::emit_remark(self.function, at, &remark) };
        }
    }
}
