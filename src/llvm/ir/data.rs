//! A module's global variables, as the drivers of `src/passes/` see them.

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
    variables: Vec<LLVMValueRef>,
}

impl<'a> LlvmData<'a> {
    /// # Safety
    /// The module must be the caller's to change.
    pub unsafe fn new(module: &'a bridge::Module) -> LlvmData<'a> {
        let mut variables = vec![];
        // SAFETY: the C API's reference to a module is its address, and the list is its own.
        unsafe {
            let mut next = LLVMGetFirstGlobal(std::ptr::from_ref(module).cast_mut().cast());
            while is_nvptx(module) && !next.is_null() {
                variables.push(next);
                next = LLVMGetNextGlobal(next);
            }
        }
        LlvmData { module, variables }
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
        self.variables.iter().map(describe).collect()
    }

    fn spell_out(&mut self, index: usize) {
        // SAFETY: as above, and `new` was told that they may be changed.
        unsafe { bridge::spell_out(self.variables[index].cast()) }
    }

    fn diagnose(&self, message: &str, is_error: bool) {
        bridge::diagnose(self.module, message, is_error);
    }
}
