//! `heddle measure`.

use std::fmt::Write;
use std::path::PathBuf;

use serde::Serialize;

use super::{Failure, files};
use crate::assembler::{self, Measurement, Toolkit};
use crate::input;

#[derive(clap::Args)]
pub struct Arguments {
    /// PTX from any compiler, or - for standard input
    input: PathBuf,
    /// Measure only this kernel; may be repeated
    #[arg(long, value_name = "NAME")]
    kernel: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Measurements {
    schema: u32,
    kernels: Vec<Measurement>,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let ptx = files::read(&arguments.input)?;
    let toolkit = Toolkit::find().map_err(Failure::Input)?;
    let kernels = assembler::measure(
        &toolkit,
        &String::from_utf8_lossy(&input::decode(&ptx)),
        &arguments.kernel,
    )
    .map_err(Failure::Input)?;
    let text = if arguments.json {
        super::to_json(&Measurements { schema: 1, kernels })
    } else {
        table(&kernels)
    };
    files::print(&text)
}

fn table(kernels: &[Measurement]) -> String {
    let mut text =
        String::from("registers  warps  spill bytes  instructions      cycles  kernel\n");
    for Measurement { name, registers, spill_bytes, warps, instructions, cycles } in kernels {
        _ = writeln!(
            text,
            "{registers:9}  {warps:5}  {spill_bytes:11}  {instructions:12}  {cycles:10}  {name}"
        );
    }
    text
}
