//! `heddle report`.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::PathBuf;

use super::build::{BuildArguments, Builder};
use super::cards::Chosen;
use super::judging::Judging;
use super::launch::{self, EmulatorArguments, Launches, Outcome, Purpose};
use super::product::Product;
use super::{Failure, check, files, specialise};
use crate::check::{Checker, Policy};
use crate::cli::html::{self, Page, Section, Specialised, Timing, Version};
use crate::estimate::{self, Assembly, Estimate, Measurement, Toolkit};
use crate::explain::{Explainer, Sources};
use crate::gpu::Card;
use crate::gpu::symbol::ptx_name;
use crate::ir::divergence::{Analysis, Assumptions};
use crate::llvm::{self, Context};
use crate::machine::Profile;
use crate::options::Options;
use crate::passes::Session;

#[derive(clap::Args)]
pub struct Arguments {
    /// Where to write the page, or - for standard output [default: the input's name with .html]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    build: BuildArguments,
    #[command(flatten)]
    emulator: EmulatorArguments,
}

/// One compilation of the input, by each function's name in the PTX.
struct Build {
    profiles: BTreeMap<String, Profile>,
    measurements: Result<BTreeMap<String, Measurement>, String>,
    specialised: Vec<Specialised>,
    ptx: String,
}

impl Build {
    fn run(
        builder: &Builder,
        mut session: Session,
        toolkit: &Result<Toolkit, String>,
    ) -> Result<Build, String> {
        session.collect_profiles();
        let ptx = builder.build(&session, false)?.into_text()?;
        let launches = builder.launches.as_ref().map(|launches| &launches.file);
        let measured = toolkit
            .as_ref()
            .map_err(String::clone)
            .and_then(|toolkit| estimate::measure(toolkit, &ptx, &[], launches));
        let specialised = |(kernel, versions): (String, _)| {
            let estimate = session.launches.estimates.get(&kernel).copied();
            Specialised { kernel: llvm::short_name(&kernel), versions, estimate }
        };
        Ok(Build {
            specialised: session.launches.versions().into_iter().map(specialised).collect(),
            profiles: session
                .profiles()
                .map(|mut profiles| std::mem::take(&mut *profiles))
                .unwrap_or_default(),
            measurements: measured
                .map(|all| all.into_iter().map(|kernel| (kernel.name.clone(), kernel)).collect()),
            ptx,
        })
    }

    /// Of each launch. `name` is the PTX's, for messages.
    fn timings(
        &self,
        launches: &Launches,
        toolkit: &Toolkit,
        emulator: (&Card, &EmulatorArguments),
        name: &str,
    ) -> Result<Vec<Timing>, Failure> {
        let unit = launch::parse_ptx(&self.ptx, name)?;
        let module = unit.module();
        let assembly =
            Assembly::new(toolkit, module, &launches.kernels(), true).map_err(Failure::Input)?;
        let (_, outcomes) =
            launches.run((&unit, name), Some(&assembly), emulator, Purpose::Estimate(None))?;
        let timing = |outcome: Outcome| {
            let estimate = outcome
                .estimate
                .ok_or_else(|| Failure::Input(format!("{name} has no estimate")))?;
            let mut lines = BTreeMap::new();
            for instruction in module.instructions() {
                if let Some((source, share)) =
                    instruction.source.zip(estimate.shares.get(&instruction.number))
                    && let Some(file) = module.files.get(&source.file)
                {
                    *lines.entry((file.clone(), source.line)).or_default() += share;
                }
            }
            let Estimate { microseconds, bound, instructions, .. } = estimate;
            Ok(Timing { microseconds, bound, sass_instructions: instructions, lines })
        };
        outcomes.into_iter().map(timing).collect()
    }

    fn version(&self, function: &str, is_measured: bool) -> Version<'_> {
        let name = ptx_name(function);
        let measurements = self.measurements.as_ref().ok().filter(|_| is_measured);
        Version {
            profile: self.profiles.get(&name),
            measured: measurements.and_then(|all| all.get(&name)),
        }
    }
}

/// Empty unless there are launches to run, and the tools for an estimate.
fn time_launches(
    builder: &Builder,
    arguments: &Arguments,
    chosen: &Chosen,
    [before, after]: [&Build; 2],
) -> Result<Vec<html::Launch>, Failure> {
    let Some(launches) = builder.launches.as_ref().filter(|launches| launches.file.has_grids())
    else {
        return Ok(vec![]);
    };
    let toolkit = match Toolkit::find() {
        Ok(toolkit) => toolkit.for_card(chosen.named()),
        Err(reason) => {
            eprintln!("heddle: note: the report has no estimate of time: {reason}");
            return Ok(vec![]);
        }
    };
    let emulator = (&chosen.card, &arguments.emulator);
    let before = before.timings(launches, &toolkit, emulator, "stock LLVM's PTX")?;
    let after = after.timings(launches, &toolkit, emulator, "Heddle's PTX")?;
    let kernels = launches.file.launches.iter().map(|launch| llvm::short_name(&launch.kernel));
    let timed = kernels.zip(before.into_iter().zip(after));
    Ok(timed.map(|(kernel, (before, after))| html::Launch { kernel, before, after }).collect())
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let options = arguments.build.specialising_options()?;
    let path = arguments.build.output(arguments.output.as_deref(), "html");
    let builder = Builder::new(&arguments.build, &options, &[(&path, Product::Page)])?;
    let context = Context::new();
    let (module, target) = builder.parse(&context).map_err(Failure::Input)?;

    let chosen = arguments.emulator.card.choose(&target.gpu)?;
    let toolkit = Toolkit::find_assembler().map(|toolkit| toolkit.for_card(chosen.named()));
    let stock = builder.session(Options::stock(), None);
    let judging = Judging { card: arguments.emulator.card.clone(), ..Judging::default() };
    let ours = specialise::session(&builder, options.clone(), &judging)?;
    let (before, after) = rayon::join(
        || Build::run(&builder, stock, &toolkit),
        || Build::run(&builder, ours, &toolkit),
    );
    let (before, after) = (before.map_err(Failure::Input)?, after.map_err(Failure::Input)?);
    let unmeasured = before.measurements.as_ref().and(after.measurements.as_ref()).err();
    if let Some(reason) = unmeasured {
        eprintln!("heddle: note: the report's figures are estimates: {reason}");
    }

    let launches = time_launches(&builder, arguments, &chosen, [&before, &after])?;

    let (mut functions, names) = module.functions();
    if let Some(launches) = &builder.launches {
        launches.shape_blocks(&mut functions);
    }
    let analyses = Analysis::together(&functions, Assumptions::from(&options));
    let sources = &Sources::default();
    let checker =
        Checker { block_shape: options.block_dim, policy: Policy::from(&options), sources };
    let findings = check::check_module(&checker, module, builder.launches.as_ref(), &options);
    let mut sections: Vec<Section> = analyses
        .iter()
        .zip(&names)
        .map(|(analysis, names)| Section {
            signature: llvm::demangled(&analysis.function.name),
            before: before.version(&analysis.function.name, unmeasured.is_none()),
            after: after.version(&analysis.function.name, unmeasured.is_none()),
            explainer: Explainer { analysis, names },
            findings: findings
                .iter()
                .filter(|one| one.function == analysis.function.name)
                .collect(),
        })
        .collect();
    sections.sort_by_key(|section| Reverse((section.is_kernel(), section.before.registers())));
    let file = arguments.build.file.name();
    let page = Page {
        file: &file,
        gpu: &target.gpu,
        card: &chosen.card.name,
        unmeasured: unmeasured.map(String::as_str),
        sections,
        launches,
        specialised: &after.specialised,
    };
    files::write_outputs(vec![(&path, Box::new(html::render(&page).as_bytes()))])
}
