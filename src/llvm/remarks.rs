//! Optimisation remarks, as `-pass-remarks`, `-Rpass` and remark files show them.

use llvm_sys::prelude::LLVMValueRef;

use super::bridge;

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
        self.emit(name, at, message, true);
    }

    /// Reports a fact that explains why something stayed as it was.
    pub fn noted(&self, name: &str, at: Option<LLVMValueRef>, message: &str) {
        self.emit(name, at, message, false);
    }

    fn emit(&self, name: &str, at: Option<LLVMValueRef>, message: &str, changed_code: bool) {
        if self.are_wanted {
            let remark = bridge::Remark { pass: self.pass, name, message, changed_code };
            let at = at.map_or(std::ptr::null(), |value| value.cast_const().cast());
            // SAFETY: callers pass instructions that are still in the function.
            unsafe { bridge::emit_remark(self.function, at, &remark) };
        }
    }
}
