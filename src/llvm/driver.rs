//! LLVM in process, for the `heddle` command: reading, linking, optimising and printing PTX.

use std::ffi::{CStr, c_char};
use std::pin::Pin;

use inkwell::attributes::AttributeLoc;
use inkwell::module::Linkage;
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::TargetMachine;
use inkwell::values::BasicValue;

use super::bridge;
use super::handle::FunctionHandle;
use crate::input;
use crate::ir::{Function, Names};
use crate::session::Session;

pub fn known_gpus() -> Vec<String> {
    bridge::known_gpus()
}

/// Each as ten times the version: 88 for PTX 8.8.
pub fn known_ptx_versions() -> Vec<u32> {
    bridge::known_features()
        .iter()
        .filter_map(|name| name.strip_prefix("ptx")?.parse().ok())
        .collect()
}

/// A C++ function's name without its scopes, template arguments and parameters; any other as it is.
pub fn short_name(symbol: &str) -> String {
    bridge::short_name(symbol)
}

/// Sets flags of LLVM's own, such as `-nvptx-short-ptr`, for the whole process.
pub fn set_llvm_flags(flags: &[String]) -> Result<(), String> {
    Some(bridge::parse_llvm_flags(flags)).filter(|error| !error.is_empty()).map_or(Ok(()), Err)
}

/// Makes LLVM's fatal errors end the process with a plain message and status 1, not with a signal.
pub fn exit_on_fatal_errors() {
    extern "C" fn report(reason: *const c_char) {
        // SAFETY: LLVM passes a C string.
        let reason = unsafe { CStr::from_ptr(reason) }.to_string_lossy();
        eprintln!("heddle: error: {}", reason.trim());
        std::process::exit(1);
    }
    // SAFETY: the handler does not return, and so never resumes LLVM in a broken state.
    unsafe { inkwell::support::error_handling::install_fatal_error_handler(report) };
}

pub struct Target(TargetMachine);

impl Target {
    pub fn new(gpu: &str, ptx_version: Option<u32>) -> Target {
        let features = ptx_version.map(|version| format!("+ptx{version}")).unwrap_or_default();
        // SAFETY: the shim hands over a new target machine, which inkwell then owns.
        Target(unsafe { TargetMachine::new(bridge::create_target(gpu, &features).cast()) })
    }

    fn for_shim(&mut self) -> Pin<&mut bridge::TargetMachine> {
        // SAFETY: the C API's reference is the object's address, and LLVM never moves the object.
        unsafe { Pin::new_unchecked(&mut *self.0.as_mut_ptr().cast()) }
    }
}

/// Owns the modules read into it. Each thread needs its own.
pub struct Context(inkwell::context::Context);

impl Context {
    pub fn new() -> Context {
        Context(inkwell::context::Context::create())
    }

    /// Reads text or bitcode, as [`input`] finds it, and verifies it.
    pub fn parse(&self, bytes: &[u8], name: &str) -> Result<Module<'_>, String> {
        let (bytes, mut error) = (&*input::decode(bytes), String::new());
        // SAFETY: as for `Target`; the new module is handed to inkwell, within the context's life.
        let module = unsafe {
            let context = Pin::new_unchecked(&mut *self.0.raw().cast());
            let raw = bridge::parse_module(context, bytes, name, &mut error);
            Module(
                (!raw.is_null())
                    .then(|| inkwell::module::Module::new(raw.cast()))
                    .ok_or_else(|| input::explain(bytes, name, &error))?,
            )
        };
        module.verify().map_err(|problem| format!("{name}: {problem}"))?;
        Ok(module)
    }
}

pub struct Module<'context>(inkwell::module::Module<'context>);

impl<'context> Module<'context> {
    fn for_shim(&mut self) -> Pin<&mut bridge::Module> {
        // SAFETY: as for `Target`.
        unsafe { Pin::new_unchecked(&mut *self.0.as_mut_ptr().cast()) }
    }

    fn definitions(&self) -> impl Iterator<Item = FunctionHandle<'context>> {
        self.0.get_functions().filter(|f| f.get_first_basic_block().is_some()).map(FunctionHandle)
    }

    fn verify(&self) -> Result<(), String> {
        let Err(problem) = self.0.verify() else { return Ok(()) };
        let culprit = self.definitions().find(|function| !function.0.verify(false));
        let place = culprit.map_or("the module".into(), |f| format!("function '{}'", f.name()));
        Err(format!("{place} is not valid IR:\n{}", problem.to_string_lossy().trim_end()))
    }

    pub fn triple(&self) -> String {
        self.0.get_triple().as_str().to_string_lossy().into_owned()
    }

    /// What the back end would crash on, or print in a form that ptxas rejects.
    pub fn require_printable(&self) -> Result<(), String> {
        for function in self.0.get_functions() {
            let name = function.get_name().to_string_lossy();
            let is_used = function.as_global_value().as_pointer_value().get_first_use().is_some();
            if is_used && name.starts_with("llvm.") && function.get_intrinsic_id() == 0 {
                return Err(format!("{name} is not an intrinsic that LLVM 22 knows"));
            }
            // The back end renames internal symbols.
            let is_internal =
                matches!(function.get_linkage(), Linkage::Internal | Linkage::Private);
            if !name.is_ascii() && !is_internal && (is_used || function.count_basic_blocks() > 0) {
                return Err(format!("PTX cannot spell the symbol '{name}'; give it an ASCII name"));
            }
        }
        Ok(())
    }

    /// What a user may not expect of a module that does compile.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = vec![];
        if !self.definitions().any(FunctionHandle::is_kernel) {
            notes.push("there is no kernel; a kernel is defined with `ptx_kernel`".into());
        }
        if let Some(function) =
            self.definitions().find(|f| f.has_attribute(AttributeLoc::Function, "optnone"))
        {
            notes.push(format!(
                "'{}' is marked optnone, as by clang -O0, so nothing optimises it",
                function.name()
            ));
        }
        notes
    }

    /// The first value that any defined function gives a string attribute.
    pub fn function_attribute(&self, name: &str) -> Option<String> {
        self.definitions().find_map(|function| function.string_attribute(name))
    }

    /// Each defined function as plain data.
    pub fn functions(&self) -> (Vec<Function>, Vec<Names>) {
        let (_, functions, names) =
            super::ir::whole::snapshots(&self.definitions().collect::<Vec<_>>());
        (functions, names)
    }

    /// Links in, as internal, the functions of a library that this module needs.
    pub fn link(&mut self, library: Module<'context>) -> bool {
        let raw = std::mem::ManuallyDrop::new(library).0.as_mut_ptr();
        // SAFETY: both are of one context, and the library is given up to the shim.
        unsafe { bridge::link_library(self.for_shim(), raw.cast()) }
    }

    /// Runs the IR stage and the back end; with `optimize`, LLVM's `-O3` pipeline before them.
    pub fn compile(
        mut self,
        target: &mut Target,
        optimize: bool,
        session: &Session,
    ) -> Result<Vec<u8>, String> {
        bridge::adopt_target(self.for_shim(), &target.for_shim());
        if optimize {
            let options = PassBuilderOptions::create();
            self.0
                .run_passes("default<O3>", &target.0, options)
                .map_err(|error| error.to_string())?;
        }
        let emitted = bridge::emit_ptx(self.for_shim(), target.for_shim(), session);
        if emitted.errors.is_empty() {
            Ok(emitted.ptx.as_bytes().to_vec())
        } else {
            Err(emitted.errors.join("\n"))
        }
    }
}
