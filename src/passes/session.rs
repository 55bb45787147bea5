//! What one compilation shares between its functions: options, statistics and the edit budget.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard};

use super::code::Code;
use super::launches::Launches;
use super::panics::lock;
use super::pass::Pass;
use super::replay::{Chosen, Replay};
use super::stats::Stats;
use super::steps::Steps;
use super::table;
use crate::gpu::BlockHint;
use crate::gpu::symbol::ptx_name;
use crate::launch::Launch;
use crate::machine::Profile;
use crate::options::Options;
use crate::options::tuning::{self, Tuning};

pub struct Session {
    pub options: Options,
    replay: Option<Replay>,
    /// By kernel, from a launch file.
    pub hints: BTreeMap<String, BlockHint>,
    pub launches: Launches,
    /// Absent unless somebody will read it: filling it means scheduling every region.
    pub(super) stats: Option<Mutex<Stats>>,
    /// By the name in the PTX. Absent unless somebody will read them.
    profiles: Option<Mutex<BTreeMap<String, Profile>>>,
    pub(super) ir_steps: Steps,
    pub(super) machine_steps: Steps,
    /// The functions on which Heddle has failed. Only required passes touch them after that.
    abandoned: Mutex<BTreeSet<String>>,
}

impl Session {
    pub fn new(options: Options, tuning: Option<Tuning>) -> Session {
        Session {
            ir_steps: Steps::new("IR step", options.max_ir_edits),
            machine_steps: Steps::new("edit", options.max_edits),
            options,
            replay: tuning.map(Replay::new),
            hints: BTreeMap::new(),
            launches: Launches::default(),
            stats: None,
            profiles: None,
            abandoned: Mutex::default(),
        }
    }

    pub fn collect_stats(&mut self) {
        let stats = Stats { schema: 1, rejected_plans: 0, functions: vec![], regions: vec![] };
        self.stats = Some(Mutex::new(stats));
    }

    pub fn stats(&self) -> Option<MutexGuard<'_, Stats>> {
        self.stats.as_ref().map(lock)
    }

    pub fn collect_profiles(&mut self) {
        self.profiles = Some(Mutex::default());
    }

    pub fn profiles(&self) -> Option<MutexGuard<'_, BTreeMap<String, Profile>>> {
        self.profiles.as_ref().map(lock)
    }

    /// Code generation starts on the module that holds this function.
    pub fn start_module(&self, code: &dyn Code) {
        self.replay.iter().for_each(|replay| replay.start_module(code));
    }

    fn chosen_for(&self, code: &dyn Code) -> Option<Chosen> {
        self.replay.as_ref()?.chosen_for(code)
    }

    /// From the launch file, or else from the one that the kernel was tuned with.
    pub fn hint_for(&self, code: &dyn Code) -> Option<BlockHint> {
        let is_own =
            |launch: &&Launch| code.is_kernel() && code.is_named(&launch.kernel) == Ok(true);
        let expected = || self.launches.outline.launches.iter().find(is_own).map(Launch::hint);
        let given = self.hints.get(&code.name()).copied().or_else(expected);
        given.or_else(|| self.chosen_for(code)?.block)
    }

    /// The options for one function, or none if it is to be left alone.
    pub fn options_for(&self, code: &dyn Code) -> Option<Options> {
        let name = code.name();
        if self.options.only_function.as_ref().is_some_and(|only| *only != name) {
            return None;
        }
        let mut options = self.options.clone();
        let chosen = if options.optional { self.chosen_for(code) } else { None };
        let is_tuned = chosen.is_some();
        let settings = chosen.map(|chosen| chosen.settings).unwrap_or_default();
        // A tuning file cannot name the passes that are newer than it is.
        if !options.optional || tuning::is_stock(&settings) {
            for switch in table::optional_switches() {
                options.set(&switch, "off").expect("it is a switch");
            }
        }
        let mut options = tuning::apply(&settings, &options).unwrap_or(options);
        // Its options were chosen for just the versions that it names.
        if is_tuned {
            options.assume.get_or_insert_default();
        }
        Some(options)
    }

    /// Whether a pass that is switched on may run. Ask once each time, since the host counts.
    pub fn may_run(&self, pass: &Pass, code: &dyn Code) -> bool {
        pass.is_required() || self.may_optimise(code) && code.host_allows(pass.name)
    }

    pub fn may_optimise(&self, code: &dyn Code) -> bool {
        let abandoned = lock(&self.abandoned);
        !code.is_optnone() && (abandoned.is_empty() || !abandoned.contains(&ptx_name(&code.name())))
    }

    /// Without a required pass the code may be wrong, so its failure is an error.
    pub fn report_failure_of(&self, pass: &Pass, code: &dyn Code, problem: &str) {
        if pass.is_required() {
            let (pass, name) = (pass.name, code.name());
            code.diagnose(
                &format!("heddle: {pass} is required, and failed on '{name}': {problem}"),
                true,
            );
        } else {
            self.report_failure(code, problem);
        }
    }

    /// Tells the host that a pass has failed, and optimises the function no further.
    pub fn report_failure(&self, code: &dyn Code, problem: &str) {
        lock(&self.abandoned).insert(ptx_name(&code.name()));
        code.diagnose(
            &format!("heddle: left '{}' as it was: {problem}", code.name()),
            self.options.strict,
        );
    }
}
