//! What one compilation shares between its functions: options, statistics and the edit budget.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::Serialize;

use crate::gpu::BlockHint;
use crate::gpu::symbol::ptx_name;
use crate::machine::Profile;
use crate::options::Options;
use crate::options::tuning;
use crate::options::tuning::Tuning;

/// The contents of `--stats`.
#[derive(Clone, Debug, Serialize)]
pub struct Stats {
    pub schema: u32,
    pub rejected_plans: u32,
    pub functions: Vec<FunctionStats>,
    pub regions: Vec<RegionStats>,
}

/// What the pre-RA pass did to one function. Registers are those that ptxas is expected to use.
#[derive(Clone, Debug, Default, Serialize)]
pub struct FunctionStats {
    pub function: String,
    pub registers_before: u32,
    pub registers_after: u32,
    pub instructions_before: usize,
    pub instructions_after: usize,
}

/// One scheduled region. Pressure is in registers and length in cycles, both by Heddle's model.
#[derive(Clone, Debug, Serialize)]
pub struct RegionStats {
    pub function: String,
    /// `pre-ra` or `post-ra`.
    pub pass: &'static str,
    pub instructions: usize,
    pub pressure_before: u32,
    pub pressure_after: u32,
    pub length_before: u32,
    pub length_after: u32,
    /// The least pressure of any order that was found.
    pub pressure_least: u32,
    /// Whether no order at all has less than `pressure_least`.
    pub pressure_optimal: bool,
    /// The nodes that the exact search visited to find `pressure_least`.
    pub search_nodes: u64,
}

pub struct Session {
    pub options: Options,
    tuning: Option<Tuning>,
    /// By kernel, from a launch file.
    pub hints: BTreeMap<String, BlockHint>,
    /// Absent unless somebody will read it: filling it means scheduling every region.
    stats: Option<Mutex<Stats>>,
    /// By the name in the PTX. Absent unless somebody will read them.
    profiles: Option<Mutex<BTreeMap<String, Profile>>>,
    steps_taken: Mutex<u64>,
    /// The functions on which Heddle has failed. No later pass touches them.
    abandoned: Mutex<BTreeSet<String>>,
}

impl Session {
    pub fn new(options: Options, tuning: Option<Tuning>) -> Session {
        Session {
            options,
            tuning,
            hints: BTreeMap::new(),
            stats: None,
            profiles: None,
            steps_taken: Mutex::new(0),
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

    /// The options for one function, or none if it is to be left alone.
    pub fn options_for(&self, function: &str, is_kernel: bool) -> Option<Options> {
        let is_passed_over =
            self.options.only_function.as_deref().is_some_and(|only| only != function);
        if is_passed_over || lock(&self.abandoned).contains(&ptx_name(function)) {
            return None;
        }
        let settings = self.tuning.as_ref().and_then(|tuning| tuning.settings(function, is_kernel));
        let tuned = settings.and_then(|settings| tuning::apply(settings, &self.options).ok());
        Some(tuned.unwrap_or_else(|| self.options.clone()))
    }

    pub fn abandon(&self, function: &str) {
        lock(&self.abandoned).insert(ptx_name(function));
    }

    /// Asks leave for one more step, under `max-edits`. Each step is legal by itself, so the
    /// machine stage can stop after any of them.
    pub fn take_step(&self, describe: impl FnOnce() -> String) -> bool {
        let mut taken = lock(&self.steps_taken);
        if self.options.max_edits.is_some_and(|limit| *taken >= limit) {
            return false;
        }
        *taken += 1;
        log::debug!("edit {taken}: {}", describe());
        true
    }
}

/// A panic that was caught leaves counters, which stay meaningful.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
