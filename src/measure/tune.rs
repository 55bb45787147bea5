//! `--tune`: builds each kernel in several ways, and keeps the one that ptxas makes most of.
//!
//! A candidate is a set of options, so the choice can be replayed without ptxas. Functions that
//! are not kernels stay as stock LLVM has them: they are shared, and stock must be a candidate for
//! every kernel. The result does not depend on the number of threads.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use indicatif::ProgressBar;
use rayon::prelude::*;

use super::{Measurement, Toolkit};
use crate::options::Options;
use crate::options::launch::LaunchFile;
use crate::options::tuning::{Settings, Tuning, apply};

/// What became of one kernel.
pub struct Verdict {
    pub stock: Measurement,
    pub best: Measurement,
    /// The index of the winning candidate.
    choice: usize,
}

pub struct Tuner<'a> {
    pub toolkit: &'a Toolkit,
    pub options: &'a Options,
    /// Settings, each to go on top of those. The first is stock, and earlier ones win ties.
    pub candidates: &'a [String],
    pub gpu: &'a str,
    pub launches: Option<&'a LaunchFile>,
    /// Compiles the module to PTX.
    pub build: &'a (dyn Fn(Options, Tuning) -> Result<String, String> + Sync),
    pub progress: &'a ProgressBar,
}

impl Tuner<'_> {
    pub fn run(&self) -> Result<(Tuning, Vec<Verdict>), String> {
        let mut tuning = Tuning::new(self.gpu, self.settings(&self.candidates[0]));
        self.progress.set_length(2 * self.candidates.len() as u64);
        let build = |candidate: &String| {
            let options =
                apply(&self.settings(candidate), self.options).map_err(|e| e.to_string())?;
            (self.build)(options, tuning.clone()).inspect(|_| self.progress.inc(1))
        };
        let modules: Vec<String> = in_order(self.candidates.par_iter().map(build))?;

        // Most candidates leave most kernels as an earlier one did.
        let mut seen = BTreeSet::new();
        let mut new_in = |ptx| {
            kernels(ptx)
                .filter(|&(_, code)| seen.insert(code))
                .map(|(name, _)| name.to_owned())
                .collect()
        };
        let work: Vec<(&String, Vec<String>)> =
            modules.iter().map(|ptx| (ptx, new_in(ptx))).collect();
        let measure = |(ptx, names): &(&String, Vec<String>)| {
            let measured = if names.is_empty() {
                Ok(vec![])
            } else {
                super::measure(self.toolkit, ptx, names, self.launches)
            };
            measured.inspect(|_| self.progress.inc(1))
        };
        let measured = in_order(work.par_iter().map(measure))?;

        let mut verdicts: BTreeMap<String, Verdict> = BTreeMap::new();
        for (choice, measurements) in measured.into_iter().enumerate() {
            for new in measurements {
                let first = || Verdict { stock: new.clone(), best: new.clone(), choice };
                let verdict = verdicts.entry(new.name.clone()).or_insert_with(first);
                if is_no_worse(&new, &verdict.stock) && rank(&new) < rank(&verdict.best) {
                    (verdict.best, verdict.choice) = (new, choice);
                }
            }
        }
        tuning.kernels.extend(verdicts.iter().map(|(name, verdict)| {
            (name.clone(), self.settings(&self.candidates[verdict.choice]))
        }));
        Ok((tuning, verdicts.into_values().collect()))
    }

    /// The value of every option that any candidate sets, so that a replay depends on no default.
    fn settings(&self, candidate: &str) -> Settings {
        let pairs = |text: &'_ str| -> Vec<(String, String)> {
            text.split_whitespace()
                .filter_map(|word| word.split_once('='))
                .map(|(n, v)| (n.into(), v.into()))
                .collect()
        };
        let tuned: Settings = self.candidates.iter().flat_map(|text| pairs(text)).collect();
        let current =
            self.options.values().into_iter().filter(|(name, _)| tuned.contains_key(name));
        current.chain(pairs(candidate)).collect()
    }
}

/// Collects results so that the error, if any, is the first in order and not the first in time.
fn in_order<T: Send>(
    results: impl ParallelIterator<Item = Result<T, String>>,
) -> Result<Vec<T>, String> {
    results.collect::<Vec<_>>().into_iter().collect()
}

/// Each kernel's name and code, by the comments that the back end prints around functions.
fn kernels(ptx: &str) -> impl Iterator<Item = (&str, &str)> {
    ptx.split("// -- End function").filter_map(|function| {
        let (_, code) = function.split_once("// -- Begin function")?.1.split_once(".entry ")?;
        Some((code.split_once('(')?.0, code))
    })
}

/// No more spills, no fewer warps, and no warps that cost more in cycles than they can hide.
fn is_no_worse(new: &Measurement, stock: &Measurement) -> bool {
    new.spill_bytes <= stock.spill_bytes
        && new.warps >= stock.warps
        && u64::from(new.warps) * stock.cycles >= u64::from(stock.warps) * new.cycles
}

/// Lower is better.
fn rank(measurement: &Measurement) -> impl Ord {
    (
        measurement.spill_bytes,
        Reverse(measurement.warps),
        measurement.cycles,
        measurement.instructions,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kernel(spill_bytes: u32, warps: u32, cycles: u64) -> Measurement {
        Measurement { spill_bytes, warps, cycles, ..Measurement::default() }
    }

    #[test]
    fn warps_are_not_bought_with_spills_or_with_more_stalls_than_they_hide() {
        let stock = kernel(0, 32, 1000);
        assert!(is_no_worse(&kernel(0, 48, 1400), &stock));
        assert!(!is_no_worse(&kernel(0, 48, 1600), &stock));
        assert!(!is_no_worse(&kernel(4, 64, 900), &stock));
        assert!(!is_no_worse(&kernel(0, 28, 500), &stock));
    }
}
