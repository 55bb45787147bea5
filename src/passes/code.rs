//! All that the drivers need of LLVM. `src/llvm/ir/` supplies it.

use crate::ir::{
    Edit, Function, Names, Remark, Scope, Trial, TripBound, Type, Value, VariableData,
};
use crate::options::tuning::Identity;

/// Chooses among `-pass-remarks`, `-pass-remarks-missed` and `-pass-remarks-analysis`.
#[derive(Clone, Copy)]
pub enum RemarkKind {
    Changed,
    /// What stopped a change.
    Missed,
    /// A fact about the code.
    Noted,
}

/// What a function is compiled for, and from.
#[derive(Clone, Copy)]
pub struct Target {
    /// The GPU's number, such as 90.
    pub sm: u32,
    /// Such as 88, or 0 where the host does not say.
    pub ptx_version: u32,
    /// clang has marked its module as CUDA.
    pub is_cuda: bool,
    /// It is known to fuse products whatever their flags say, as under `-fp-contract=fast`.
    pub fuses_all: bool,
    /// It leaves every product for ptxas to fuse, and cannot be told not to.
    pub forces_fusion: bool,
    /// What a flag of the host's says of all divisions and of all roots, whatever their own flags do.
    pub approximates_divisions: Option<bool>,
    pub approximates_roots: Option<bool>,
}

/// One function, as its host holds it. Values are those of its last snapshot.
pub trait Code {
    /// A version goes by its kernel's.
    fn name(&self) -> String;
    /// Whether a launch file means this kernel by a name. It is an error if that could be another too.
    fn is_named(&self, name: &str) -> Result<bool, String>;
    fn is_kernel(&self) -> bool;
    fn is_for_nvptx(&self) -> bool;
    fn is_optnone(&self) -> bool;
    fn target(&self) -> Target;
    /// The value of one of the function's string attributes.
    fn attribute(&self, name: &str) -> Option<String>;
    fn kernels_of_module(&self) -> Vec<Identity>;

    /// Asks `-opt-bisect-limit`, which counts each question.
    fn host_allows(&self, pass: &str) -> bool;
    fn wants_remarks(&self, pass: &str) -> bool;
    fn remark(&self, pass: &str, kind: RemarkKind, remark: &Remark);
    /// A warning or an error of the host's.
    fn diagnose(&self, message: &str, is_error: bool);

    fn snapshot(&mut self) -> Function;
    fn names(&self, snapshot: &Function) -> Names;
    /// Whether the alias scopes of two instructions say that they touch different memory.
    fn are_scoped_apart(&self, a: Value, b: Value) -> bool;
    /// Of a fence or an atomic access.
    fn scope_of(&self, value: Value) -> Option<Scope>;
    fn cannot_wrap(&self, value: Value, signed: bool) -> bool;
    fn trailing_zeros(&self, value: Value) -> u32;
    fn greatest(&self, value: Value) -> u64;
    fn float(&self, value: Value) -> Option<f64>;
    fn alignment(&self, atomic: Value) -> u32;
    fn is_same_operation(&self, a: Value, b: Value) -> bool;
    fn may_inline(&self, call: Value) -> bool;
    fn inlined_from(&self, value: Value) -> Option<String>;
    fn is_native(&self, atomic: Value) -> bool;
    fn has_constant_parameter(&self) -> bool;
    fn definition(&self, name: &str) -> Option<Function>;
    fn callers(&self) -> Option<Vec<Function>>;
    fn apply(&mut self, edits: &[Edit]);
    /// Applies the edits to a copy, and asks LLVM's verifier about that.
    fn verify_on_copy(&mut self, edits: &[Edit]) -> Result<(), String>;

    /// A copy, whose values have the same numbers. None if the function cannot be copied.
    fn start_trial(&mut self) -> Option<Trial>;
    /// Edits a copy, and returns its new snapshot.
    fn continue_trial(&mut self, trial: Trial, edits: &[Edit]) -> Function;
    fn trip_bounds(&self, trial: Trial) -> Vec<TripBound>;
    fn drop_trial(&mut self, trial: Trial);
    /// Deletes the copies.
    fn end_trials(&mut self);
}

/// A change to a global variable.
#[derive(Debug)]
pub enum Mend {
    /// Makes it plain bytes and addresses, with the same initial value.
    SpellOut,
    /// Makes its initial value zero.
    Clear,
    Align(u32),
    Rename(String),
}

/// How a value gets to a function, or back from it.
#[derive(Clone, Copy)]
pub enum Way {
    Direct,
    ToKernel,
    /// It is what a call's `byval` argument points to.
    Copy,
}

/// A type that a module passes.
pub struct Passed {
    pub way: Way,
    /// The type itself, and then all that it is made of.
    pub parts: Vec<Type>,
    /// Some of the bits that it takes in memory belong to no field or lane.
    pub has_padding: bool,
}

/// A module's global variables and its functions' types, as its host holds them.
pub trait Data {
    /// Each with its name.
    fn variables(&self) -> Vec<(String, VariableData)>;
    fn mend(&mut self, index: usize, mend: Mend);
    /// In every function and call, replaces the chosen types by others of the same layout that fill
    /// it. Returns whether there were any, in which case the [`Code`] of each function is stale.
    fn pass_whole_bytes(&mut self, is_chosen: &dyn Fn(&Passed) -> bool) -> bool;
    fn diagnose(&self, message: &str, is_error: bool);
}

/// What a host's pass runs on.
pub struct Unit<'a, C> {
    pub functions: Vec<C>,
    /// None where the host gives one function at a time.
    pub data: Option<Box<dyn Data + 'a>>,
    /// Finds `functions` again, after `data` has changed.
    pub list_functions: Box<dyn Fn() -> Vec<C> + 'a>,
}
