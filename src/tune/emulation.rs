//! The judge where there is no GPU: the emulator's outputs, and the estimate of time.
//!
//! Every build runs the blocks that stock ran, which for a large launch are a sample.

use std::cell::OnceCell;

use super::Tuner;
use crate::emulator::{Detail, Profile, Sampling, Scrutiny, Settings};
use crate::estimate::{Assembly, Estimate, Estimator, parse};
use crate::launch::outputs::{Outputs, TOLERANCE_HINT};
use crate::launch::{self, LaunchFile, Session};
use crate::ptx::{Module, Unit};

pub enum Trouble {
    /// The launches may be right, but there is no estimate for them.
    Unsupported(String),
    Wrong(String),
}

/// Of some launches, in microseconds: as they were given, and with a larger grid.
#[derive(Clone, Copy)]
pub struct Time {
    pub given: f64,
    pub larger: f64,
}

/// A kernel's launches, or why one has no estimate.
type Times = Result<Vec<Time>, String>;

struct Ran {
    profiles: Vec<Profile>,
    outputs: Outputs,
    /// Of each launch, if there was an assembly.
    times: Vec<Result<Time, String>>,
}

/// How the launches are run.
#[derive(Clone)]
struct Course<'a> {
    tuner: &'a Tuner<'a>,
    file: &'a LaunchFile,
    samples: Vec<Sampling>,
    /// For the launches of kernels that have not been assembled again.
    registers: Vec<Option<u32>>,
    /// Each warp runs until it has to wait, so that the order of atomics does not depend on how many
    /// instructions lie between them.
    has_long_turns: bool,
}

pub struct Emulation<'a> {
    course: Course<'a>,
    /// About the warp instructions that a run executes.
    pub instructions: u64,
    stock: Outputs,
    /// Kept if it has atomics.
    stock_ptx: Option<String>,
    stock_in_long_turns: OnceCell<Option<Outputs>>,
}

impl<'a> Emulation<'a> {
    /// Also returns the times of each kernel's launches.
    pub fn of_stock(
        tuner: &'a Tuner<'a>,
        file: &'a LaunchFile,
        assembly: &Assembly,
    ) -> Result<(Emulation<'a>, Vec<Vec<Time>>), Trouble> {
        let (module, count) = (assembly.module, file.launches.len());
        let sample = |index| Sampling { blocks: None, feeds_later_launch: index + 1 < count };
        let mut course = Course {
            tuner,
            file,
            samples: (0..count).map(sample).collect(),
            registers: file.launches.iter().map(|each| assembly.registers(&each.kernel)).collect(),
            has_long_turns: false,
        };
        let Ran { profiles, outputs: stock, times } = course.run(module, Some(assembly))?;
        for (sample, profile) in course.samples.iter_mut().zip(&profiles) {
            *sample = Sampling { blocks: Some(profile.sampled_blocks), feeds_later_launch: false };
        }
        let [sampled, all] = [|p: &Profile| p.sampled_blocks, |p: &Profile| p.blocks]
            .map(|blocks| profiles.iter().map(blocks).sum::<u64>());
        if sampled < all {
            tuner.note(&format!("the emulator runs {sampled} of the {all} blocks"));
        }
        let times: Result<Vec<_>, String> = course.by_kernel(&times).into_iter().collect();
        let times = times.map_err(Trouble::Unsupported)?;
        let has_atomics = module.instructions().any(|each| matches!(each.opcode, "atom" | "red"));
        let stock_ptx = has_atomics.then(|| module.text.into());
        let executed =
            |p: &Profile| p.warp_instructions * p.sampled_blocks as f64 / p.blocks as f64;
        let instructions = profiles.iter().map(executed).sum::<f64>() as u64;
        let stock_in_long_turns = OnceCell::new();
        Ok((Emulation { course, instructions, stock, stock_ptx, stock_in_long_turns }, times))
    }

    /// The times of each kernel that has been assembled, or what is wrong with the module.
    pub fn judge(&self, assembly: &Assembly) -> Result<Vec<Times>, String> {
        let ran = self.course.run(assembly.module, Some(assembly));
        let Ran { outputs, times, .. } =
            ran.map_err(|(Trouble::Unsupported(why) | Trouble::Wrong(why))| why)?;
        match outputs.difference(&self.stock, self.course.file) {
            Some(difference) if self.stock_ptx.is_none() => Err(difference),
            Some(difference) if !self.agrees_in_long_turns(assembly.module) => {
                Err(format!("{difference}. If that is the order of atomics, {TOLERANCE_HINT}"))
            }
            _ => Ok(self.course.by_kernel(&times)),
        }
    }

    fn agrees_in_long_turns(&self, module: &Module) -> bool {
        let course = Course { has_long_turns: true, ..self.course.clone() };
        let outputs = |module: &Module| Some(course.run(module, None).ok()?.outputs);
        let stock = || outputs(&parse(self.stock_ptx.as_ref()?).ok()?);
        let Some(stock) = self.stock_in_long_turns.get_or_init(stock) else { return false };
        outputs(module).is_some_and(|found| found.difference(stock, course.file).is_none())
    }
}

impl Course<'_> {
    fn run(&self, module: &Module, assembly: Option<&Assembly>) -> Result<Ran, Trouble> {
        let blame = |error| match error {
            launch::Error::Module(error) => {
                Trouble::Unsupported(format!("the emulator cannot run the PTX: {}", error.problem))
            }
            launch::Error::LaunchFile(problem) => {
                Trouble::Wrong(format!("the launch file's {problem}"))
            }
        };
        let unit =
            Unit::parse(module.text.into()).map_err(|error| blame(launch::Error::Module(error)))?;
        let mut session =
            Session::new(&unit, self.file, self.tuner.card, Scrutiny::NONE).map_err(blame)?;
        let before = session.memory_with_addresses();
        let (mut profiles, mut times, mut estimator) =
            (vec![], vec![], Estimator::new(self.tuner.card));
        estimator.tries_larger_grid = true;
        for (index, launch) in self.file.launches.iter().enumerate() {
            let registers = assembly.and_then(|assembly| assembly.registers(&launch.kernel));
            let start =
                session.prepare(index, registers.or(self.registers[index])).map_err(blame)?;
            let settings = Settings {
                detail: if assembly.is_some() { Detail::Paths } else { Detail::Instructions },
                sampling: Some(self.samples[index]),
                has_long_turns: self.has_long_turns,
                ..Settings::default()
            };
            let faulted = |fault| Trouble::Wrong(format!("launch {index} faults: {fault}"));
            let mut profile = session.launch(&start, &settings).map_err(faulted)?;
            if let Some(assembly) = assembly {
                let estimate = estimator.estimate(assembly, launch, &mut profile);
                let explain = |withheld| format!("launch {index} has no estimate: {withheld}");
                let time = |Estimate { microseconds: given, larger_microseconds, .. }| Time {
                    given,
                    larger: larger_microseconds.unwrap_or(given),
                };
                times.push(estimate.map(time).map_err(explain));
            }
            profiles.push(profile);
        }
        Ok(Ran { profiles, outputs: Outputs::new(session.memory(), &before), times })
    }

    fn by_kernel(&self, times: &[Result<Time, String>]) -> Vec<Times> {
        let own = |name| self.tuner.launches_of(name).map(|(at, _)| times[at].clone()).collect();
        self.tuner.kernels.iter().map(|kernel| own(&kernel.name)).collect()
    }
}
