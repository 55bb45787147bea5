//! Copies an LLVM function into an [`ir::Function`].
//!
//! inkwell walks the function. Operands go through the C API, because inkwell has no type for
//! metadata and token operands.

use std::ffi::c_char;
use std::rc::Rc;

use index_vec::IndexVec;
use inkwell::attributes::AttributeLoc;
use inkwell::values::AsValueRef;
use llvm_sys::core::*;
use llvm_sys::prelude::{LLVMBasicBlockRef, LLVMValueRef};
use llvm_sys::{LLVMOpcode, LLVMValueKind};
use rustc_hash::FxHashMap;

use super::parts;
use super::vocabulary::{self, describe_type};
use crate::effects::calls::Behaviour;
use crate::gpu::Space;
use crate::graph::{Block, Cfg};
use crate::ir::{
    self, Access, Address, Binary, Call, Callee, Computation, Layout, Offsets, Op, Passing, Slot,
    Type, Value, ValueData, Variable, VariableData, Wraps,
};
use crate::llvm::bridge::{self, InstructionFacts};
use crate::llvm::handle::FunctionHandle;

/// LLVM's objects, by the numbers that a snapshot gave them. An edit makes them stale.
#[derive(Default)]
pub struct Objects {
    pub values: IndexVec<Value, LLVMValueRef>,
    pub blocks: IndexVec<Block, LLVMBasicBlockRef>,
    pub variables: IndexVec<Variable, LLVMValueRef>,
}

pub fn take(handle: FunctionHandle) -> (ir::Function, Objects) {
    let mut reader = Reader {
        handle,
        objects: Objects::default(),
        numbers: FxHashMap::default(),
        blocks: FxHashMap::default(),
        variables: FxHashMap::default(),
        callees: FxHashMap::default(),
    };
    let parameters = handle.0.count_params();
    for index in 0..parameters {
        // SAFETY: the function has this many parameters.
        reader.objects.values.push(unsafe { LLVMGetParam(handle.0.as_value_ref(), index) });
    }
    let mut ranges = IndexVec::new();
    for block in handle.0.get_basic_block_iter() {
        let Objects { values, blocks, .. } = &mut reader.objects;
        reader.blocks.insert(block.as_mut_ptr(), blocks.push(block.as_mut_ptr()));
        let start = values.len();
        values.extend(block.get_instructions().map(|instruction| instruction.as_value_ref()));
        ranges.push(start..values.len());
    }

    // Reading an instruction numbers the constants among its operands, so the list grows. There
    // is room for the usual share of them, since regrowing is slow in a large function.
    let room = reader.objects.values.len() * 5 / 4;
    reader.numbers.reserve(room);
    reader
        .numbers
        .extend(reader.objects.values.iter_enumerated().map(|(number, &value)| (value, number)));
    let mut values: IndexVec<Value, ValueData> = IndexVec::with_capacity(room);
    let mut parts = FxHashMap::default();
    while let Some(&value) = reader.objects.values.get(values.next_idx()) {
        // SAFETY: every numbered value is part of the function, or one of its operands.
        let mut data = unsafe { reader.read(value) };
        if values.len() < parameters as usize {
            data.op = Op::Argument(passing(handle, values.len() as u32));
        }
        if matches!(
            data.op,
            Op::Assemble | Op::Compute(Computation::Extract) | Op::Constant | Op::Zero { .. }
        ) {
            // SAFETY: as above.
            parts.extend(unsafe { parts::describe(value) }.map(|found| (values.next_idx(), found)));
        }
        values.push(data);
    }
    // SAFETY: each block of a valid function ends in a terminator.
    let targets = |&block| unsafe { reader.targets(LLVMGetBasicBlockTerminator(block)) };
    // SAFETY: it is a global variable that the function names.
    let describe = |&variable: &LLVMValueRef| unsafe { describe_variable(variable) };
    let layout = |index| {
        let (mut bytes, mut align) = (0, 1);
        bridge::by_value_layout(handle.for_shim(), index, &mut bytes, &mut align)
            .then_some(Layout { bytes, align })
    };
    let has = |name| handle.has_attribute(AttributeLoc::Function, name);
    let function = ir::Function {
        name: handle.name(),
        is_kernel: handle.is_kernel(),
        must_progress: has("mustprogress") || has("willreturn"),
        is_private: bridge::has_only_direct_callers(handle.for_shim()),
        block_shape: handle.string_attribute("nvvm.reqntid").and_then(|text| text.parse().ok()),
        cfg: Cfg::new(reader.objects.blocks.iter().map(targets).collect()),
        values,
        blocks: ranges,
        parts,
        bounds: handle.launch_bounds(),
        flushes_to_zero: (handle
            .string_attribute("denormal-fp-math-f32")
            .or_else(|| handle.string_attribute("denormal-fp-math")))
        .is_some_and(|mode| mode.starts_with("preserve-sign")),
        has_short_pointers: handle.data_layout().contains("p3:32"),
        has_fixed_arithmetic: handle.string_attribute("heddle-fixed-arithmetic").is_some(),
        layouts: (0..parameters).map(layout).collect(),
        restricted: (0..parameters)
            .filter(|&index| handle.has_attribute(AttributeLoc::Param(index), "noalias"))
            .map(Value::from_raw)
            .collect(),
        variables: reader.objects.variables.iter().map(describe).collect(),
    };
    (function, reader.objects)
}

/// # Safety
/// It must be a live global variable.
pub unsafe fn describe_variable(variable: LLVMValueRef) -> VariableData {
    // SAFETY: by the caller's promise.
    let (facts, ty) = unsafe {
        (bridge::variable_facts(&*variable.cast()), describe_type(LLVMGlobalGetValueType(variable)))
    };
    // SAFETY: likewise.
    let is_foreign = unsafe {
        use llvm_sys::LLVMLinkage::*;
        let space = LLVMGetPointerAddressSpace(LLVMTypeOf(variable));
        let may_be_replaced = matches!(
            LLVMGetLinkage(variable),
            LLVMWeakAnyLinkage | LLVMLinkOnceAnyLinkage | LLVMCommonLinkage
        );
        let is_used = !LLVMGetFirstUse(variable).is_null();
        is_used
            && space != Space::Shared.number()
            && (LLVMIsDeclaration(variable) != 0 || may_be_replaced)
    };
    VariableData {
        ty,
        space: Space::from_number(facts.address_space),
        bytes: facts.bytes,
        align: facts.align,
        declared_align: facts.declared_align,
        is_declaration: facts.is_declaration,
        is_dead: facts.is_dead,
        is_private_constant: facts.is_private_constant,
        holds_shared_address: facts.holds_shared_address,
        holds_constant_address: facts.holds_constant_address || is_foreign,
        is_constant: facts.is_constant,
        is_fixed: facts.is_fixed,
        holds_computed_address: facts.holds_computed_address,
        holds_expression: facts.holds_expression,
        has_value: facts.has_value,
        has_padded_part: facts.has_padded_part,
        has_wide_float: facts.has_wide_float,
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

struct Reader<'a> {
    handle: FunctionHandle<'a>,
    objects: Objects,
    numbers: FxHashMap<LLVMValueRef, Value>,
    blocks: FxHashMap<LLVMBasicBlockRef, Block>,
    variables: FxHashMap<LLVMValueRef, Variable>,
    callees: FxHashMap<LLVMValueRef, (Rc<Callee>, Behaviour)>,
}

/// Every `unsafe` method here needs a live value of the kind that its parameter's name gives.
impl Reader<'_> {
    fn number(&mut self, value: LLVMValueRef) -> Value {
        *self.numbers.entry(value).or_insert_with(|| self.objects.values.push(value))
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
            let ty = describe_type(LLVMTypeOf(value));
            if LLVMIsAInstruction(value).is_null() {
                let mut data = ValueData::new(self.constant(value, ty), ty);
                let is_cast = !LLVMIsAConstantExpr(value).is_null()
                    && LLVMGetConstOpcode(value) == LLVMOpcode::LLVMBitCast;
                if is_cast
                    || !matches!(data.op, Op::Address(_)) && bridge::holds_address(&*value.cast())
                {
                    data.operands = (0..LLVMGetNumOperands(value))
                        .map(|index| self.number(LLVMGetOperand(value, index as u32)))
                        .collect();
                }
                return data;
            }
            let facts = bridge::instruction_facts(&*value.cast());
            let operands =
                (0..LLVMGetNumOperands(value)).map(|index| LLVMGetOperand(value, index as u32));
            let operands = operands.filter(|&operand| LLVMValueIsBasicBlock(operand) == 0);
            ValueData {
                has_side_effects: facts.has_side_effects,
                math: vocabulary::fast_math(value),
                aggregate_bytes: facts.aggregate_bytes,
                operands: operands.map(|operand| self.number(operand)).collect(),
                op: self.operation(value, facts),
                ty,
                block: Some(self.blocks[&LLVMGetInstructionParent(value)]),
            }
        }
    }

    unsafe fn operation(&mut self, instruction: LLVMValueRef, facts: InstructionFacts) -> Op {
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
            let access = || Access {
                bytes: facts.bytes,
                align: LLVMGetAlignment(instruction),
                is_ordered: facts.is_ordered,
                is_atomic: LLVMIsAtomic(instruction) != 0,
                is_invariant: facts.is_invariant,
                holds_bit: facts.holds_bit,
            };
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
                LLVMICmp => Op::Compare(vocabulary::relation(LLVMGetICmpPredicate(instruction))),
                LLVMSelect => Op::Select,
                LLVMFreeze => Op::Freeze,
                LLVMGetElementPtr | LLVMAddrSpaceCast => {
                    Op::Derive(Offsets { scales: facts.index_scales, fields: facts.field_offsets })
                }
                LLVMPtrToInt | LLVMPtrToAddr => Op::PointerToInteger,
                LLVMIntToPtr => Op::IntegerToPointer,
                LLVMInsertElement | LLVMInsertValue | LLVMShuffleVector => Op::Assemble,
                opcode @ (LLVMFNeg | LLVMFAdd | LLVMFSub | LLVMFMul | LLVMFDiv | LLVMFRem
                | LLVMFPToUI | LLVMFPToSI | LLVMUIToFP | LLVMSIToFP | LLVMFPTrunc
                | LLVMFPExt | LLVMBitCast | LLVMFCmp | LLVMExtractElement
                | LLVMExtractValue) => Op::Compute(vocabulary::computation(opcode, instruction)),
                LLVMVAArg => Op::NextArgument(Layout { bytes: facts.bytes, align: facts.align }),
                LLVMAlloca => Op::Alloca(Slot {
                    bytes: facts.is_static.then_some(facts.bytes),
                    align: LLVMGetAlignment(instruction),
                }),
                LLVMLoad => Op::Load(access()),
                LLVMStore => Op::Store(access()),
                LLVMAtomicRMW => Op::Atomic(Some(vocabulary::update(instruction))),
                LLVMAtomicCmpXchg | LLVMFence => Op::Atomic(None),
                LLVMCall | LLVMInvoke | LLVMCallBr => {
                    let called = LLVMGetCalledValue(instruction);
                    let (callee, behaviour) =
                        self.callees.entry(called).or_insert_with(|| callee(called)).clone();
                    Op::Call(Box::new(Call {
                        callee,
                        behaviour,
                        align: facts.align,
                        is_convergent: facts.is_convergent || behaviour.is_collective,
                        reads_memory: facts.reads_memory,
                        writes_memory: facts.writes_memory,
                        arguments: facts.arguments.into_iter().map(vocabulary::handling).collect(),
                        adds_no_divergence: facts.adds_no_divergence,
                    }))
                }
                LLVMBr | LLVMSwitch => Op::Branch {
                    targets: self.targets(instruction),
                    cases: facts.cases,
                    loop_must_progress: facts.loop_must_progress,
                    has_fixed_unrolling: facts.has_fixed_unrolling,
                    expected_trips: facts.expected_trips.try_into().ok(),
                },
                LLVMRet => Op::Return,
                _ => Op::Other,
            }
        }
    }

    unsafe fn constant(&mut self, value: LLVMValueRef, ty: Type) -> Op {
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
            match LLVMGetValueKind(base) {
                LLVMGlobalVariableValueKind => {
                    let mut offset = 0;
                    let is_known = bridge::constant_offset(
                        self.handle.for_shim(),
                        &*value.cast(),
                        &mut offset,
                    );
                    Op::Address(Address {
                        variable: *self
                            .variables
                            .entry(base)
                            .or_insert_with(|| self.objects.variables.push(base)),
                        space: Space::from_number(LLVMGetPointerAddressSpace(LLVMTypeOf(base))),
                        offset: is_known.then_some(offset),
                    })
                }
                LLVMConstantPointerNullValueKind if base == value => Op::Null,
                LLVMConstantExprValueKind
                    if base == value && bridge::holds_address(&*value.cast()) =>
                {
                    match LLVMGetConstOpcode(value) {
                        LLVMOpcode::LLVMPtrToInt => Op::PointerToInteger,
                        LLVMOpcode::LLVMAdd => Op::Binary(Binary::Add, Wraps::default()),
                        _ => Op::Constant,
                    }
                }
                LLVMUndefValueValueKind | LLVMPoisonValueKind => Op::Undefined,
                LLVMConstantIntValueKind if matches!(ty, Type::Integer(..=64)) => {
                    Op::Integer(LLVMConstIntGetSExtValue(value))
                }
                _ if matches!(ty.scalar(), Type::Float(_)) => {
                    match bridge::signs_of_zeros(&*value.cast()) {
                        0 => Op::Constant,
                        signs => Op::Zero { has_plus: signs & 1 != 0, has_minus: signs & 2 != 0 },
                    }
                }
                _ => Op::Constant,
            }
        }
    }
}

/// # Safety
/// `value` must be live.
unsafe fn callee(value: LLVMValueRef) -> (Rc<Callee>, Behaviour) {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    // SAFETY: each query follows a check of the value's kind, and the strings are copied at once.
    unsafe {
        if !LLVMIsAInlineAsm(value).is_null() {
            let constraints = text(bytes(|length| LLVMGetInlineAsmConstraintString(value, length)));
            let results = constraints.split(',').filter(|operand| operand.starts_with('=')).count();
            let text = text(bytes(|length| LLVMGetInlineAsmAsmString(value, length)));
            let is_ordered =
                LLVMGetInlineAsmHasSideEffects(value) != 0 || constraints.contains("~{memory}");
            let behaviour = Behaviour::of_asm(&text, results, is_ordered);
            return (Callee::Asm { text, is_ordered, results }.into(), behaviour);
        }
        if LLVMIsAFunction(value).is_null() {
            return (Callee::Indirect.into(), Behaviour::default());
        }
        let name = text(bytes(|length| LLVMGetValueName2(value, length)));
        if LLVMGetIntrinsicID(value) != 0 {
            let behaviour = Behaviour::of_intrinsic(&name);
            return (Callee::Intrinsic(name).into(), behaviour);
        }
        let is_number = |index| {
            !matches!(describe_type(LLVMTypeOf(LLVMGetParam(value, index))), Type::Pointer(_))
        };
        let count = LLVMCountParams(value);
        let (takes_only_numbers, is_defined) =
            (count > 0 && (0..count).all(is_number), LLVMIsDeclaration(value) == 0);
        let behaviour = Behaviour::of_function(&name, takes_only_numbers, is_defined);
        (Callee::Function(name).into(), behaviour)
    }
}
