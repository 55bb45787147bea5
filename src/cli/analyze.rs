//! `heddle analyze`.

use std::fmt::{self, Write};

use serde::Serialize;

use super::input::AnalysisInput;
use super::{Failure, files};
use crate::explain::{Explainer, Summary};
use crate::ir::divergence::{Analysis, Assumptions};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    input: AnalysisInput,
    /// Show only this function, named as in the IR or as in its source
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Trace a value, or the branch that ends a block, back to the source of its variation
    #[arg(long, value_name = "%NAME")]
    why: Option<String>,
    /// Print the control-flow graph for Graphviz
    #[arg(long, conflicts_with_all = ["json", "why"])]
    dot: bool,
}

#[derive(Serialize)]
struct Document<T> {
    schema: u32,
    functions: Vec<T>,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let (functions, names) = arguments.input.read()?;
    let analyses = Analysis::together(
        &functions,
        Assumptions { block_shape: arguments.input.block_dim, is_race_free: false },
    );
    let mut explainers: Vec<Explainer> = analyses
        .iter()
        .zip(&names)
        .map(|(analysis, names)| Explainer { analysis, names })
        .collect();
    if let Some(wanted) = arguments.function.as_deref().map(|name| name.trim_start_matches('@')) {
        explainers.retain(|explainer| {
            explainer.analysis.function.name == wanted || explainer.names.demangled == wanted
        });
        if explainers.is_empty() {
            return Err(Failure::Input(format!("no function named {wanted} is defined")));
        }
    }
    let text = match &arguments.why {
        Some(name) => {
            why(&explainers, &format!("%{}", name.trim_start_matches('%')), arguments.input.json)?
        }
        None if arguments.input.json => super::to_json(&Document::<Summary> {
            schema: 1,
            functions: explainers.iter().map(Explainer::summary).collect(),
        }),
        None if arguments.dot => each(&explainers, Explainer::write_dot),
        None => each(&explainers, |explainer, out| {
            explainer.write_loops(out).and_then(|()| explainer.write_divergence(out))
        }),
    };
    files::print(&text)
}

fn each<T>(items: &[T], write: impl Fn(&T, &mut dyn Write) -> fmt::Result) -> String {
    let mut text = String::new();
    items.iter().try_for_each(|item| write(item, &mut text)).expect("strings grow");
    text
}

/// For every function that has the name.
fn why(explainers: &[Explainer], name: &str, json: bool) -> Result<String, Failure> {
    let chains: Vec<_> = explainers
        .iter()
        .filter_map(|explainer| Some((explainer, explainer.why(explainer.find(name)?))))
        .collect();
    if chains.is_empty() {
        return Err(Failure::Input(format!("no value or block is named {name}")));
    } else if json {
        let entry = |(explainer, steps): &(&Explainer, _)| serde_json::json!({"name": explainer.analysis.function.name, "why": steps});
        return Ok(super::to_json(&Document {
            schema: 1,
            functions: chains.iter().map(entry).collect(),
        }));
    }
    Ok(each(&chains, |(explainer, steps), out| {
        writeln!(out, "In '{}':", explainer.names.demangled)?;
        steps.iter().try_for_each(|step| match &step.location {
            Some(location) => writeln!(out, "  {location}: {}", step.text),
            None => writeln!(out, "  {}", step.text),
        })
    }))
}
