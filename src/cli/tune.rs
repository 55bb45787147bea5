//! `heddle compile --tune`: its progress bar, its table and its file.

use std::fmt::Write;
use std::path::Path;

use indicatif::{ProgressBar, ProgressStyle};

use super::Failure;
use super::build::Builder;
use super::target::Target;
use crate::llvm::{self, Context};
use crate::measure::tune::{Tuner, Verdict};
use crate::measure::{Measurement, Toolkit};
use crate::options::Options;
use crate::options::tuning::Tuning;
use crate::passes;

const NAME_WIDTH: usize = 60;

/// What a tuning file holds already, if it exists. New choices are added to that.
fn earlier_choices(path: &Path, gpu: &str) -> Result<Option<Tuning>, Failure> {
    if !path.is_file() {
        return Ok(None);
    }
    let earlier = Tuning::read(path).map_err(Failure::Input)?;
    if earlier.gpu != gpu {
        return Err(Failure::Input(format!(
            "{} holds choices for {}; use another file for {gpu}",
            path.display(),
            earlier.gpu
        )));
    }
    Ok(Some(earlier))
}

/// Returns the choices, with those that the file to save them in holds already.
pub fn run(builder: &Builder, options: &Options, file: Option<&Path>) -> Result<Tuning, Failure> {
    let (_, Target { gpu, .. }) = builder.parse(&Context::new()).map_err(Failure::Input)?;
    let gpu = &gpu;
    let earlier = file.map(|path| earlier_choices(path, gpu)).transpose()?.flatten();
    let build = &|options, tuning| {
        builder.build(&builder.session(options, Some(tuning)), false)?.into_text()
    };
    let toolkit = Toolkit::find().map_err(Failure::Input)?;
    let style = ProgressStyle::with_template("tuning {wide_bar} {percent}%")
        .expect("the template is valid");
    let progress = ProgressBar::no_length().with_style(style);
    if progress.is_hidden() {
        eprintln!("heddle: tuning for {gpu}");
    }
    let launches = builder.launches.as_ref().map(|launches| &launches.file);
    let candidates = &passes::candidates();
    let outcome =
        Tuner { toolkit: &toolkit, options, candidates, gpu, launches, build, progress: &progress }
            .run();
    progress.finish_and_clear();
    let (mut tuning, verdicts) = outcome.map_err(Failure::Input)?;
    eprint!("{}", table(&verdicts));
    for (kernel, settings) in earlier.into_iter().flat_map(|earlier| earlier.kernels) {
        tuning.kernels.entry(kernel).or_insert(settings);
    }
    Ok(tuning)
}

/// Stock LLVM's figures beside the chosen build's.
fn table(verdicts: &[Verdict]) -> String {
    type Column = (&'static str, fn(&Measurement) -> u64);
    let columns: [Column; 5] = [
        ("registers", |kernel| kernel.registers.into()),
        ("warps", |kernel| kernel.warps.into()),
        ("spill bytes", |kernel| kernel.spill_bytes.into()),
        ("instructions", |kernel| kernel.instructions.into()),
        ("cycles", |kernel| kernel.cycles),
    ];
    let headings = columns.iter().map(|(heading, _)| heading.to_string());
    let mut rows: Vec<Vec<String>> = vec![headings.chain(["kernel".into()]).collect()];
    for Verdict { stock, best, .. } in verdicts {
        let figures = columns.iter().map(|(_, read)| format!("{} > {}", read(stock), read(best)));
        rows.push(
            figures
                .chain([llvm::short_name(&best.name).chars().take(NAME_WIDTH).collect()])
                .collect(),
        );
    }
    let mut text = String::new();
    for row in &rows {
        for (column, cell) in row.iter().enumerate().take(columns.len()) {
            let width = rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
            _ = write!(text, "{cell:>width$}  ");
        }
        _ = writeln!(text, "{}", row[columns.len()]);
    }
    text
}
