//! `heddle analyze`.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::{Failure, files};
use crate::llvm::Context;
use crate::report::{Report, Summary};

#[derive(clap::Args)]
pub struct Arguments {
    /// LLVM IR as text or bitcode, or - for standard input
    input: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Analysis {
    schema: u32,
    functions: Vec<Summary>,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let context = Context::new();
    let module = context
        .parse(&files::read(&arguments.input)?, &files::display_name(&arguments.input))
        .map_err(Failure::Input)?;
    let triple = module.triple();
    if !triple.is_empty() && !triple.starts_with("nvptx") {
        eprintln!("heddle: warning: this IR is for {triple}; it is analysed as if it ran on a GPU");
    }
    let mut text = String::new();
    let mut analysis = Analysis { schema: 1, functions: vec![] };
    for (function, names) in module.functions() {
        let report = Report::new(&function, &names);
        if arguments.json {
            analysis.functions.push(report.summary());
        } else {
            report
                .write_loops(&mut text)
                .and_then(|()| report.write_divergence(&mut text))
                .expect("strings grow");
        }
    }
    if arguments.json {
        text = super::to_json(&analysis);
    }
    files::write_outputs(&[(Path::new("-"), text.as_bytes())])
}
