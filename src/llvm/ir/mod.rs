//! An IR function as the drivers of `src/passes/` see it: snapshots in, edits out.

mod apply;
mod data;
mod make;
mod names;
mod parts;
mod reshape;
pub mod snapshot;
#[cfg(test)]
mod tests;
mod vocabulary;

pub use data::whole_module;
pub use vocabulary::describe_type;

use std::pin::Pin;

use inkwell::attributes::AttributeLoc;
use inkwell::values::{AsValueRef, BasicValue};
use llvm_sys::core::*;
use llvm_sys::prelude::LLVMValueRef;

use super::handle::{FunctionHandle, is_nvptx};
use super::{bridge, demangled, kernels};
use crate::gpu::{Space, ptx_versions_in, sm_number};
use crate::ir::{Edit, Function, Names, Remark, Scope, Trial, TripBound, Value};
use crate::launch::resolve_kernel;
use crate::options::limits;
use crate::options::tuning::Identity;
use crate::passes::{Code, RemarkKind, Target};
use snapshot::Objects;

/// What llc compiles for when nothing says.
const DEFAULT_SM: u32 = 75;
const LIVE: &str = "the copy is still there";

/// A function, or a copy of it, with the objects of its last snapshot.
struct Body<'a> {
    handle: FunctionHandle<'a>,
    /// None before a snapshot, and after an edit.
    objects: Option<Objects>,
}

impl Body<'_> {
    fn snapshot(&mut self) -> Function {
        let (function, objects) = snapshot::take(self.handle);
        self.objects = Some(objects);
        function
    }
}

pub struct LlvmCode<'a> {
    body: Body<'a>,
    /// Where code is being generated.
    target: Option<&'a bridge::TargetMachine>,
    /// None once one has been dropped, or kept as a version.
    trials: Vec<Option<Body<'a>>>,
}

impl<'a> LlvmCode<'a> {
    pub fn new(
        handle: FunctionHandle<'a>,
        target: Option<&'a bridge::TargetMachine>,
    ) -> LlvmCode<'a> {
        LlvmCode { body: Body { handle, objects: None }, target, trials: vec![] }
    }

    fn for_shim(&self) -> &'a bridge::Function {
        self.body.handle.for_shim()
    }

    fn object(&self, value: Value) -> LLVMValueRef {
        self.body.objects.as_ref().expect("questions follow a snapshot").values[value]
    }

    fn value(&self, value: Value) -> &'a bridge::Value {
        // SAFETY: the objects are current.
        unsafe { &*self.object(value).cast() }
    }

    /// None for an argument or a constant.
    fn instruction(&self, value: Value) -> Option<&'a bridge::Instruction> {
        // SAFETY: the objects are current, and the cast gives null or an instruction.
        unsafe { LLVMIsAInstruction(self.object(value)).cast::<bridge::Instruction>().as_ref() }
    }

    fn trial(&self, trial: Trial) -> &Body<'a> {
        self.trials[trial.0].as_ref().expect(LIVE)
    }

    /// Leaves a copy in the module.
    fn keep_version(&mut self, trial: Trial, guard: &str) {
        let (version, kernel) = (self.trials[trial.0].take().expect(LIVE).handle, self.name());
        version.0.as_global_value().set_name(&format!("{kernel}.fast"));
        version.set_attribute(AttributeLoc::Function, Edit::KERNEL, &kernel);
        version.set_attribute(AttributeLoc::Function, Edit::GUARD, guard);
    }

    /// Edits a copy, or else the function itself.
    fn edit(&mut self, trial: Option<Trial>, edits: &[Edit]) {
        let body = trial.map_or(&mut self.body, |trial| self.trials[trial.0].as_mut().expect(LIVE));
        let (handle, objects) =
            (body.handle, body.objects.take().expect("edits follow a snapshot"));
        let target = self.target.map_or(std::ptr::null(), std::ptr::from_ref);
        // SAFETY: the objects are dropped at each edit, so they are current. The drivers check edits.
        unsafe {
            apply::apply(handle, &objects, edits, target, &|trial| self.trial(trial).handle.raw())
        }
    }

    /// A copy of a copy, or else of the function itself.
    fn copy(&mut self, trial: Option<Trial>) -> Option<Trial> {
        let source = trial.map_or(self.body.handle, |trial| self.trial(trial).handle);
        // SAFETY: the source is live, and so is the copy until `end_trials`.
        let copy =
            unsafe { bridge::copy_function(Pin::new_unchecked(&mut *source.raw())).as_ref() }?;
        let mut body = Body { handle: FunctionHandle::new(copy), objects: None };
        body.snapshot();
        self.trials.push(Some(body));
        Some(Trial(self.trials.len() - 1))
    }
}

impl Code for LlvmCode<'_> {
    fn name(&self) -> String {
        self.attribute(Edit::KERNEL).unwrap_or_else(|| self.body.handle.name())
    }

    fn is_named(&self, name: &str) -> Result<bool, String> {
        if resolve_kernel(name, &[&self.name()], demangled).is_err() {
            return Ok(false);
        }
        let kernels =
            self.body.handle.definitions_of_module().into_iter().filter(|it| it.is_kernel());
        let symbols: Vec<String> = kernels.map(FunctionHandle::name).collect();
        let symbols: Vec<&str> = symbols.iter().map(String::as_str).collect();
        Ok(resolve_kernel(name, &symbols, demangled)? == self.name())
    }

    fn is_kernel(&self) -> bool {
        self.body.handle.is_kernel()
    }

    fn is_for_nvptx(&self) -> bool {
        is_nvptx(self.body.handle.module())
    }

    fn is_optnone(&self) -> bool {
        self.body.handle.has_attribute(AttributeLoc::Function, "optnone")
    }

    fn target(&self) -> Target {
        // The back end goes by its own GPU, and not by the function's attribute.
        let gpu = self
            .target
            .map(bridge::gpu_of)
            .or_else(|| self.body.handle.string_attribute("target-cpu"));
        let has = |flag| self.body.handle.module_has_flag(flag);
        let features = self.target.map(bridge::features_of).unwrap_or_default();
        let asked = |level: i32| (level >= 0).then_some(level);
        Target {
            ptx_version: ptx_versions_in(&features).max().unwrap_or(0),
            sm: gpu.map(|name| sm_number(&name)).filter(|&sm| sm != 0).unwrap_or(DEFAULT_SM),
            is_cuda: has("SDK Version") && has("nvvm-reflect-ftz"),
            forces_fusion: bridge::forces_fusion(),
            approximates_divisions: asked(bridge::division_precision()).map(|level| level < 2),
            approximates_roots: asked(bridge::root_precision()).map(|level| level == 0),
            // SAFETY: the target is live, or null.
            fuses_all: unsafe {
                bridge::fuses_all(self.target.map_or(std::ptr::null(), std::ptr::from_ref))
            },
        }
    }

    fn attribute(&self, name: &str) -> Option<String> {
        self.body.handle.string_attribute(name)
    }

    fn kernels_of_module(&self) -> Vec<Identity> {
        kernels::identities(self.body.handle.definitions_of_module())
    }

    fn host_allows(&self, pass: &str) -> bool {
        bridge::host_allows(self.for_shim(), pass)
    }

    fn wants_remarks(&self, pass: &str) -> bool {
        bridge::wants_remarks(self.for_shim(), pass)
    }

    fn remark(&self, pass: &str, kind: RemarkKind, Remark { name, at, message }: &Remark) {
        if !self.wants_remarks(pass) {
            return;
        }
        let kind = match kind {
            RemarkKind::Changed => bridge::RemarkKind::Passed,
            RemarkKind::Missed => bridge::RemarkKind::Missed,
            RemarkKind::Noted => bridge::RemarkKind::Analysis,
        };
        let at = at.zip(self.body.objects.as_ref());
        let at = at.map_or(std::ptr::null_mut(), |(at, objects)| objects.values[at].cast());
        // SAFETY: the objects are current, so it is null or one of the function's values.
        unsafe {
            bridge::emit_remark(self.for_shim(), at, &bridge::Remark { kind, pass, name, message })
        };
    }

    fn diagnose(&self, message: &str, is_error: bool) {
        bridge::diagnose(self.body.handle.module(), message, is_error);
    }

    fn snapshot(&mut self) -> Function {
        self.body.snapshot()
    }

    fn names(&self, snapshot: &Function) -> Names {
        // SAFETY: the objects are current.
        unsafe { self.body.objects.as_ref().expect("names follow a snapshot").names(snapshot) }
    }

    fn are_scoped_apart(&self, a: Value, b: Value) -> bool {
        self.instruction(a)
            .zip(self.instruction(b))
            .is_some_and(|(a, b)| bridge::are_scoped_apart(a, b))
    }

    fn cannot_wrap(&self, value: Value, signed: bool) -> bool {
        self.instruction(value).is_some_and(|at| bridge::cannot_wrap(at, signed))
    }

    fn trailing_zeros(&self, value: Value) -> u32 {
        bridge::trailing_zeros(self.for_shim(), self.value(value))
    }

    fn greatest(&self, value: Value) -> u64 {
        bridge::greatest(self.for_shim(), self.value(value))
    }

    fn float(&self, value: Value) -> Option<f64> {
        let value = self.object(value);
        // SAFETY: the objects are current, and it is checked to be a floating-point constant.
        unsafe {
            (!LLVMIsAConstantFP(value).is_null()).then(|| LLVMConstRealGetDouble(value, &mut 0))
        }
    }

    fn alignment(&self, atomic: Value) -> u32 {
        let atomic = self.object(atomic);
        // SAFETY: the objects are current, and it is checked to be an `atomicrmw`.
        unsafe { if LLVMIsAAtomicRMWInst(atomic).is_null() { 1 } else { LLVMGetAlignment(atomic) } }
    }

    fn is_same_operation(&self, a: Value, b: Value) -> bool {
        (self.instruction(a).zip(self.instruction(b)))
            .is_some_and(|(a, b)| bridge::is_same_operation(a, b))
    }

    fn may_inline(&self, call: Value) -> bool {
        self.instruction(call).is_some_and(bridge::may_inline)
    }

    fn inlined_from(&self, value: Value) -> Option<String> {
        self.instruction(value).map(bridge::inlined_from).filter(|name| !name.is_empty())
    }

    fn is_native(&self, atomic: Value) -> bool {
        self.instruction(atomic).is_some_and(bridge::is_native)
    }

    fn has_constant_parameter(&self) -> bool {
        let kernels =
            self.body.handle.definitions_of_module().into_iter().filter(|each| each.is_kernel());
        let constant = inkwell::AddressSpace::from(Space::Constant.number() as u16);
        kernels.flat_map(|kernel| kernel.0.get_type().get_param_types()).any(|ty| {
            ty.is_pointer_type() && ty.into_pointer_type().get_address_space() == constant
        })
    }

    fn definition(&self, name: &str) -> Option<Function> {
        // SAFETY: it is null, or a function of the same module.
        let found = unsafe { bridge::definition(self.body.handle.module(), name).as_ref() }?;
        Some(snapshot::take(FunctionHandle::new(found)).0)
    }

    fn callers(&self) -> Option<Vec<Function>> {
        let (mut found, mut next) = (vec![self.body.handle], 0);
        let mut steps = 0..limits::CALLERS_INSTRUCTIONS;
        while let Some(&callee) = found.get(next) {
            for used in std::iter::successors(
                callee.0.as_global_value().as_pointer_value().get_first_use(),
                |it| it.get_next_use(),
            ) {
                steps.next()?;
                let user = used.get_user().as_value_ref();
                // SAFETY: it is checked to be an instruction, which is in a function of this module.
                let caller = unsafe {
                    if LLVMIsAInstruction(user).is_null() {
                        continue;
                    }
                    FunctionHandle::new(
                        &*LLVMGetBasicBlockParent(LLVMGetInstructionParent(user)).cast(),
                    )
                };
                if found.iter().all(|known| known.0 != caller.0) {
                    let instructions =
                        caller.0.get_basic_block_iter().flat_map(|block| block.get_instructions());
                    instructions.map(|_| steps.next().map(drop)).collect::<Option<()>>()?;
                    found.push(caller);
                }
            }
            next += 1;
        }
        Some(found[1..].iter().map(|&caller| snapshot::take(caller).0).collect())
    }

    fn scope_of(&self, value: Value) -> Option<Scope> {
        let value = self.object(value);
        // SAFETY: the objects are current, and it is checked to be an atomic instruction.
        unsafe {
            let is_atomic = !LLVMIsAInstruction(value).is_null() && LLVMIsAtomic(value) != 0;
            is_atomic.then(|| vocabulary::scope(value))
        }
    }

    fn apply(&mut self, edits: &[Edit]) {
        self.edit(None, edits);
        for edit in edits {
            if let Edit::KeepVersion { trial, guard } = edit {
                self.keep_version(*trial, guard);
            }
        }
    }

    fn verify_on_copy(&mut self, edits: &[Edit]) -> Result<(), String> {
        if let [Edit::Discard] = edits {
            return Ok(());
        }
        // Adopting would use the trial up, so a copy of it stands in, and takes the edits that follow.
        let adopted = edits.iter().enumerate().find_map(|(index, edit)| match *edit {
            Edit::Adopt(trial) => Some((Some(trial), &edits[index + 1..])),
            _ => None,
        });
        let (source, edits) = adopted.unwrap_or((None, edits));
        let Some(copy) = self.copy(source) else { return Ok(()) };
        self.edit(Some(copy), edits);
        let problem = bridge::verify_function(self.trial(copy).handle.for_shim());
        // While it lives, its variables are in use.
        self.drop_trial(copy);
        if problem.is_empty() { Ok(()) } else { Err(super::input::abridge(&problem)) }
    }

    fn start_trial(&mut self) -> Option<Trial> {
        self.copy(None)
    }

    fn continue_trial(&mut self, trial: Trial, edits: &[Edit]) -> Function {
        self.edit(Some(trial), edits);
        let snapshot = self.trials[trial.0].as_mut().expect(LIVE).snapshot();
        Function { name: self.name(), ..snapshot }
    }

    fn trip_bounds(&self, trial: Trial) -> Vec<TripBound> {
        let Body { handle, objects } = self.trial(trial);
        let blocks = &objects.as_ref().expect("questions follow a snapshot").blocks;
        // SAFETY: the copy is live, and LLVM only reads it.
        let bounds = bridge::trip_bounds(unsafe { Pin::new_unchecked(&mut *handle.raw()) });
        let numbered = |bridge::RawTripBound { header, most, is_exact }| {
            Some(TripBound {
                header: blocks.position(|&it| it as usize == header)?,
                most,
                is_exact,
            })
        };
        bounds.into_iter().filter_map(numbered).collect()
    }

    fn drop_trial(&mut self, trial: Trial) {
        if let Some(body) = self.trials[trial.0].take() {
            // SAFETY: nothing refers to a copy.
            unsafe { body.handle.0.delete() };
        }
    }

    fn end_trials(&mut self) {
        (0..self.trials.len()).for_each(|index| self.drop_trial(Trial(index)));
        self.trials.clear();
    }
}
