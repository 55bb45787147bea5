//! `heddle report`.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::PathBuf;

use super::build::{BuildArguments, Builder};
use super::{Failure, files};
use crate::check::{self, Policy};
use crate::divergence::{Analysis, Assumptions};
use crate::explain::Explainer;
use crate::html::{self, Page, Section, Version};
use crate::llvm::{self, Context};
use crate::machine::Profile;
use crate::measure::{self, Measurement, Toolkit};
use crate::options::Options;
use crate::session::Session;
use crate::symbol::ptx_name;

#[derive(clap::Args)]
pub struct Arguments {
    /// Where to write the page, or - for standard output [default: the input's name with .html]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    build: BuildArguments,
}

/// One compilation of the input, by each function's name in the PTX.
struct Build {
    profiles: BTreeMap<String, Profile>,
    measurements: Result<BTreeMap<String, Measurement>, String>,
}

impl Build {
    fn run(
        builder: &Builder,
        mut session: Session,
        toolkit: &Result<Toolkit, String>,
    ) -> Result<Build, String> {
        session.collect_profiles();
        let ptx = builder.build(&session, false)?.into_text()?;
        let measured = toolkit
            .as_ref()
            .map_err(String::clone)
            .and_then(|toolkit| measure::measure(toolkit, &ptx, &[], None));
        Ok(Build {
            profiles: session
                .profiles()
                .map(|mut profiles| std::mem::take(&mut *profiles))
                .unwrap_or_default(),
            measurements: measured
                .map(|all| all.into_iter().map(|kernel| (kernel.name.clone(), kernel)).collect()),
        })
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

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let options = arguments.build.options()?;
    let path = arguments.build.output(arguments.output.as_deref(), "html");
    let builder = Builder::new(&arguments.build, &options, &[&path])?;
    let context = Context::new();
    let (module, target) = builder.parse(&context).map_err(Failure::Input)?;

    let toolkit = Toolkit::find_assembler();
    let stock = Session::new(Options::stock(), None);
    let ours = Session::new(options.clone(), builder.tuning.clone());
    let (before, after) = rayon::join(
        || Build::run(&builder, stock, &toolkit),
        || Build::run(&builder, ours, &toolkit),
    );
    let (before, after) = (before.map_err(Failure::Input)?, after.map_err(Failure::Input)?);
    let unmeasured = before.measurements.as_ref().and(after.measurements.as_ref()).err();
    if let Some(reason) = unmeasured {
        eprintln!("heddle: note: the report's figures are estimates: {reason}");
    }

    let (functions, names) = module.functions();
    let analyses = Analysis::together(&functions, Assumptions::from(&options));
    let checked = check::check(&functions, options.block_dim, &Policy::from(&options));
    let mut sections: Vec<Section> = analyses
        .iter()
        .zip(&names)
        .zip(&checked)
        .map(|((analysis, names), (linted, findings))| Section {
            signature: llvm::demangled(&analysis.function.name),
            before: before.version(&analysis.function.name, unmeasured.is_none()),
            after: after.version(&analysis.function.name, unmeasured.is_none()),
            explainer: Explainer { analysis, names },
            linted: Explainer { analysis: linted, names },
            findings,
        })
        .collect();
    sections.sort_by_key(|section| Reverse((section.is_kernel(), section.before.registers())));
    let file = arguments.build.file.name();
    let page = Page {
        file: &file,
        gpu: &target.gpu,
        unmeasured: unmeasured.map(String::as_str),
        sections,
    };
    files::write_outputs(vec![(&path, Box::new(html::render(&page).as_bytes()))])
}
