//! A borrowed LLVM function, usable through inkwell, the C API and the shim alike.

use std::borrow::Cow;
use std::ffi::CStr;

use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::values::{AsValueRef, FunctionValue, InstructionValue};
use llvm_sys::LLVMCallConv;
use llvm_sys::core::*;

use super::bridge;
use crate::gpu::LaunchBounds;

#[derive(Clone, Copy)]
pub struct FunctionHandle<'a>(pub FunctionValue<'a>);

impl<'a> FunctionHandle<'a> {
    pub fn new(function: &'a bridge::Function) -> FunctionHandle<'a> {
        let raw = std::ptr::from_ref(function).cast_mut().cast();
        // SAFETY: the C API's reference to a function is its address.
        FunctionHandle(unsafe { FunctionValue::new(raw) }.expect("a reference is not null"))
    }

    pub fn raw(self) -> *mut bridge::Function {
        self.0.as_value_ref().cast()
    }

    pub fn for_shim(self) -> &'a bridge::Function {
        // SAFETY: the function lives for 'a, and Rust never reads through this opaque type.
        unsafe { &*self.raw() }
    }

    pub fn name(self) -> String {
        self.0.get_name().to_string_lossy().into_owned()
    }

    pub fn is_kernel(self) -> bool {
        self.0.get_call_conventions() == LLVMCallConv::LLVMPTXKernelCallConv as u32
    }

    pub fn module(self) -> &'a bridge::Module {
        // SAFETY: passes see only functions in a module, which outlives them.
        unsafe { &*LLVMGetGlobalParent(self.0.as_value_ref()).cast() }
    }

    /// Itself among them.
    pub fn definitions_of_module(self) -> Vec<FunctionHandle<'a>> {
        definitions(self.module()).collect()
    }

    pub fn data_layout(self) -> Cow<'a, str> {
        // SAFETY: as above, and the module owns the string.
        unsafe { CStr::from_ptr(LLVMGetDataLayoutStr(LLVMGetGlobalParent(self.0.as_value_ref()))) }
            .to_string_lossy()
    }

    pub fn module_has_flag(self, name: &str) -> bool {
        // SAFETY: as above, and the name has that length.
        unsafe {
            let module = LLVMGetGlobalParent(self.0.as_value_ref());
            !LLVMGetModuleFlag(module, name.as_ptr().cast(), name.len()).is_null()
        }
    }

    pub fn has_attribute(self, place: AttributeLoc, name: &str) -> bool {
        self.0.get_enum_attribute(place, Attribute::get_named_enum_kind_id(name)).is_some()
    }

    /// As its attributes give them, so without shared memory.
    pub fn launch_bounds(self) -> LaunchBounds {
        let product = |attribute: &str| {
            let text = self.string_attribute(attribute)?;
            text.split(',')
                .try_fold(1_u32, |product, n| product.checked_mul(n.trim().parse().ok()?))
        };
        LaunchBounds {
            threads: product("nvvm.reqntid").or_else(|| product("nvvm.maxntid")),
            min_blocks: product("nvvm.minctasm"),
            max_registers: product("nvvm.maxnreg"),
            static_shared_bytes: 0,
        }
    }

    pub fn set_attribute(self, place: AttributeLoc, name: &str, value: &str) {
        let context = self.0.get_type().get_context();
        self.0.add_attribute(place, context.create_string_attribute(name, value));
    }

    pub fn string_attribute(self, name: &str) -> Option<String> {
        let attribute = self.0.get_string_attribute(AttributeLoc::Function, name)?;
        Some(attribute.get_string_value().to_string_lossy().into_owned())
    }
}

pub fn definitions(module: &bridge::Module) -> impl Iterator<Item = FunctionHandle<'_>> {
    // SAFETY: the C API's reference is the address, and the functions live as long as the module.
    let first = unsafe {
        FunctionValue::new(LLVMGetFirstFunction(std::ptr::from_ref(module).cast_mut().cast()))
    };
    let all = std::iter::successors(first, |function| function.get_next_function());
    all.filter(|function| function.count_basic_blocks() > 0).map(FunctionHandle)
}

/// Triton writes no triple, so a module without one counts.
pub fn is_nvptx(module: &bridge::Module) -> bool {
    // SAFETY: the C API's reference is the address, and the triple is a C string that the module owns.
    let triple =
        unsafe { CStr::from_ptr(LLVMGetTarget(std::ptr::from_ref(module).cast_mut().cast())) };
    triple.is_empty() || triple.to_bytes().starts_with(b"nvptx")
}

/// The calls of an intrinsic, which nothing else can use.
pub fn calls_of(intrinsic: FunctionValue<'_>) -> impl Iterator<Item = InstructionValue<'_>> {
    // SAFETY: the uses of a live function are live, and only instructions are taken for such.
    unsafe {
        let first = LLVMGetFirstUse(intrinsic.as_value_ref());
        let uses =
            std::iter::successors(Some(first), |&at| (!at.is_null()).then(|| LLVMGetNextUse(at)));
        let users = uses.filter(|at| !at.is_null()).map(|at| LLVMGetUser(at));
        users
            .filter(|&user| !LLVMIsACallInst(user).is_null())
            .map(|call| InstructionValue::new(call))
    }
}
