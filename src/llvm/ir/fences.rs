//! Gives `atomicrmw` the acquire and release order that LLVM 22's back end drops.
//!
//! The back end prints every `atomicrmw` as a relaxed `atom`, so a lock built from them protects
//! nothing. A fence before a release and after an acquire restores the order. `seq_cst` is left
//! alone: clang uses it for CUDA's `atomicAdd` and its kin, which are relaxed by definition.

use std::ffi::CStr;

use inkwell::values::{AsValueRef, InstructionOpcode};
use llvm_sys::LLVMAtomicOrdering::*;
use llvm_sys::core::*;

use crate::llvm::handle::FunctionHandle;

pub fn run(function: FunctionHandle) -> bool {
    let instructions = function.instructions();
    let mut changed = false;
    for instruction in instructions.filter(|i| i.get_opcode() == InstructionOpcode::AtomicRMW) {
        let atomic = instruction.as_value_ref();
        // SAFETY: this is an `atomicrmw` in a block, so it has an ordering, a scope and a successor.
        unsafe {
            let before = (atomic, LLVMAtomicOrderingRelease);
            let after = (LLVMGetNextInstruction(atomic), LLVMAtomicOrderingAcquire);
            let fences = match LLVMGetOrdering(atomic) {
                LLVMAtomicOrderingRelease => &[before][..],
                LLVMAtomicOrderingAcquire => &[after],
                LLVMAtomicOrderingAcquireRelease => &[before, after],
                _ => continue,
            };
            // Within one thread, program order is enough.
            if LLVMIsAtomicSingleThread(atomic) != 0 {
                continue;
            }
            // The back end refuses a fence of a scope that it does not know, or that the GPU lacks.
            let named = |name: &CStr| {
                LLVMGetSyncScopeID(LLVMGetValueContext(atomic), name.as_ptr(), name.count_bytes())
            };
            let own = Some(LLVMGetAtomicSyncScopeID(atomic))
                .filter(|&id| id == named(c"block") || id == named(c"device"));
            let scope = own.unwrap_or_else(|| named(c""));
            let builder = LLVMCreateBuilderInContext(LLVMGetValueContext(atomic));
            for &(position, ordering) in fences {
                LLVMPositionBuilderBeforeInstrAndDbgRecords(builder, position);
                LLVMBuildFenceSyncScope(builder, ordering, scope, c"".as_ptr());
            }
            LLVMDisposeBuilder(builder);
            LLVMSetOrdering(atomic, LLVMAtomicOrderingMonotonic);
        }
        changed = true;
    }
    changed
}
