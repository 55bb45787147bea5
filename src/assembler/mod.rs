//! What ptxas makes of PTX: registers, spills, warps, instructions and estimated cycles.
//!
//! ptxas and nvdisasm run as child processes, and need no GPU.

mod cycles;
mod sass;
mod toolkit;

pub use toolkit::{Toolkit, find_libdevice};

use once_cell::sync::Lazy;
use regex_lite::Regex;
use serde::Serialize;

use crate::machine::{Gpu, LaunchBounds, Occupancy};

/// One kernel after assembly.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Measurement {
    pub name: String,
    pub registers: u32,
    pub spill_bytes: u32,
    /// The resident warps per multiprocessor that the registers allow, in whole blocks.
    pub warps: u32,
    /// These two are 0 if the toolkit has no disassembler.
    pub instructions: u32,
    pub cycles: u64,
}

/// Assembles the named kernels of a module, or all if none is named. The result is sorted by name.
pub fn measure(toolkit: &Toolkit, ptx: &str, only: &[String]) -> Result<Vec<Measurement>, String> {
    static TARGET: Lazy<Regex> = Lazy::new(|| pattern(r"(?m)^\s*\.target\s+(sm_\w+)"));
    let target = TARGET.captures(ptx).ok_or("this is not PTX: it has no .target directive")?;
    // ptxas refuses to optimise a module that is marked for debugging, as one with line tables is.
    static DEBUG: Lazy<Regex> = Lazy::new(|| pattern(r"(?m)^(\s*\.target\s.*?),\s*debug\b"));
    let (log, listing) = toolkit.assemble(&DEBUG.replace(ptx, "$1"), &target[1], only)?;
    read_reports(ptx, Gpu::named(&target[1]), &log, listing.as_deref())
}

/// Reads what ptxas and nvdisasm printed for a module.
pub fn read_reports(
    ptx: &str,
    gpu: Gpu,
    log: &str,
    listing: Option<&str>,
) -> Result<Vec<Measurement>, String> {
    let sections = listing.map(sass::parse);
    let mut measurements = vec![];
    for report in log.split("Compiling entry function '").skip(1) {
        let name = report.split('\'').next().unwrap_or_default();
        let missing = |what: &str| format!("the assembler's output has no {what} for '{name}'");
        let code: &[_] = match &sections {
            Some(sections) => sections.get(name).ok_or_else(|| missing("code"))?,
            None => &[],
        };
        let registers =
            number_before(report, " registers").ok_or_else(|| missing("register count"))?;
        let bounds = LaunchBounds { threads: block_size(ptx, name), ..LaunchBounds::default() };
        measurements.push(Measurement {
            name: name.into(),
            registers,
            spill_bytes: number_before(report, " bytes spill stores").unwrap_or(0),
            warps: Occupancy { gpu, bounds }.warps(registers),
            instructions: code.iter().filter(|instruction| instruction.opcode != "NOP").count()
                as u32,
            cycles: cycles::estimate(code, &gpu),
        });
    }
    measurements.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(measurements)
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

fn number_before(text: &str, unit: &str) -> Option<u32> {
    text.split_once(unit)?.0.rsplit(' ').next()?.parse().ok()
}

/// The threads that a kernel's `.reqntid` or `.maxntid` gives.
fn block_size(ptx: &str, kernel: &str) -> Option<u32> {
    static BOUND: Lazy<Regex> = Lazy::new(|| pattern(r"\.(?:req|max)ntid[ \t]+([\d, ]+)"));
    let header = ptx.split_once(&format!(".entry {kernel}("))?.1.split('{').next()?;
    let sizes = BOUND.captures(header)?;
    sizes[1]
        .split(',')
        .try_fold(1_u32, |product, size| product.checked_mul(size.trim().parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_has_all_its_dimensions() {
        let ptx = ".entry a(\n)\n{\n}\n.entry b(\n)\n.reqntid 32, 4, 2\n{\n}";
        assert_eq!((block_size(ptx, "a"), block_size(ptx, "b")), (None, Some(256)));
    }
}
