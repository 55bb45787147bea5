//! What opt, llc and clang call: the plugin's entry point, its options and its passes.
//!
//! No panic gets past this file. Passes decide everything before they edit, so after one the
//! function is still as LLVM had it, and the host's build goes on with a warning.

use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::sync::Mutex;

use llvm_sys::core::{LLVMContextCreate, LLVMGetVersion};
use once_cell::sync::Lazy;

use super::bridge::{self, FlagSpec, MachineView};
use super::handle::FunctionHandle;
use super::{ir, machine};
use crate::llvm::input::LLVM_MAJOR;
use crate::llvm::panics;
use crate::options::Options;
use crate::options::tuning::Tuning;
use crate::passes::{Session, lock};

/// `llvm::PassPluginLibraryInfo`: a version and four pointers, which the shim fills in.
#[repr(C)]
struct PluginInfo(MaybeUninit<[usize; 5]>);

#[unsafe(export_name = "llvmGetPassPluginInfo")]
extern "C" fn plugin_info() -> PluginInfo {
    // Another LLVM's structure has another size, so not even its version field may be filled in.
    if let Some(host) = foreign_llvm() {
        eprintln!(
            "heddle: error: this plugin is for the shared library of LLVM {}, and the program that loads it uses {host}",
            env!("HEDDLE_LLVM_VERSION")
        );
        std::process::exit(1);
    }
    let mut info = PluginInfo(MaybeUninit::uninit());
    // SAFETY: the shim asserts that its structure has this size, and it has a pointer's alignment.
    unsafe { bridge::write_plugin_info(info.0.as_mut_ptr().cast()) };
    info
}

/// The host's LLVM, if that is not the one that Heddle is bound to. Symbols are versioned, so the
/// loader is content to put two of them in one process.
fn foreign_llvm() -> Option<String> {
    type GetVersion = unsafe extern "C" fn(*mut u32, *mut u32, *mut u32);
    // SAFETY: the names are C strings, and LLVM's C API fixes the type of the one that is called.
    unsafe {
        let find = |name: &CStr| {
            Some(libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr())).filter(|at| !at.is_null())
        };
        let is_bound = find(c"LLVMContextCreate")? == LLVMContextCreate as *mut c_void;
        let get_version = find(c"LLVMGetVersion")?;
        let [mut major, mut minor, mut patch] = [0; 3];
        std::mem::transmute::<*mut c_void, GetVersion>(get_version)(
            &mut major, &mut minor, &mut patch,
        );
        match (is_bound, major) {
            (true, LLVM_MAJOR) => None,
            // A host from before LLVM 16 lacks that function, so the search went on to our own.
            (false, LLVM_MAJOR) if get_version == LLVMGetVersion as *mut c_void => {
                Some("an older LLVM".into())
            }
            _ => Some(format!("LLVM {major}.{minor}.{patch}")),
        }
    }
}

/// The host's command line fills these in before it runs any pass.
static HOST_OPTIONS: Lazy<Mutex<(Options, Option<Tuning>)>> = Lazy::new(Mutex::default);

static HOST_SESSION: Lazy<Session> = Lazy::new(|| {
    start_logging();
    let (options, tuning) = lock(&HOST_OPTIONS).clone();
    Session::new(options, tuning)
});

/// Logs to standard error as `HEDDLE_LOG` asks. Later calls change nothing.
pub fn start_logging() {
    _ = env_logger::Builder::from_env("HEDDLE_LOG").format_timestamp(None).try_init();
}

pub fn version() -> String {
    env!("CARGO_PKG_VERSION").into()
}

pub fn flag_specs() -> Vec<FlagSpec> {
    let flags = Options::specs().into_iter().map(|spec| FlagSpec {
        is_switch: spec.is_switch(),
        help: format!("{} (default: {})", spec.help, spec.default),
        name: spec.name,
        values: spec.values,
    });
    flags.collect()
}

/// Returns the complaint, or nothing.
pub fn set_host_option(name: &str, value: &str) -> String {
    let (options, tuning) = &mut *lock(&HOST_OPTIONS);
    let outcome = options.set(name, value).map_err(|error| error.to_string()).and_then(|()| {
        if name == "tuning" {
            *tuning = options.tuning.as_ref().map(|path| Tuning::read(path)).transpose()?;
        }
        Ok(())
    });
    outcome.err().unwrap_or_default()
}

pub fn host_session() -> &'static Session {
    &HOST_SESSION
}

pub fn is_ir_pass(name: &str) -> bool {
    ir::pass_named(name).is_some()
}

pub fn run_ir_pass(session: &Session, name: &str, function: Pin<&mut bridge::Function>) -> bool {
    let Some(pass) = ir::pass_named(name) else { return false };
    let handle = FunctionHandle::new(&function);
    let options = session.options_for(&handle.name(), handle.is_kernel());
    let Some(options) = options.filter(|_| handle.is_for_nvptx()) else { return false };
    contain(session, handle, || Ok(pass(handle, &options))).unwrap_or(false)
}

/// # Safety
/// Each address must be that of a function that outlives the handles.
unsafe fn handles<'a>(functions: &[usize]) -> Vec<FunctionHandle<'a>> {
    // SAFETY: by the caller's promise.
    functions
        .iter()
        .map(|&at| FunctionHandle::new(unsafe { &*(at as *const bridge::Function) }))
        .collect()
}

pub fn describe_functions(session: &Session, analysis: &str, functions: &[usize]) -> String {
    // SAFETY: the shim lists the functions that its pass is running on.
    let handles = unsafe { handles(functions) };
    let work = || Ok(ir::whole::describe(session, analysis, &handles));
    handles.first().and_then(|&first| contain(session, first, work)).unwrap_or_default()
}

pub fn run_on_functions(session: &Session, pass: &str, functions: &[usize]) -> bool {
    // SAFETY: as above.
    let handles = unsafe { handles(functions) };
    let run = if pass == "heddle-check" { ir::whole::check } else { ir::whole::annotate };
    let first = handles.first().filter(|first| first.is_for_nvptx());
    first.and_then(|&first| contain(session, first, || Ok(run(session, &handles)))).unwrap_or(false)
}

pub fn runs_machine_pass(session: &Session, is_ssa: bool) -> bool {
    session.options.runs_machine_pass(is_ssa) || is_ssa && session.profiles().is_some()
}

pub fn run_machine_pass(session: &Session, view: Pin<&mut MachineView>) -> bool {
    let handle = FunctionHandle::new(view.ir_function());
    let options = session.options_for(&handle.name(), handle.is_kernel());
    let script =
        contain(session, handle, || machine::plan(session, options.as_ref(), &view)).flatten();
    script.map(|script| script.run(view)).is_some()
}

/// Runs a pass's work. Its error or its panic becomes a diagnostic, and the last for this function.
fn contain<T>(
    session: &Session,
    function: FunctionHandle,
    work: impl FnOnce() -> Result<T, String>,
) -> Option<T> {
    let report = |problem: &String| {
        session.abandon(&function.name());
        let message = format!("heddle: left '{}' as it was: {problem}", function.name());
        bridge::diagnose(function.for_shim(), &message, session.options.strict);
    };
    panics::catch(work).and_then(|outcome| outcome).inspect_err(report).ok()
}
