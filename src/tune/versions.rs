//! Decides by the estimate which specialised versions a kernel keeps.
//!
//! The pass has chosen the facts by counting instructions. But all versions share the kernel's registers, and only
//! ptxas knows how many they take. So its draft and a few variants of that compete with the kernel that has no version.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::lab::{Build, Lab};
use super::plan::{Choice, Plan};
use crate::options::guards::{Claim, Fact, Guard, Guards, LoopTrips, Quantity};
use crate::options::tuning::{Settings, settings_in};
use crate::passes::launches::Version;

pub const ASSUME: &str = "assume";
pub const LOOP_TRIPS: &str = "loop-trips";

/// A version only takes work away, so it needs less evidence than a change of options does.
const LEAST_GAIN: f64 = 0.01;
/// What a variant must gain over the draft.
const LEAST_FURTHER_GAIN: f64 = 0.02;
/// What a build may lose against the default on any other launch: this, and a share of what it gains.
const LOSS: f64 = 0.03;
const LOSS_FOR_GAIN: f64 = 0.5;
/// The facts that `--tune` tries to do without.
const MAX_DOUBTED: usize = 4;
/// No launch has so much dynamic shared memory.
const NEVER: Fact = Fact { quantity: Quantity::Shared, claim: Claim::Equals(1 << 24) };

/// What the pass has made of the kernels by itself, and the trips that it went by.
#[derive(Default)]
pub struct Drafts {
    pub versions: BTreeMap<String, Vec<Version>>,
    pub trips: BTreeMap<String, LoopTrips>,
}

/// One kernel's versions, of which there is at least one.
#[derive(Clone, Copy)]
pub struct Draft<'a>(pub &'a [Version]);

impl Draft<'_> {
    fn assuming(&self, guard: impl Fn(&Version) -> Guard) -> Settings {
        let guards = self.0.iter().map(guard).filter(|guard| !guard.0.is_empty());
        let guards = Guards(guards.collect());
        Settings::from_iter((!guards.0.is_empty()).then(|| (ASSUME.into(), guards.to_string())))
    }

    pub fn settings(&self) -> Settings {
        self.assuming(|version| version.guard.clone())
    }

    /// Other choices of facts: all that change the code, and the draft's less one.
    pub fn variants(self) -> impl Iterator<Item = Settings> {
        let fewer = self.0[0].guard.0.iter().take(MAX_DOUBTED).map(move |doubted| {
            self.assuming(|it| {
                Guard(it.guard.0.iter().copied().filter(|it| it != doubted).collect())
            })
        });
        [self.strongest()].into_iter().chain(fewer)
    }

    fn strongest(&self) -> Settings {
        self.assuming(|version| version.strongest.clone())
    }
}

/// For each kernel, its best build with versions, if one gains.
pub fn choose(lab: &mut Lab, shared: &Choice) -> Vec<Option<(Choice, Rc<Build>)>> {
    let candidates: Vec<Vec<Choice>> = (0..lab.stock.len()).map(|at| candidates(lab, at)).collect();
    let rows = candidates.iter().map(Vec::len).max().unwrap_or(0);
    let row = |row: usize| Plan {
        kernels: candidates
            .iter()
            .map(|all| all.get(row).cloned().unwrap_or(Choice::DEFAULT))
            .collect(),
        shared: shared.clone(),
    };
    if rows > 0 {
        lab.tuner.announce("specialised versions".into(), rows);
    }
    let results = lab.judge_all(&(0..rows).map(row).collect::<Vec<_>>(), usize::MAX);
    let best = |(kernel, choices): (usize, Vec<Choice>)| {
        let bar = lab.default[kernel].as_ref()?.cost * (1.0 - LEAST_GAIN);
        let mut judged: Vec<(f64, Choice, Rc<Build>)> = vec![];
        for (row, choice) in choices.into_iter().enumerate() {
            let Some(build) = results[row][kernel].clone().filter(|it| it.cost < bar) else {
                continue;
            };
            let handicap = if row == 0 { 1.0 } else { 1.0 + LEAST_FURTHER_GAIN };
            judged.push((build.cost * handicap, choice, build));
        }
        judged.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut ranked = judged.into_iter().map(|(_, choice, build)| (choice, build));
        ranked.find(|(choice, build)| holds_up(lab, kernel, choice, build))
    };
    candidates.into_iter().enumerate().map(best).collect()
}

/// The draft comes first.
fn candidates(lab: &Lab, kernel: usize) -> Vec<Choice> {
    let (Some(draft), Some(default)) = (lab.tuner.draft_of(kernel), &lab.default[kernel]) else {
        return vec![];
    };
    // Within these the general code keeps its warps.
    let registers = default.occupancy.ceiling(default.measurement.registers);
    let mut variants = vec![Settings::new()];
    variants.extend(
        (!default.has_fixed_registers).then(|| settings_in(&format!("max-registers={registers}"))),
    );
    variants.push(draft.strongest());
    variants.push(settings_in("unroll-known=4096"));
    let first = Choice::Changed(draft.settings());
    variants.iter().map(|more| first.with(more)).collect()
}

/// Whether a build loses little against the default on each launch, on a larger grid, and where its guards fail.
pub fn holds_up(lab: &mut Lab, kernel: usize, choice: &Choice, build: &Build) -> bool {
    let Some(default) = lab.default[kernel].clone() else { return true };
    let most = 1.0 + LOSS + LOSS_FOR_GAIN * (1.0 - build.cost / default.cost);
    if build.times.iter().zip(&default.times).any(|(own, usual)| *own > most * usual) {
        return false;
    }
    let Some(missing) = with_failing_guards(choice) else { return true };
    let mut plan = lab.plain(Choice::DEFAULT);
    plan.kernels[kernel] = missing;
    let general = lab.judge_all(&[plan], usize::MAX).remove(0).remove(kernel);
    general.is_some_and(|general| general.cost <= most * default.cost)
}

/// None if it has no version.
fn with_failing_guards(choice: &Choice) -> Option<Choice> {
    let Choice::Changed(settings) = choice else { return None };
    let mut guards: Guards = settings.get(ASSUME)?.parse().ok()?;
    guards.0.iter_mut().for_each(|guard| guard.0.push(NEVER));
    Some(choice.with(&Settings::from([(ASSUME.into(), guards.to_string())])))
}
