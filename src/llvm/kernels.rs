//! A module's kernels, each with the functions that it may call: what the tuner takes for a unit.

use std::collections::BTreeSet;

use inkwell::values::{AsValueRef, CallSiteValue};
use llvm_sys::core::{LLVMGetCalledValue, LLVMIsAInlineAsm};
use rustc_hash::{FxHashMap, FxHashSet};

use super::handle::FunctionHandle;
use super::{Module, bridge};
use crate::gpu::symbol::ptx_name;
use crate::options::tuning::Identity;

struct CallGraph<'c> {
    functions: Vec<FunctionHandle<'c>>,
    callees: Vec<BTreeSet<usize>>,
}

impl<'c> CallGraph<'c> {
    /// A call through a pointer or an alias may reach any function that is not only called by name.
    fn new(functions: Vec<FunctionHandle<'c>>) -> CallGraph<'c> {
        let places: FxHashMap<_, usize> =
            functions.iter().map(|function| function.0.as_value_ref()).zip(0..).collect();
        let is_exposed = |&index: &usize| {
            let function = functions[index];
            !function.is_kernel() && !bridge::has_only_direct_callers(function.for_shim())
        };
        let exposed: Vec<usize> = (0..functions.len()).filter(is_exposed).collect();
        let callees_of = |function: &FunctionHandle| {
            let (mut callees, mut has_unknown) = (BTreeSet::new(), false);
            let instructions = function.0.get_basic_block_iter().flat_map(|b| b.get_instructions());
            for call in instructions.filter_map(|at| CallSiteValue::try_from(at).ok()) {
                match call.get_called_fn_value() {
                    Some(callee) => callees.extend(places.get(&callee.as_value_ref())),
                    None => has_unknown |= !is_asm(call),
                }
            }
            if has_unknown {
                callees.extend(&exposed);
            }
            callees
        };
        CallGraph { callees: functions.iter().map(callees_of).collect(), functions }
    }

    /// The kernel comes first.
    fn reach(&self, kernel: usize) -> Vec<FunctionHandle<'c>> {
        let (mut order, mut seen, mut next) = (vec![kernel], FxHashSet::from_iter([kernel]), 0);
        while let Some(&caller) = order.get(next) {
            order.extend(self.callees[caller].iter().filter(|&&callee| seen.insert(callee)));
            next += 1;
        }
        order.into_iter().map(|index| self.functions[index]).collect()
    }

    fn kernels(&self) -> impl Iterator<Item = Vec<FunctionHandle<'c>>> {
        let kernels = (0..self.functions.len()).filter(|&index| self.functions[index].is_kernel());
        kernels.map(|kernel| self.reach(kernel))
    }
}

fn is_asm(call: CallSiteValue) -> bool {
    // SAFETY: a call has a callee, whose kind is all that is read.
    unsafe { !LLVMIsAInlineAsm(LLVMGetCalledValue(call.as_value_ref())).is_null() }
}

/// Of a module's definitions.
pub(super) fn identities(functions: Vec<FunctionHandle>) -> Vec<Identity> {
    let identify = |reached: Vec<FunctionHandle>| {
        let addresses: Vec<usize> =
            reached.iter().map(|function| function.raw() as usize).collect();
        // SAFETY: the functions are live.
        let ir_hash = format!("{:016x}", unsafe { bridge::structural_hash(&addresses) });
        let mut names = reached.iter().map(|function| ptx_name(&function.name()));
        let name = names.next().expect("a kernel reaches itself");
        Identity { name, ir_hash, functions: names.collect() }
    };
    CallGraph::new(functions).kernels().map(identify).collect()
}

impl Module<'_> {
    pub fn identities(&self) -> Vec<Identity> {
        identities(self.definitions().collect())
    }

    /// Empties the kernels that are not named, and the functions that only those call.
    pub fn keep_kernels(&mut self, names: &[String]) {
        let graph = CallGraph::new(self.definitions().collect());
        let is_named =
            |reached: &Vec<FunctionHandle>| names.contains(&ptx_name(&reached[0].name()));
        let (kept, others): (Vec<_>, Vec<_>) = graph.kernels().partition(is_named);
        let mut done: FxHashSet<_> = kept.iter().flatten().map(|function| function.raw()).collect();
        for function in others.iter().flatten().filter(|function| done.insert(function.raw())) {
            // SAFETY: the function is live, and nothing here holds one of its instructions.
            unsafe { bridge::empty_function(function.raw()) };
        }
    }
}
