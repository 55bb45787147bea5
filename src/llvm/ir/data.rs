//! A module's global variables, as the drivers of `src/passes/` see them.

use std::cell::RefCell;

use inkwell::values::GlobalValue;
use llvm_sys::core::{LLVMGetFirstGlobal, LLVMGetNextGlobal};
use llvm_sys::prelude::LLVMValueRef;

use super::snapshot::describe_variable;
use crate::ir::VariableData;
use crate::llvm::bridge;
use crate::llvm::handle::is_nvptx;
use crate::passes::Data;

pub struct LlvmData<'a> {
    module: &'a bridge::Module,
    /// What `variables` last gave. Passes add variables, so it looks again each time.
    listed: RefCell<Vec<LLVMValueRef>>,
}

impl<'a> LlvmData<'a> {
    /// # Safety
    /// The module must be the caller's to change.
    pub unsafe fn new(module: &'a bridge::Module) -> LlvmData<'a> {
        LlvmData { module, listed: RefCell::default() }
    }

    fn list(&self) -> Vec<LLVMValueRef> {
        let (module, mut variables) = (self.module, vec![]);
        // SAFETY: the C API's reference to a module is its address, and the list is its own.
        unsafe {
            let mut next = LLVMGetFirstGlobal(std::ptr::from_ref(module).cast_mut().cast());
            while is_nvptx(module) && !next.is_null() {
                variables.push(next);
                next = LLVMGetNextGlobal(next);
            }
        }
        variables
    }
}

impl Data for LlvmData<'_> {
    fn variables(&self) -> Vec<(String, VariableData)> {
        // SAFETY: they live as long as the module.
        let describe = |&variable| unsafe {
            (
                GlobalValue::new(variable).get_name().to_string_lossy().into_owned(),
                describe_variable(variable),
            )
        };
        self.listed.replace(self.list());
        self.listed.borrow().iter().map(describe).collect()
    }

    fn spell_out(&mut self, index: usize) {
        // SAFETY: as above, and `new` was told that they may be changed.
        unsafe { bridge::spell_out(self.listed.get_mut()[index].cast()) }
    }

    fn diagnose(&self, message: &str, is_error: bool) {
        bridge::diagnose(self.module, message, is_error);
    }
}
