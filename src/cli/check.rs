//! `heddle check`.

use std::path::PathBuf;

use serde::Serialize;

use super::input::AnalysisInput;
use super::launch::Launches;
use super::{Failure, files};
use crate::explain::check::{self, Policy, Severity};
use crate::explain::{Explainer, Sources, Step};
use crate::gpu::Location;
use crate::options::Kind;

/// The most steps in a finding's chain of reasons. `heddle analyze --why` shows them all.
const MAX_STEPS: usize = 256;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    input: AnalysisInput,
    /// A launch file, which gives each kernel's block shape
    #[arg(long, value_name = "FILE")]
    launch: Option<PathBuf>,
    /// Keep quiet about divergent-barrier, divergent-warp-op, uncoalesced-access or bank-conflict
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    allow: Vec<Kind>,
    /// Make every finding of a kind an error
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    deny: Vec<Kind>,
}

#[derive(Serialize)]
struct Entry<'a> {
    kind: String,
    level: Severity,
    function: &'a str,
    message: &'a str,
    demangled: &'a str,
    block: Option<&'a str>,
    location: Option<&'a Location>,
    why: Vec<Step>,
    remedy: &'a str,
}

#[derive(Serialize)]
struct Document<'a> {
    schema: u32,
    findings: &'a [Entry<'a>],
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let (mut functions, names) = arguments.input.read()?;
    if let Some(path) = &arguments.launch {
        let kernels = functions.iter().filter(|function| function.is_kernel);
        let kernels: Vec<String> = kernels.map(|kernel| kernel.name.clone()).collect();
        Launches::read(path, &kernels)?.shape_blocks(&mut functions);
    }
    let checked = check::check(
        &functions,
        arguments.input.block_dim,
        &Policy { allow: &arguments.allow, deny: &arguments.deny },
    );
    let mut entries = vec![];
    for ((analysis, findings), names) in checked.iter().zip(&names) {
        entries.extend(findings.iter().map(|finding| Entry {
            kind: finding.kind.to_string(),
            level: finding.severity,
            function: &analysis.function.name,
            message: &finding.message,
            demangled: &names.demangled,
            block: analysis.function[finding.at].block.map(|block| names.blocks[block].as_str()),
            location: names.locations[finding.at].as_ref(),
            why: Explainer { analysis, names }.why_in_brief(finding.culprit, MAX_STEPS),
            remedy: finding.remedy,
        }));
    }
    let (file, sources) = (arguments.input.file.name(), Sources::default());
    let text = match arguments.input.json {
        true => super::to_json(&Document { schema: 1, findings: &entries }),
        false => entries.iter().map(|entry| render(entry, &file, &sources)).collect(),
    };
    files::print(&text)?;
    match entries.iter().filter(|entry| entry.level == Severity::Error).count() {
        0 => Ok(()),
        errors => Err(Failure::Input(format!("{errors} of {} findings are errors", entries.len()))),
    }
}

/// As a compiler would, with the two ends of the chain of reasons.
fn render(entry: &Entry, file: &str, sources: &Sources) -> String {
    let Entry { kind, level, message, demangled, remedy, why, .. } = entry;
    let place = entry.location.map_or_else(
        || format!("{file}: {}", entry.block.unwrap_or_default()),
        Location::to_string,
    );
    let mut text = format!("{place}: {level}: {message} in '{demangled}' [{kind}]\n");
    text.extend(entry.location.and_then(|at| excerpt(at, sources)));
    for step in why.iter().take(1).chain(why.iter().skip(1).next_back()) {
        let place = step.location.as_ref().map(|at| format!("{at}: ")).unwrap_or_default();
        text += &format!("  note: {place}{}\n", step.text);
    }
    text + &format!("  help: {remedy}\n")
}

/// The source line with a caret under it, if the file is at hand.
fn excerpt(location: &Location, sources: &Sources) -> Option<String> {
    let line = sources.line(location)?;
    let indent = " ".repeat((location.column as usize).saturating_sub(1).min(line.len()));
    Some(format!("{:5} | {line}\n      | {indent}^\n", location.line))
}
