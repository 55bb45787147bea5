//! The driver of the two IR stages.
//!
//! A pass reads a snapshot and records steps. Nothing of the function changes until the pass has
//! returned, so one that fails leaves it as it was. A snapshot serves until a pass makes an edit.

use std::rc::Rc;

use super::table::{Entry, IrEntry};
use super::{Code, Pass, RemarkKind, Session, Stage, Target, Unit};
use crate::graph::Cfg;
use crate::ir::{Edit, Editor, Function, Recipe, Remark, Step, Trial, Value};
use crate::options::{Fault, Options};

/// What a pass works with, besides its editor.
pub struct Job<'a> {
    pub options: &'a Options,
    pub target: Target,
    /// Whether anybody reads its remarks, so that it is worth finding out more for them.
    pub wants_remarks: bool,
    pass: &'static Pass,
    code: &'a mut dyn Code,
}

impl Job<'_> {
    /// Says what stopped a change, and what the author can do about it.
    pub fn missed(&self, name: &'static str, at: Option<Value>, message: impl Into<String>) {
        self.code.remark(
            self.pass.name,
            RemarkKind::Missed,
            &Remark { name, at, message: message.into() },
        );
    }

    pub fn noted(&self, name: &'static str, at: Option<Value>, message: String) {
        self.code.remark(self.pass.name, RemarkKind::Noted, &Remark { name, at, message });
    }

    /// Tells of wrong code that cannot be mended.
    pub fn warn(&self, problem: &str) {
        self.code.diagnose(&format!("heddle: in '{}': {problem}", self.code.name()), false);
    }

    /// Makes a copy of the function. It is deleted after the pass, unless an edit adopts it.
    pub fn start_trial(&mut self) -> Option<Trial> {
        self.code.start_trial()
    }

    /// Edits a copy, by the numbers of its last snapshot, and returns the next.
    pub fn continue_trial(&mut self, trial: Trial, edits: &[Edit]) -> Function {
        self.code.continue_trial(trial, edits)
    }
}

/// Runs a stage's passes on each function; only the required ones, unless the host optimises.
/// Returns whether anything changed.
pub fn run(
    session: &Session,
    stage: Stage,
    is_optimising: bool,
    unit: &mut Unit<impl Code>,
) -> bool {
    let passes: Vec<&Pass> =
        stage.passes().filter(|pass| is_optimising || pass.is_required()).collect();
    run_passes(session, &passes, unit, |pass, options| stage.is_on(options) && pass.is_on(options))
}

/// Runs a pass that a pipeline names, whatever its switch says.
pub fn run_one(session: &Session, pass: &'static Pass, unit: &mut Unit<impl Code>) -> bool {
    run_passes(session, &[pass], unit, |_, _| true)
}

fn run_passes(
    session: &Session,
    passes: &[&'static Pass],
    unit: &mut Unit<impl Code>,
    is_on: impl Fn(&Pass, &Options) -> bool,
) -> bool {
    let mut changed = false;
    for mut subject in unit.functions.iter_mut().filter_map(|code| Subject::new(session, code)) {
        for &pass in passes {
            if let Entry::Ir(entry) | Entry::LateIr(entry) = pass.entry
                && is_on(pass, &subject.options)
            {
                changed |= subject.run(pass, entry);
            }
        }
    }
    for &pass in passes {
        if let (Entry::Data(entry), Some(data)) = (&pass.entry, &mut unit.data)
            && is_on(pass, &session.options)
        {
            changed |= entry(&mut **data);
        }
    }
    changed
}

/// A function on its way through a stage.
struct Subject<'a> {
    session: &'a Session,
    code: &'a mut dyn Code,
    options: Options,
    snapshot: Option<Rc<Function>>,
}

impl<'a> Subject<'a> {
    /// None for a function that is to be left alone.
    fn new(session: &'a Session, code: &'a mut dyn Code) -> Option<Subject<'a>> {
        let options = if code.is_for_nvptx() { session.options_for(code)? } else { return None };
        Some(Subject { session, code, options, snapshot: None })
    }

    fn run(&mut self, pass: &'static Pass, entry: IrEntry) -> bool {
        if !self.session.may_run(pass, self.code) {
            return false;
        }
        let outcome = super::panics::catch(|| self.plan(pass, entry)).and_then(|outcome| outcome);
        let edits = outcome.unwrap_or_else(|problem| {
            self.session.report_failure(self.code, &problem);
            vec![]
        });
        if !edits.is_empty() {
            self.code.apply(&edits);
            self.snapshot = None;
        }
        self.code.end_trials();
        !edits.is_empty()
    }

    /// The edits to make. Their remarks have been given.
    fn plan(&mut self, pass: &'static Pass, entry: IrEntry) -> Result<Vec<Edit>, String> {
        let function = self.snapshot.get_or_insert_with(|| self.code.snapshot().into()).clone();
        let mut editor = Editor::new(&function);
        let (target, wants_remarks) = (self.code.target(), self.code.wants_remarks(pass.name));
        entry(
            &mut editor,
            &mut Job { options: &self.options, target, wants_remarks, pass, code: self.code },
        );
        if !pass.is_required() {
            pass.stage().fail_if_asked(&self.options);
            if self.options.inject_fault == Some(Fault::IrPlan) {
                break_on_purpose(&mut editor);
            }
        }

        let (mut remarks, mut edits) = (vec![], vec![]);
        for Step { remark, edits: more } in editor.into_steps() {
            let describe = || format!("{}: {}: {}", function.name, pass.name, remark.message);
            if !pass.is_required() && !self.session.take_ir_step(describe) {
                break;
            }
            remarks.push(remark);
            edits.extend(more);
        }
        Edit::check(&edits, &function).map_err(|problem| format!("{}: {problem}", pass.name))?;
        if self.session.options.strict && !edits.is_empty() {
            let blame =
                |problem| format!("LLVM's verifier rejected the work of {}: {problem}", pass.name);
            self.code.rehearse(&edits).map_err(blame)?;
        }
        for remark in &remarks {
            self.code.remark(pass.name, RemarkKind::Changed, remark);
        }
        Ok(edits)
    }
}

/// Makes an instruction that reads its own result, for the verifier to reject.
fn break_on_purpose(editor: &mut Editor) {
    editor.step("Injected", None, "injected fault");
    let mut code = editor.before(editor.function.terminator(Cfg::ENTRY));
    let slot = code.make(Recipe::Slot { bytes: 1, align: 1 });
    let user = code.make(Recipe::Freeze(slot));
    editor.edit(Edit::SetOperand { user, index: 0, to: user });
}
