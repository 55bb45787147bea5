//! Which parts of a vector or an aggregate a value sets or reads.

use llvm_sys::core::*;
use llvm_sys::prelude::LLVMValueRef;
use llvm_sys::{LLVMOpcode, LLVMTypeKind, LLVMValueKind};

use crate::ir::Parts;

/// A value with more parts is treated as if no insertion ever completed it.
const MOST_PARTS: usize = 1024;

/// # Safety
/// The value must be live.
pub unsafe fn describe(value: LLVMValueRef) -> Option<Parts> {
    // SAFETY: each query follows a check of the value's kind, and operands are in range.
    unsafe {
        if LLVMIsAInstruction(value).is_null() {
            let is_undefined =
                |&index: &usize| holds_undefined(LLVMGetOperand(value, index as u32));
            let count = if is_composite(value) { LLVMGetNumOperands(value) as usize } else { 0 };
            let undefined: Vec<usize> = (0..count).filter(is_undefined).collect();
            return (!undefined.is_empty()).then_some(Parts::Constant(undefined));
        }
        let lane = |operand| {
            let index = LLVMGetOperand(value, operand);
            let is_small = !LLVMIsAConstantInt(index).is_null()
                && LLVMGetIntTypeWidth(LLVMTypeOf(index)) <= 64;
            is_small.then(|| LLVMConstIntGetZExtValue(index) as usize)
        };
        let insert = |at: Option<usize>| match count_parts(value) {
            count @ ..=MOST_PARTS => Parts::Insert { at, count },
            _ => Parts::Insert { at: None, count: MOST_PARTS },
        };
        Some(match LLVMGetInstructionOpcode(value) {
            LLVMOpcode::LLVMInsertElement => insert(lane(2)),
            LLVMOpcode::LLVMInsertValue => {
                insert((LLVMGetNumIndices(value) == 1).then(|| *LLVMGetIndices(value) as usize))
            }
            LLVMOpcode::LLVMExtractElement => Parts::Extract(lane(1).filter(|&at| at < MOST_PARTS)),
            LLVMOpcode::LLVMExtractValue => {
                Parts::Extract(Some(*LLVMGetIndices(value) as usize).filter(|&at| at < MOST_PARTS))
            }
            LLVMOpcode::LLVMShuffleVector => {
                let source = |lane| usize::try_from(LLVMGetMaskValue(value, lane)).ok();
                let lanes = (0..LLVMGetNumMaskElements(value)).map(source).collect();
                Parts::Shuffle { lanes, count: count_parts(LLVMGetOperand(value, 0)) }
            }
            _ => return None,
        })
    }
}

/// These three need a live value.
unsafe fn count_parts(value: LLVMValueRef) -> usize {
    // SAFETY: each query follows a check of the type's kind.
    unsafe {
        let ty = LLVMTypeOf(value);
        match LLVMGetTypeKind(ty) {
            LLVMTypeKind::LLVMStructTypeKind => LLVMCountStructElementTypes(ty) as usize,
            LLVMTypeKind::LLVMArrayTypeKind => LLVMGetArrayLength2(ty) as usize,
            _ => LLVMGetVectorSize(ty) as usize,
        }
    }
}

unsafe fn is_composite(value: LLVMValueRef) -> bool {
    use LLVMValueKind::*;
    // SAFETY: any value has a kind.
    let kind = unsafe { LLVMGetValueKind(value) };
    matches!(
        kind,
        LLVMConstantVectorValueKind | LLVMConstantStructValueKind | LLVMConstantArrayValueKind
    )
}

unsafe fn holds_undefined(constant: LLVMValueRef) -> bool {
    let mut pending = vec![constant];
    while let Some(value) = pending.pop() {
        // SAFETY: the operands of a composite constant are its parts.
        unsafe {
            if LLVMIsUndef(value) != 0 {
                return true;
            } else if is_composite(value) {
                pending.extend(
                    (0..LLVMGetNumOperands(value)).map(|at| LLVMGetOperand(value, at as u32)),
                );
            }
        }
    }
    false
}
