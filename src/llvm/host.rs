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

use super::bridge::{
    self, FlagSpec, MachineView, OperandKind, RawOperand, RawStep, RawSubstitution, Unit,
};
use super::handle::FunctionHandle;
use super::input::LLVM_MAJOR;
use super::ir::{LlvmCode, whole_module};
use super::machine;
use crate::launch::Outline;
use crate::options::Options;
use crate::options::tuning::Tuning;
use crate::passes::pipeline::{self, Element, PRINTERS};
use crate::passes::substitution::{Instruction, Operand};
use crate::passes::{self, Session, Stage, ir_stage, lock, selected_stage};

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
static HOST_SETTINGS: Lazy<Mutex<HostSettings>> = Lazy::new(Mutex::default);

/// The options, and the contents of the files that they name.
#[derive(Clone, Default)]
struct HostSettings {
    options: Options,
    tuning: Option<Tuning>,
    launches: Outline,
}

static HOST_SESSION: Lazy<Session> = Lazy::new(|| {
    start_logging();
    let HostSettings { options, tuning, launches } = lock(&HOST_SETTINGS).clone();
    let mut session = Session::new(options, tuning);
    session.launches.outline = launches;
    session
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
    let HostSettings { options, tuning, launches } = &mut *lock(&HOST_SETTINGS);
    let outcome = options.set(name, value).map_err(|error| error.to_string()).and_then(|()| {
        if name == "tuning" {
            *tuning = options.tuning.as_ref().map(|path| Tuning::read(path)).transpose()?;
        } else if name == "launch" {
            *launches = options.expected_launches()?;
        }
        Ok(())
    });
    outcome.err().unwrap_or_default()
}

pub fn host_session() -> &'static Session {
    &HOST_SESSION
}

pub fn is_pipeline_element(name: &str) -> bool {
    Element::named(name).is_some()
}

pub fn ptx_output(element: &str) -> String {
    pipeline::ptx_output(element).unwrap_or_default().into()
}

pub fn analysis_name(slot: usize) -> &'static str {
    PRINTERS.get(slot).map_or("", |printer| printer.name)
}

impl Unit {
    /// # Safety
    /// Its pointers must be live for as long as the result is.
    unsafe fn open(&self) -> passes::Unit<'_, LlvmCode<'_>> {
        // SAFETY: by the caller's promise.
        let (module, target) = unsafe { (self.module.as_ref(), self.target.as_ref()) };
        if let Some(module) = module {
            // SAFETY: as above.
            return unsafe { whole_module(module, target) };
        }
        // SAFETY: as above.
        let function = FunctionHandle::new(unsafe { &*self.function });
        let list_functions = Box::new(move || vec![LlvmCode::new(function, target)]);
        passes::Unit { functions: list_functions(), data: None, list_functions }
    }
}

/// # Safety
/// This and the next two must be given a unit that is live, and that the host lets them use.
pub unsafe fn run_pipeline_element(session: &Session, name: &str, unit: &Unit) -> bool {
    // SAFETY: by the caller's promise.
    Element::named(name).is_some_and(|element| element.run(session, &mut unsafe { unit.open() }))
}

pub unsafe fn describe(session: &Session, slot: usize, unit: &Unit) -> String {
    // SAFETY: by the caller's promise.
    PRINTERS[slot].describe(session, &mut unsafe { unit.open() }.functions)
}

pub unsafe fn run_ir_stage(
    session: &Session,
    is_late: bool,
    is_optimising: bool,
    unit: &Unit,
) -> bool {
    // SAFETY: by the caller's promise.
    let unit = &mut unsafe { unit.open() };
    if is_optimising && !is_late {
        unit.functions.first().inspect(|code| session.start_module(*code));
        Element::Check.run(session, unit);
    }
    ir_stage::run(session, if is_late { Stage::LateIr } else { Stage::Ir }, is_optimising, unit)
}

pub fn substitutions(session: &Session, function: &bridge::Function) -> Vec<RawSubstitution> {
    let operand = |operand: &Operand| match *operand {
        Operand::Source(index) => RawOperand { kind: OperandKind::Use, value: index.into() },
        Operand::Previous => RawOperand { kind: OperandKind::Def, value: 0 },
        Operand::Immediate(value) => RawOperand { kind: OperandKind::Immediate, value },
    };
    let step = |&Instruction { opcode, operands }: &Instruction| RawStep {
        opcode,
        operands: operands.iter().map(operand).collect(),
    };
    let code = LlvmCode::new(FunctionHandle::new(function), None);
    let chosen = selected_stage::chosen_for(session, &code).into_iter();
    chosen
        .map(|row| RawSubstitution { opcode: row.opcode, steps: row.by.iter().map(step).collect() })
        .collect()
}

/// With both stages off, the PTX is llc's, byte for byte.
pub fn is_as_llc(session: &Session) -> bool {
    !session.options.ir && !session.options.machine
}

pub fn runs_machine_stage(session: &Session, is_ssa: bool) -> bool {
    Stage::of_machine_code(is_ssa).is_on(&session.options) || is_ssa && session.profiles().is_some()
}

pub fn run_machine_stage(session: &Session, is_ssa: bool, view: Pin<&mut MachineView>) -> bool {
    machine::run(session, Stage::of_machine_code(is_ssa), view)
}
