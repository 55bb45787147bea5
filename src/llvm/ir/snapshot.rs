//! Copies an LLVM function into an [`ir::Function`].
//!
//! inkwell walks the function. Operands go through the C API, because inkwell has no type for
//! metadata and token operands.

use std::ffi::c_char;

use index_vec::IndexVec;
use inkwell::attributes::AttributeLoc;
use inkwell::values::AsValueRef;
use llvm_sys::core::*;
use llvm_sys::prelude::{LLVMBasicBlockRef, LLVMValueRef};
use llvm_sys::{LLVMIntPredicate, LLVMOpcode, LLVMTypeKind, LLVMValueKind};
use rustc_hash::FxHashMap;

use crate::gpu::Space;
use crate::graph::{Block, Cfg};
use crate::ir::{self, Binary, Call, Callee, Op, Passing, Relation, Type, Value, ValueData, Wraps};
use crate::llvm::bridge::{self, InstructionFacts};
use crate::llvm::handle::FunctionHandle;

/// A function as plain data, and the way back to LLVM's objects until it is edited.
pub struct Snapshot {
    pub function: ir::Function,
    pub(super) values: IndexVec<Value, LLVMValueRef>,
    pub(super) blocks: IndexVec<Block, LLVMBasicBlockRef>,
}

impl Snapshot {
    pub fn take(handle: FunctionHandle) -> Snapshot {
        let mut reader = Reader::default();
        let parameters = handle.0.count_params();
        for index in 0..parameters {
            // SAFETY: the function has this many parameters.
            reader.values.push(unsafe { LLVMGetParam(handle.0.as_value_ref(), index) });
        }
        let (mut blocks, mut ranges) = (IndexVec::new(), IndexVec::new());
        for block in handle.0.get_basic_block_iter() {
            reader.blocks.insert(block.as_mut_ptr(), blocks.push(block.as_mut_ptr()));
            let start = reader.values.len();
            block
                .get_instructions()
                .for_each(|instruction| _ = reader.values.push(instruction.as_value_ref()));
            ranges.push(start..reader.values.len());
        }

        // Reading an instruction numbers the constants among its operands, so the list grows. There
        // is room for the usual share of them, since regrowing is slow in a large function.
        let room = reader.values.len() * 5 / 4;
        reader.numbers.reserve(room);
        reader
            .numbers
            .extend(reader.values.iter_enumerated().map(|(number, &value)| (value, number)));
        let mut values: IndexVec<Value, ValueData> = IndexVec::with_capacity(room);
        while let Some(&value) = reader.values.get(values.next_idx()) {
            // SAFETY: every numbered value is part of the function, or one of its operands.
            let mut data = unsafe { reader.read(value) };
            if values.len() < parameters as usize {
                data.op = Op::Argument(passing(handle, values.len() as u32));
            }
            values.push(data);
        }
        // SAFETY: each block of a valid function ends in a terminator.
        let successors =
            blocks.iter().map(|&b| unsafe { reader.targets(LLVMGetBasicBlockTerminator(b)) });
        let has = |name| handle.has_attribute(AttributeLoc::Function, name);
        let function = ir::Function {
            name: handle.name(),
            is_kernel: handle.is_kernel(),
            must_progress: has("mustprogress") || has("willreturn"),
            is_private: bridge::has_only_direct_callers(handle.for_shim()),
            block_shape: handle.string_attribute("nvvm.reqntid").and_then(|text| text.parse().ok()),
            cfg: Cfg::new(successors.collect()),
            values,
            blocks: ranges,
        };
        Snapshot { function, values: reader.values, blocks }
    }
}

fn passing(function: FunctionHandle, index: u32) -> Passing {
    let place = AttributeLoc::Param(index);
    let has = |name| function.has_attribute(place, name);
    let is_grid_constant = function.0.get_string_attribute(place, "nvvm.grid_constant").is_some();
    match has("byval") {
        false => Passing::Direct,
        true if has("readonly") || has("readnone") || is_grid_constant => Passing::ReadOnlyCopy,
        true => Passing::Copy,
    }
}

/// Calls a C API function that returns a string and its length.
///
/// # Safety
/// The result must not outlive the object that owns the string.
pub(super) unsafe fn bytes<'a>(get: impl FnOnce(&mut usize) -> *const c_char) -> &'a [u8] {
    let mut length = 0;
    let start = get(&mut length);
    // SAFETY: LLVM has just said how long the string is.
    if length == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start.cast(), length) } }
}

#[derive(Default)]
struct Reader {
    values: IndexVec<Value, LLVMValueRef>,
    numbers: FxHashMap<LLVMValueRef, Value>,
    blocks: FxHashMap<LLVMBasicBlockRef, Block>,
}

/// Every `unsafe` method here needs a live value of the kind that its parameter's name gives.
impl Reader {
    fn number(&mut self, value: LLVMValueRef) -> Value {
        *self.numbers.entry(value).or_insert_with(|| self.values.push(value))
    }

    unsafe fn targets(&self, terminator: LLVMValueRef) -> Vec<Block> {
        // SAFETY: the indices are below the count that LLVM gives.
        unsafe {
            let indices = 0..LLVMGetNumSuccessors(terminator);
            indices.map(|index| self.blocks[&LLVMGetSuccessor(terminator, index)]).collect()
        }
    }

    unsafe fn read(&mut self, value: LLVMValueRef) -> ValueData {
        // SAFETY: each call follows a check of the value's kind, and operands are in range.
        unsafe {
            let ty = type_of(value);
            if LLVMIsAInstruction(value).is_null() {
                let op = constant(value, ty);
                return ValueData {
                    op,
                    ty,
                    operands: Default::default(),
                    block: None,
                    has_side_effects: false,
                };
            }
            let facts = bridge::instruction_facts(&*value.cast());
            let operands =
                (0..LLVMGetNumOperands(value)).map(|index| LLVMGetOperand(value, index as u32));
            let operands = operands.filter(|&operand| LLVMValueIsBasicBlock(operand) == 0);
            ValueData {
                operands: operands.map(|operand| self.number(operand)).collect(),
                op: self.operation(value, &facts),
                ty,
                block: Some(self.blocks[&LLVMGetInstructionParent(value)]),
                has_side_effects: facts.has_side_effects,
            }
        }
    }

    unsafe fn operation(&self, instruction: LLVMValueRef, facts: &InstructionFacts) -> Op {
        use LLVMOpcode::*;
        // SAFETY: each query is one that the matched opcode supports.
        unsafe {
            let flagged = |kind| {
                Op::Binary(
                    kind,
                    Wraps {
                        never_signed: LLVMGetNSW(instruction) != 0,
                        never_unsigned: LLVMGetNUW(instruction) != 0,
                    },
                )
            };
            let plain = |kind| Op::Binary(kind, Wraps::default());
            let (is_ordered, bytes) = (facts.is_ordered, facts.access_bytes);
            match LLVMGetInstructionOpcode(instruction) {
                LLVMPHI => {
                    let indices = 0..LLVMCountIncoming(instruction);
                    Op::Phi(
                        indices
                            .map(|i| self.blocks[&LLVMGetIncomingBlock(instruction, i)])
                            .collect(),
                    )
                }
                LLVMAdd => flagged(Binary::Add),
                LLVMSub => flagged(Binary::Sub),
                LLVMMul => flagged(Binary::Multiply),
                LLVMShl => flagged(Binary::ShiftLeft),
                LLVMOr if LLVMGetIsDisjoint(instruction) != 0 => {
                    Op::Binary(Binary::Or, Wraps { never_signed: true, never_unsigned: true })
                }
                LLVMOr => plain(Binary::Or),
                LLVMAnd => plain(Binary::And),
                LLVMXor => plain(Binary::Xor),
                opcode @ (LLVMLShr | LLVMAShr) => {
                    plain(Binary::ShiftRight { signed: opcode == LLVMAShr })
                }
                opcode @ (LLVMUDiv | LLVMSDiv) => {
                    plain(Binary::Divide { signed: opcode == LLVMSDiv })
                }
                opcode @ (LLVMURem | LLVMSRem) => {
                    plain(Binary::Remainder { signed: opcode == LLVMSRem })
                }
                LLVMTrunc => Op::Truncate,
                LLVMSExt => Op::Extend { signed: true },
                LLVMZExt => Op::Extend { signed: LLVMGetNNeg(instruction) != 0 },
                LLVMICmp => Op::Compare(relation(LLVMGetICmpPredicate(instruction))),
                LLVMSelect => Op::Select,
                LLVMFreeze => Op::Freeze,
                LLVMGetElementPtr | LLVMAddrSpaceCast => Op::Derive(facts.index_scales.clone()),
                LLVMInsertElement | LLVMInsertValue | LLVMShuffleVector => Op::Assemble,
                LLVMFNeg | LLVMFAdd | LLVMFSub | LLVMFMul | LLVMFDiv | LLVMFRem | LLVMFPToUI
                | LLVMFPToSI | LLVMUIToFP | LLVMSIToFP | LLVMFPTrunc | LLVMFPExt | LLVMPtrToInt
                | LLVMPtrToAddr | LLVMIntToPtr | LLVMBitCast | LLVMFCmp | LLVMExtractElement
                | LLVMExtractValue => Op::Compute,
                LLVMAlloca => Op::Alloca,
                LLVMLoad => Op::Load { is_ordered, bytes },
                LLVMStore => Op::Store { is_ordered, bytes },
                LLVMAtomicRMW | LLVMAtomicCmpXchg | LLVMFence => Op::Atomic,
                LLVMCall | LLVMInvoke | LLVMCallBr => Op::Call(Box::new(Call {
                    callee: callee(LLVMGetCalledValue(instruction)),
                    is_convergent: facts.is_convergent,
                    reads_memory: facts.reads_memory,
                    adds_no_divergence: facts.adds_no_divergence,
                })),
                LLVMBr | LLVMSwitch => Op::Branch {
                    targets: self.targets(instruction),
                    loop_must_progress: facts.loop_must_progress,
                },
                LLVMRet => Op::Return,
                _ => Op::Other,
            }
        }
    }
}

/// # Safety
/// `value` must be live.
unsafe fn type_of(value: LLVMValueRef) -> Type {
    use LLVMTypeKind::*;
    // SAFETY: each query is one that the matched kind supports.
    unsafe {
        let ty = LLVMTypeOf(value);
        match LLVMGetTypeKind(ty) {
            LLVMVoidTypeKind => Type::Void,
            LLVMIntegerTypeKind => Type::Integer(LLVMGetIntTypeWidth(ty)),
            LLVMPointerTypeKind => {
                Type::Pointer(Space::from_number(LLVMGetPointerAddressSpace(ty)))
            }
            LLVMStructTypeKind | LLVMArrayTypeKind | LLVMVectorTypeKind => Type::Aggregate,
            _ => Type::Other,
        }
    }
}

/// # Safety
/// `value` must be live.
unsafe fn constant(value: LLVMValueRef, ty: Type) -> Op {
    use LLVMValueKind::*;
    // SAFETY: each query is one that the matched kind supports, and these expressions have operands.
    unsafe {
        let mut base = value;
        while !LLVMIsAConstantExpr(base).is_null()
            && matches!(
                LLVMGetConstOpcode(base),
                LLVMOpcode::LLVMGetElementPtr | LLVMOpcode::LLVMAddrSpaceCast
            )
        {
            base = LLVMGetOperand(base, 0);
        }
        match (LLVMGetValueKind(base), type_of(base)) {
            (LLVMGlobalVariableValueKind, Type::Pointer(space)) => Op::Address(space),
            (LLVMUndefValueValueKind | LLVMPoisonValueKind, _) => Op::Undefined,
            (LLVMConstantIntValueKind, _) if matches!(ty, Type::Integer(..=64)) => {
                Op::Integer(LLVMConstIntGetSExtValue(value))
            }
            _ => Op::Constant,
        }
    }
}

/// # Safety
/// `value` must be live.
unsafe fn callee(value: LLVMValueRef) -> Callee {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    // SAFETY: each query follows a check of the value's kind, and the strings are copied at once.
    unsafe {
        if !LLVMIsAInlineAsm(value).is_null() {
            let constraints = text(bytes(|length| LLVMGetInlineAsmConstraintString(value, length)));
            let results = constraints.split(',').filter(|operand| operand.starts_with('=')).count();
            Callee::Asm {
                text: text(bytes(|length| LLVMGetInlineAsmAsmString(value, length))),
                results,
            }
        } else if LLVMIsAFunction(value).is_null() {
            Callee::Indirect
        } else {
            let name = text(bytes(|length| LLVMGetValueName2(value, length)));
            if LLVMGetIntrinsicID(value) != 0 {
                Callee::Intrinsic(name)
            } else {
                Callee::Function(name)
            }
        }
    }
}

fn relation(predicate: LLVMIntPredicate) -> Relation {
    use LLVMIntPredicate::*;
    let signed = matches!(predicate, LLVMIntSLT | LLVMIntSLE | LLVMIntSGT | LLVMIntSGE);
    match predicate {
        LLVMIntEQ => Relation::Equal,
        LLVMIntNE => Relation::NotEqual,
        LLVMIntULT | LLVMIntSLT => Relation::Less { signed },
        LLVMIntULE | LLVMIntSLE => Relation::LessOrEqual { signed },
        LLVMIntUGT | LLVMIntSGT => Relation::Greater { signed },
        LLVMIntUGE | LLVMIntSGE => Relation::GreaterOrEqual { signed },
    }
}
