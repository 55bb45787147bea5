//! Carries out the edits of the IR stages. With `make` and `reshape`, it alone changes IR for a pass.

use std::collections::BTreeSet;
use std::ffi::CStr;
use std::pin::Pin;
use std::ptr::null_mut;

use index_vec::IndexVec;
use inkwell::attributes::AttributeLoc;
use inkwell::values::AsValueRef;
use llvm_sys::core::*;
use llvm_sys::error::LLVMConsumeError;
use llvm_sys::prelude::{LLVMBasicBlockRef, LLVMBuilderRef, LLVMContextRef, LLVMValueRef};
use llvm_sys::transforms::pass_builder::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::snapshot::Objects;
use super::vocabulary::{self};
use crate::gpu::{BlockShape, Level};
use crate::graph::Block;
use crate::ir::{Edit, Jump, Mechanism, Promise, Sweep, Trial, Value};
use crate::llvm::bridge;
use crate::llvm::handle::FunctionHandle;

/// `instcombine` is left out: it gains nothing here, and it rewrites floating point and undoes guards.
const PROPAGATION: &CStr =
    c"sccp,instsimplify,correlated-propagation,simplifycfg<no-speculate-blocks>,\
    early-cse,infer-alignment,adce";

/// `target` may be null. `trial` gives the copy that is to be adopted.
///
/// # Safety
/// The objects must be those of the function as it is, and the edits must have passed
/// [`Edit::check`] for that snapshot. The function and the target must be the caller's to use.
pub unsafe fn apply(
    function: FunctionHandle,
    objects: &Objects,
    edits: &[Edit],
    target: *const bridge::TargetMachine,
    trial: &dyn Fn(Trial) -> *mut bridge::Function,
) {
    // SAFETY: by the caller's promise.
    unsafe {
        let context = LLVMGetValueContext(function.0.as_value_ref());
        let mut applier = Applier {
            function,
            objects,
            target,
            context,
            builder: LLVMCreateBuilderInContext(context),
            values: objects.values.clone(),
            blocks: objects.blocks.clone(),
            replacements: FxHashMap::default(),
            doomed: vec![],
        };
        for edit in edits {
            applier.edit(edit, trial);
        }
        applier.erase_doomed();
        LLVMDisposeBuilder(applier.builder);
        for edit in edits {
            if let &Edit::ClearIfUnused(variable) = edit {
                bridge::clear_if_unused(objects.variables[variable].cast());
            }
        }
    }
}

pub struct Applier<'a> {
    pub function: FunctionHandle<'a>,
    pub objects: &'a Objects,
    target: *const bridge::TargetMachine,
    pub context: LLVMContextRef,
    pub builder: LLVMBuilderRef,
    /// The snapshot's, and then those that were made.
    pub values: IndexVec<Value, LLVMValueRef>,
    pub blocks: IndexVec<Block, LLVMBasicBlockRef>,
    replacements: FxHashMap<LLVMValueRef, LLVMValueRef>,
    /// The addresses of the instructions to erase.
    doomed: Vec<usize>,
}

/// Every `unsafe` method here rests on what the caller of [`apply`] promised.
impl Applier<'_> {
    /// What now stands for a value.
    pub fn operand(&self, value: Value) -> LLVMValueRef {
        let mut current = self.values[value];
        while let Some(&newer) = self.replacements.get(&current) {
            current = newer;
        }
        current
    }

    /// For the shim, which takes lists as numbers.
    fn addresses(&self, values: &[Value]) -> Vec<usize> {
        values.iter().map(|&value| self.operand(value) as usize).collect()
    }

    unsafe fn edit(&mut self, edit: &Edit, trial: &dyn Fn(Trial) -> *mut bridge::Function) {
        // SAFETY: the edit names live values, and instructions where it needs them.
        unsafe {
            let function = Pin::new_unchecked(&mut *self.function.raw());
            let block = |block: Block| self.objects.blocks[block];
            match *edit {
                Edit::Make { before, ref recipe } => {
                    LLVMPositionBuilderBefore(self.builder, self.values[before]);
                    let made = self.make(recipe, self.values[before]);
                    self.values.push(made);
                }
                Edit::Replace { old, new } => {
                    let (old, new) = (self.values[old], self.operand(new));
                    if old != new {
                        let count = if LLVMIsAInstruction(new).is_null() {
                            0
                        } else {
                            LLVMGetNumOperands(new) as u32
                        };
                        let own: Vec<u32> =
                            (0..count).filter(|&at| LLVMGetOperand(new, at) == old).collect();
                        LLVMReplaceAllUsesWith(old, new);
                        for at in own {
                            LLVMSetOperand(new, at, old);
                        }
                        self.replacements.insert(old, new);
                    }
                }
                Edit::SetOperand { user, index, to } => {
                    LLVMSetOperand(self.values[user], index as u32, self.operand(to));
                }
                Edit::Erase(value) => self.doomed.push(self.values[value] as usize),
                Edit::DropFlags(value) => bridge::drop_flags(self.values[value].cast()),
                Edit::Speculate(value) => bridge::speculate(self.values[value].cast()),
                Edit::FixArithmetic => bridge::fix_arithmetic(function),
                Edit::SetAsmText(call, ref text) => {
                    bridge::set_asm_text(self.values[call].cast(), text)
                }
                Edit::MarkNative(atomic) => bridge::mark_native(self.values[atomic].cast()),
                Edit::Relax(atomic) => bridge::relax(self.values[atomic].cast()),
                Edit::SetOrdering(value, ordering) => {
                    LLVMSetOrdering(self.values[value], vocabulary::atomic_ordering(ordering));
                }
                Edit::Annotate(value, level) => {
                    bridge::annotate(
                        self.values[value].cast(),
                        &level.to_string(),
                        level < Level::Divergent,
                    );
                }
                Edit::SetScope(value, scope) => {
                    let id = vocabulary::scope_id(self.context, scope);
                    LLVMSetAtomicSyncScopeID(self.values[value], id);
                }
                Edit::MakePlain { atomic, condition } => {
                    let condition = condition.map_or(null_mut(), |test| self.operand(test).cast());
                    bridge::make_plain(self.values[atomic].cast(), condition);
                }
                Edit::SetAttribute(name, value) => {
                    self.add_attribute(AttributeLoc::Function, name, value)
                }
                Edit::SetAlignment(call, align)
                    if !LLVMIsACallInst(self.values[call]).is_null() =>
                {
                    LLVMSetInstrParamAlignment(self.values[call], 1, align)
                }
                Edit::SetAlignment(slot, align) => LLVMSetAlignment(self.values[slot], align),
                Edit::CapRegisters(count) => {
                    self.add_attribute(AttributeLoc::Function, "nvvm.maxnreg", &count.to_string())
                }
                Edit::RequireBlock(BlockShape([x, y, z])) => {
                    // PTX allows only one of the two.
                    self.function.0.remove_string_attribute(AttributeLoc::Function, "nvvm.maxntid");
                    let shape = format!("{x},{y},{z}");
                    self.add_attribute(AttributeLoc::Function, "nvvm.reqntid", &shape)
                }
                Edit::SkipStrengthReduction => {
                    self.add_attribute(AttributeLoc::Function, "heddle-skip-lsr", "")
                }
                Edit::ExpectTrips(latch, trips) => {
                    bridge::expect_trips(self.values[latch].cast(), trips)
                }
                Edit::Promise(value, promise) => {
                    let value = self.values[value].cast();
                    match promise {
                        Promise::Range(least, most) => bridge::promise_range(value, least, most),
                        Promise::Aligned(bytes) => bridge::promise_alignment(value, bytes),
                        Promise::NotNull => bridge::promise_not_null(value),
                    }
                }
                // The owner of the copies sees to that.
                Edit::KeepVersion { .. } => {}
                Edit::JoinVersion { ref name, start, condition } => bridge::join_version(
                    self.values[start].cast(),
                    self.operand(condition).cast(),
                    name,
                ),
                Edit::Discard => self.function.0.delete(),
                Edit::KeepRolled(latch) => bridge::keep_rolled(self.values[latch].cast()),
                Edit::KeepInPlace(index) => {
                    self.add_attribute(AttributeLoc::Param(index as u32), "nvvm.grid_constant", "")
                }
                Edit::ClearIfUnused(_) => {}
                Edit::CloneLoop { header, condition } => {
                    let places =
                        bridge::clone_loop(block(header).cast(), self.operand(condition).cast());
                    self.values.extend(places.map(|address| address as LLVMValueRef));
                }
                Edit::CloneBody { start, condition } => {
                    bridge::clone_body(self.values[start].cast(), self.operand(condition).cast())
                }
                Edit::Reshape(ref reshape) => self.reshape(reshape),
                Edit::Move { ref instructions, before } => {
                    bridge::move_before(&self.addresses(instructions), self.values[before].cast());
                }
                Edit::MarkInvariant(load) => bridge::mark_invariant(self.values[load].cast()),
                Edit::Sweep(ref sweep) => self.sweep(sweep),
                Edit::Unroll(ref loops) => {
                    let (headers, counts): (Vec<usize>, Vec<u32>) = loops
                        .iter()
                        .map(|&(header, count)| (block(header) as usize, count))
                        .unzip();
                    self.erase_doomed();
                    bridge::unroll_loops(function, &headers, &counts);
                }
                Edit::Inline(ref calls) => {
                    self.erase_doomed();
                    calls.iter().for_each(|&call| bridge::inline_call(self.values[call].cast()));
                }
                Edit::Thread(ref jumps) => {
                    self.erase_doomed();
                    for &Jump { from, via, to } in jumps {
                        bridge::thread_jump(
                            block(from).cast(),
                            block(via).cast(),
                            block(to).cast(),
                        );
                    }
                    bridge::remove_unreachable_blocks(function);
                }
                Edit::Adopt(copy) => {
                    self.erase_doomed();
                    bridge::take_body(function, trial(copy));
                }
                Edit::Run(mechanism) => self.run(match mechanism {
                    Mechanism::Simplify => c"sccp,instsimplify",
                    Mechanism::Share => c"early-cse",
                    Mechanism::Sroa => c"sroa<preserve-cfg>",
                    Mechanism::Propagate => PROPAGATION,
                    Mechanism::Hoist => c"loop-mssa(licm<no-allowspeculation>)",
                    Mechanism::PreviewAddresses => {
                        c"separate-const-offset-from-gep,slsr,early-cse,load-store-vectorizer,dce"
                    }
                }),
            }
        }
    }

    fn add_attribute(&self, place: AttributeLoc, name: &str, value: &str) {
        self.function.set_attribute(place, name, value);
    }

    unsafe fn erase_doomed(&mut self) {
        let (mut doomed, mut seen) = (std::mem::take(&mut self.doomed), FxHashSet::default());
        doomed.retain(|&address| seen.insert(address));
        // SAFETY: they are instructions of the function, each named once.
        unsafe { bridge::erase_instructions(&doomed) }
    }

    unsafe fn run(&mut self, pipeline: &CStr) {
        // SAFETY: the C API takes a null target. These pipelines always parse.
        unsafe {
            self.erase_doomed();
            let (function, options) =
                (self.function.0.as_value_ref(), LLVMCreatePassBuilderOptions());
            LLVMConsumeError(LLVMRunPassesOnFunction(
                function,
                pipeline.as_ptr(),
                self.target.cast_mut().cast(),
                options,
            ));
            LLVMDisposePassBuilderOptions(options);
        }
    }

    unsafe fn sweep(&mut self, Sweep { dead, jumps }: &Sweep) {
        let blocks = &self.objects.blocks;
        // SAFETY: the sweep names each instruction at most once. A jump's target has no phi left,
        // or else is a successor already.
        unsafe {
            let homes = dead.iter().map(|&value| LLVMGetInstructionParent(self.values[value]));
            let emptied: BTreeSet<_> =
                homes.chain(jumps.iter().map(|&(from, _)| blocks[from])).collect();
            self.doomed.extend(dead.iter().map(|&value| self.values[value] as usize));
            self.erase_doomed();
            for &(from, to) in jumps {
                bridge::branch_always(blocks[from].cast(), blocks[to].cast());
            }
            for block in blocks.iter().filter(|&block| emptied.contains(block)) {
                bridge::bypass_if_empty(block.cast());
            }
            bridge::remove_unreachable_blocks(Pin::new_unchecked(&mut *self.function.raw()));
        }
    }
}
