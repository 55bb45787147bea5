//! Chooses the facts that are worth a test, and the launches that share a version.
//!
//! It starts from all that holds, and tries a copy without each fact in turn, the strongest first. One whose
//! loss costs no more than its test goes. So a size that is only divided by is just asked to be a power of two,
//! and a seed or a step counter is asked nothing.

use std::collections::BTreeSet;

use super::arrays::Footprint;
use super::assume::Claims;
use super::known::{Known, common_claims, facts_on_arrays};
use super::quantities::fits;
use super::version::Copy;
use super::{cost, counting};
use crate::ir::{Edit, Function, Trial};
use crate::options::guards::{Fact, Guard, Quantity};
use crate::options::limits;
use crate::passes::ir_job::Job;
use crate::passes::launches::Version;
use crate::passes::registers::{Budget, forecast};

const MAX_VERSIONS: usize = 3;
/// The instructions that test a fact, and those that every guard has.
const TEST: f64 = 2.0;
const BRANCH: f64 = 2.0;
/// The share of a version's work that a fact must save, since each is a way for a launch to miss it.
const LEAST_SHARE: f64 = 0.005;
/// The share of the work that a version must save: of the general code's, or of that of a version for more launches.
const LEAST_GAIN: f64 = 0.02;
const LEAST_FURTHER_GAIN: f64 = 0.05;

pub struct Chooser<'a, 'job> {
    function: &'a Function,
    job: &'a mut Job<'job>,
    /// What each copy is told of its loops.
    expectations: Vec<Edit>,
    general: f64,
    /// With more, a version would spill where the general code does not.
    registers: u32,
    /// The instructions that may still be copied. After that, facts stay untried.
    allowance: usize,
    /// For all launches, where that saves too little.
    pub doubtful: Option<Version>,
}

impl<'a, 'job> Chooser<'a, 'job> {
    /// None if the kernel cannot be copied.
    pub fn new(
        function: &'a Function,
        job: &'a mut Job<'job>,
        launches: &[Known],
    ) -> Option<Chooser<'a, 'job>> {
        let options = job.options;
        let claims = |quantity| match &options.assume {
            Some(guards) => fitting(function, &guards.0[0]).claims_of(quantity),
            None => common_claims(function, &[&launches[0]], quantity),
        };
        let expectations = counting::expectations(function, job, &claims);
        let registers = Budget::of(function, job).registers.max(forecast(function));
        let general = cost::of(Copy::new(job, &expectations, &|_| vec![])?, job, registers);
        let allowance = limits::TRIED_INSTRUCTIONS;
        Some(Chooser { function, job, expectations, general, registers, allowance, doubtful: None })
    }

    fn copy(&mut self, claims: Claims) -> (Copy, Option<Footprint>) {
        let mut copy = Copy::new(self.job, &self.expectations, claims).expect("it has been copied");
        let footprint = copy.finish(self.job, claims);
        self.allowance = self.allowance.saturating_sub(copy.function.instruction_count());
        (copy, footprint)
    }

    pub fn make(&mut self, guard: &Guard) -> Trial {
        self.copy(&|quantity| guard.claims_of(quantity)).0.trial
    }

    /// With that of the guard.
    fn work(&mut self, guard: &Guard) -> f64 {
        let guard = guard.tested();
        let (copy, _) = self.copy(&|quantity| guard.claims_of(quantity));
        let tests = guard.0.len() + guard.pairs_apart().count();
        cost::of(copy, self.job, self.registers) + BRANCH + TEST * tests as f64
    }

    /// For a guard that the user or a tuning file has chosen.
    pub fn given(&mut self, guard: &Guard) -> Option<Version> {
        let guard =
            Some(fitting(self.function, guard).tested()).filter(|guard| !guard.0.is_empty())?;
        Some(Version { work: self.work(&guard) / self.general, strongest: guard.clone(), guard })
    }

    /// Versions for groups of launches come before the one for all.
    pub fn choose(&mut self, launches: &[Known]) -> Vec<Version> {
        let all: Vec<&Known> = launches.iter().collect();
        let best = self.for_launches(&all);
        let strongest = Version { guard: best.strongest.clone(), ..best.clone() };
        self.doubtful = Some(strongest).filter(|version| !version.guard.0.is_empty());
        let shared = Some(best).filter(pays);
        let bar = shared.as_ref().map_or(1.0, |version| version.work) * (1.0 - LEAST_FURTHER_GAIN);
        let groups = self.groups(&all);
        let own = groups.iter().map(|group| self.for_launches(group)).filter(pays);
        let mut versions: Vec<Version> = own.filter(|version| version.work < bar).collect();
        if groups.is_empty() || versions.len() < groups.len() {
            versions.extend(shared);
        }
        versions
    }

    /// The launches that agree on the facts that matter to the first. Nothing, unless that makes a few groups.
    fn groups<'k>(&mut self, all: &[&'k Known]) -> Vec<Vec<&'k Known>> {
        let (mut rest, mut groups) = (all.to_vec(), vec![]);
        while all.len() > 1 && !rest.is_empty() && groups.len() < MAX_VERSIONS {
            let guard = Some(self.for_launches(&rest[..1]))
                .filter(pays)
                .map(|it| it.guard)
                .unwrap_or_default();
            let (group, others): (Vec<_>, Vec<_>) = rest.iter().partition(|launch| {
                guard.0.iter().all(|&fact| launch.bears_out(self.function, fact))
            });
            groups.push(group);
            rest = others;
        }
        if rest.is_empty() && groups.len() > 1 { groups } else { vec![] }
    }

    fn for_launches(&mut self, launches: &[&Known]) -> Version {
        let function = self.function;
        let (copy, footprint) = self.copy(&|quantity| common_claims(function, launches, quantity));
        let facts = copy.read.iter().flat_map(|(&quantity, claims)| {
            claims.iter().map(move |&claim| Fact { quantity, claim })
        });
        let mut guard = Guard(facts.collect());
        self.job.drop_trial(copy.trial);
        let sizes = &self.job.launches.outline.array_bytes;
        guard.0.extend(facts_on_arrays(
            launches,
            sizes,
            &footprint.map(|it| it.facts()).unwrap_or_default(),
        ));
        let mut work = self.work(&guard);
        // A size is more likely to change than a block is, and arguments may stand in for it.
        let quantities: BTreeSet<Quantity> = guard.0.iter().map(|fact| fact.quantity).collect();
        let (grids, others): (Vec<_>, Vec<_>) =
            quantities.into_iter().partition(|it| matches!(it, Quantity::Grid(_)));
        let order = [grids, others].concat();
        let mut drop_if_cheap = |guard: &mut Guard, share: f64, goes: &dyn Fn(&Fact) -> bool| {
            let weaker = Guard(guard.0.iter().filter(|fact| !goes(fact)).copied().collect());
            let tried = (self.allowance > 0 && weaker != *guard).then(|| self.work(&weaker));
            if let Some(more) = tried.filter(|&more| more <= work * (1.0 + share)) {
                (*guard, work) = (weaker, more);
            }
        };
        for &quantity in &order {
            drop_if_cheap(&mut guard, 0.0, &|fact| fact.quantity == quantity);
        }
        let strongest = guard.tested();
        for &quantity in &order {
            drop_if_cheap(&mut guard, LEAST_SHARE, &|fact| fact.quantity == quantity);
            for claim in guard.claims_of(quantity) {
                let fact = Fact { quantity, claim };
                if guard.tested().0.contains(&fact) {
                    drop_if_cheap(&mut guard, LEAST_SHARE, &|other| *other == fact);
                }
            }
        }
        Version { guard: guard.tested(), work: work / self.general, strongest }
    }
}

fn pays(version: &Version) -> bool {
    !version.guard.0.is_empty() && version.work <= 1.0 - LEAST_GAIN
}

fn fitting(function: &Function, guard: &Guard) -> Guard {
    Guard(guard.0.iter().copied().filter(|&fact| fits(function, fact)).collect())
}
