//! All that the drivers need of LLVM. `src/llvm/ir/` supplies it.

use crate::ir::{Edit, Function, Names, Remark, Trial, Value, VariableData};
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
    /// clang has marked its module as CUDA.
    pub is_cuda: bool,
    /// It is known to fuse products whatever their flags say, as under `-fp-contract=fast`.
    pub fuses_all: bool,
}

/// One function, as its host holds it. Values are those of its last snapshot.
pub trait Code {
    fn name(&self) -> String;
    fn is_kernel(&self) -> bool;
    fn is_for_nvptx(&self) -> bool;
    fn is_optnone(&self) -> bool;
    fn target(&self) -> Target;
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
    fn apply(&mut self, edits: &[Edit]);
    /// Applies the edits to a copy, and asks LLVM's verifier about that.
    fn rehearse(&mut self, edits: &[Edit]) -> Result<(), String>;

    /// A copy, whose values have the same numbers. None if the function cannot be copied.
    fn start_trial(&mut self) -> Option<Trial>;
    /// Edits a copy, and returns its new snapshot.
    fn continue_trial(&mut self, trial: Trial, edits: &[Edit]) -> Function;
    /// Deletes the copies.
    fn end_trials(&mut self);
}

/// A module's global variables, as its host holds them.
pub trait Data {
    /// Each with its name.
    fn variables(&self) -> Vec<(String, VariableData)>;
    /// Rewrites an initial value as plain bytes and addresses.
    fn spell_out(&mut self, index: usize);
    fn diagnose(&self, message: &str, is_error: bool);
}

/// What a host's pass runs on.
pub struct Unit<'a, C> {
    pub functions: Vec<C>,
    /// None where the host gives one function at a time.
    pub data: Option<Box<dyn Data + 'a>>,
}
