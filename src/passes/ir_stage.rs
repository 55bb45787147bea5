//! The driver of the two IR stages.
//!
//! A pass reads a snapshot and records steps. Nothing of the function changes until the pass has
//! returned, so one that fails leaves it as it was. A snapshot serves until a pass makes an edit.

use std::rc::Rc;

use super::code::{Code, RemarkKind, Target, Unit};
use super::ir_job::{Job, Member};
use super::panics;
use super::pass::{Entry, Pass, Stage};
use super::session::Session;
use crate::graph::Cfg;
use crate::ir::{Edit, Editor, Function, Recipe, Step};
use crate::options::{Fault, Options};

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
    run_passes(session, &passes, is_optimising, unit, |pass, options| {
        stage.is_on(options) && pass.is_on(options)
    })
}

/// Runs a pass that a pipeline names, whatever its switch says.
pub fn run_one(session: &Session, pass: &'static Pass, unit: &mut Unit<impl Code>) -> bool {
    run_passes(session, &[pass], true, unit, |_, _| true)
}

fn run_passes(
    session: &Session,
    passes: &[&'static Pass],
    is_optimising: bool,
    unit: &mut Unit<impl Code>,
    is_on: impl Fn(&Pass, &Options) -> bool,
) -> bool {
    let mut subjects = Subject::all(session, is_optimising, &mut unit.functions);
    let mut changed = false;
    for &pass in passes {
        let may_run = |subject: &Subject| {
            subject.is_chosen
                && is_on(pass, &subject.options)
                && session.may_run(pass, subject.code)
        };
        let mut has_other_functions = false;
        match (&pass.entry, &mut unit.data) {
            (&(Entry::Early(entry) | Entry::Ir(entry) | Entry::LateIr(entry)), _) => {
                for subject in &mut subjects {
                    if may_run(subject) {
                        let plan = |members: &mut [Member]| {
                            entry(&mut members[0].editor, &mut members[0].job)
                        };
                        changed |= run_pass(pass, std::slice::from_mut(subject), &[true], plan);
                    }
                }
            }
            (Entry::Module(entry), Some(data)) => {
                let editable: Vec<bool> = subjects.iter().map(may_run).collect();
                has_other_functions = editable.contains(&true)
                    && run_pass(pass, &mut subjects, &editable, |members| entry(members, &**data));
            }
            (Entry::Data(entry), Some(data)) if is_on(pass, &session.options) => {
                has_other_functions = entry(&mut **data);
            }
            _ => {}
        }
        // Such a pass may have made or deleted functions, or changed how they are called.
        if has_other_functions {
            changed = true;
            drop(subjects);
            unit.functions = (unit.list_functions)();
            subjects = Subject::all(session, is_optimising, &mut unit.functions);
        }
    }
    changed
}

/// Lets a pass plan for some functions together, and then edits each. A panic is the first's.
fn run_pass(
    pass: &'static Pass,
    subjects: &mut [Subject],
    editable: &[bool],
    plan: impl FnOnce(&mut [Member]),
) -> bool {
    let planned = panics::catch(|| {
        let snapshots: Vec<Rc<Function>> = subjects.iter_mut().map(Subject::snapshot).collect();
        let mut members: Vec<Member> = vec![];
        for ((subject, function), &is_editable) in subjects.iter_mut().zip(&snapshots).zip(editable)
        {
            members.push(Member {
                editor: Editor::new(function),
                job: subject.job(pass, is_editable),
                is_editable,
            });
        }
        plan(&mut members);
        members.into_iter().map(|member| steps_of(pass, member)).collect::<Vec<_>>()
    });
    let mut changed = false;
    match planned {
        Ok(all) => {
            for (subject, steps) in subjects.iter_mut().zip(all) {
                changed |= subject.take(pass, steps);
            }
        }
        Err(problem) => subjects[0].session.report_failure_of(pass, subjects[0].code, &problem),
    }
    subjects.iter_mut().for_each(|subject| subject.code.end_trials());
    changed
}

/// What a pass has recorded, but for the faults that tests inject.
fn steps_of(pass: &Pass, Member { mut editor, job, is_editable }: Member) -> Vec<Step> {
    if !is_editable {
        return vec![];
    }
    let is_asked_to_fail = job.options.inject_fault == Some(Fault::Required);
    assert!(!(is_asked_to_fail && pass.is_required()), "injected fault");
    if !pass.is_required() && !matches!(pass.entry, Entry::Module(_)) {
        pass.stage().fail_if_asked(job.options);
        if job.options.strict && job.options.inject_fault == Some(Fault::IrPlan) {
            editor = Editor::new(editor.function);
            break_on_purpose(&mut editor);
        }
    }
    editor.into_steps()
}

/// A function on its way through a stage.
struct Subject<'a> {
    session: &'a Session,
    code: &'a mut dyn Code,
    /// False if `only-function` names another. Passes on the whole module still read it.
    is_chosen: bool,
    is_optimising: bool,
    options: Options,
    target: Target,
    snapshot: Option<Rc<Function>>,
}

impl<'a> Subject<'a> {
    fn all(
        session: &'a Session,
        is_optimising: bool,
        functions: &'a mut [impl Code],
    ) -> Vec<Subject<'a>> {
        let ours = functions.iter_mut().filter(|code| code.is_for_nvptx());
        ours.map(|code| Subject::new(session, is_optimising, code)).collect()
    }

    fn new(session: &'a Session, is_optimising: bool, code: &'a mut dyn Code) -> Subject<'a> {
        let (options, target) = (session.options_for(code), code.target());
        Subject {
            session,
            is_optimising: is_optimising && !code.is_optnone(),
            code,
            is_chosen: options.is_some(),
            options: options.unwrap_or_default(),
            target,
            snapshot: None,
        }
    }

    fn snapshot(&mut self) -> Rc<Function> {
        self.snapshot.get_or_insert_with(|| self.code.snapshot().into()).clone()
    }

    fn job(&mut self, pass: &'static Pass, is_editable: bool) -> Job<'_> {
        let wants_remarks = is_editable && self.code.wants_remarks(pass.name);
        Job {
            options: &self.options,
            target: self.target,
            launches: &self.session.launches,
            wants_remarks,
            is_optimising: self.is_optimising,
            pass: pass.name,
            code: self.code,
        }
    }

    /// Takes as many of a pass's steps as bisection allows. Returns whether there were any.
    fn take(&mut self, pass: &Pass, steps: Vec<Step>) -> bool {
        let (mut remarks, mut edits) = (vec![], vec![]);
        for Step { remark, edits: more } in steps {
            let describe = || format!("{}: {}: {}", self.code.name(), pass.name, remark.message);
            if !pass.is_required() && !self.session.ir_steps.take(describe) {
                break;
            }
            remarks.push(remark);
            edits.extend(more);
        }
        if edits.is_empty() {
            return false;
        }
        if let Err(problem) = self.check(&edits) {
            self.session.report_failure_of(
                pass,
                self.code,
                &format!("the work of {} was rejected: {problem}", pass.name),
            );
            return false;
        }
        for remark in &remarks {
            self.code.remark(pass.name, RemarkKind::Changed, remark);
        }
        self.code.apply(&edits);
        self.snapshot = None;
        true
    }

    fn check(&mut self, edits: &[Edit]) -> Result<(), String> {
        Edit::check(edits, &self.snapshot())?;
        if self.session.options.strict {
            self.code
                .verify_on_copy(edits)
                .map_err(|problem| format!("LLVM's verifier says: {problem}"))?;
        }
        Ok(())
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
