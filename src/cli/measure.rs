//! `heddle measure`.

use std::fmt::Write;
use std::path::PathBuf;

use serde::Serialize;

use super::launch::{self, EmulatorArguments, Entry, Launches, Outcome, Purpose};
use super::{Failure, files};
use crate::measure::{Assembly, Measurement, Toolkit};

#[derive(clap::Args)]
pub struct Arguments {
    /// PTX from any compiler, or - for standard input
    input: PathBuf,
    /// Measure only this kernel; may be repeated
    #[arg(long, value_name = "NAME")]
    kernel: Vec<String>,
    /// A launch file. Its blocks decide the warps, and each launch with a grid gets an estimate of time
    #[arg(long, value_name = "FILE")]
    launch: Option<PathBuf>,
    /// Run this many blocks of each launch for the estimate [default: 16 to 2048, by their work]
    #[arg(long, value_name = "BLOCKS", requires = "launch", value_parser = clap::value_parser!(u64).range(1..))]
    sample: Option<u64>,
    #[command(flatten)]
    emulator: EmulatorArguments,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Document<'a> {
    schema: u32,
    kernels: &'a [Measurement],
    launches: Vec<Entry<'a>>,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let (text, name) = (files::read_text(&arguments.input)?, files::display_name(&arguments.input));
    let module = launch::parse_ptx(&text, &name)?;
    let launches =
        arguments.launch.as_deref().map(|path| Launches::for_module(path, &module)).transpose()?;
    let toolkit = Toolkit::find().map_err(Failure::Input)?;
    let runnable = launches.as_ref().filter(|launches| launches.file.has_grids());
    let mut wanted = arguments.kernel.clone();
    if let Some(launches) = runnable.filter(|_| !wanted.is_empty()) {
        wanted
            .extend(launches.kernels().into_iter().filter(|name| !arguments.kernel.contains(name)));
    }
    let assembly =
        Assembly::new(&toolkit, &module, &wanted, runnable.is_some()).map_err(Failure::Input)?;
    let mut kernels = assembly
        .measurements(launches.as_ref().map(|launches| &launches.file))
        .map_err(Failure::Input)?;
    kernels.retain(|kernel| arguments.kernel.is_empty() || arguments.kernel.contains(&kernel.name));
    let purpose = Purpose::Estimate(arguments.sample);
    let outcomes = match runnable {
        Some(launches) => {
            launches.run((&module, &name), Some(&assembly), &arguments.emulator, purpose)?.1
        }
        None => vec![],
    };
    files::print(&if arguments.json {
        super::to_json(&Document {
            schema: 1,
            kernels: &kernels,
            launches: outcomes.iter().map(Outcome::entry).collect(),
        })
    } else if outcomes.is_empty() {
        table(&kernels)
    } else {
        format!("{}\n{}", table(&kernels), launch::table(&outcomes, &module))
    })
}

fn table(kernels: &[Measurement]) -> String {
    let mut text = String::from(
        "registers  warps  spill bytes  stack bytes  shared bytes  instructions      cycles  kernel\n",
    );
    for kernel in kernels {
        let Measurement {
            name,
            registers,
            spill_bytes,
            stack_bytes,
            shared_bytes,
            warps,
            instructions,
            cycles,
            ..
        } = kernel;
        _ = write!(
            text,
            "{registers:9}  {warps:5}  {spill_bytes:11}  {stack_bytes:11}  {shared_bytes:12}  "
        );
        _ = writeln!(text, "{instructions:12}  {cycles:10}  {name}");
    }
    text
}
