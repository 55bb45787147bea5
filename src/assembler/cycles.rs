//! Estimates the cycles that one warp, running alone, spends in a kernel.
//!
//! Every instruction runs once in layout order, with the stalls and scoreboard waits that ptxas
//! encoded, and counts [`TRIPS`] times more for each loop around it. The figure compares two builds
//! of one kernel; it is no time, because trip counts, branch odds and cache hits are unknown.

use std::collections::BTreeMap;

use index_vec::IndexVec;

use super::sass::{Instruction, SCOREBOARDS};
use crate::graph::{Block, Cfg, Flow};
use crate::machine::{Class, Gpu, Space, rough_timing};
use crate::options::Options;

const TRIPS: u64 = 8;
/// Deeper loops count no more, so that one nest cannot hide the whole kernel.
const MAX_DEPTH: u32 = 4;

pub fn estimate(code: &[Instruction], gpu: &Gpu) -> u64 {
    let flow = Flow::compute(&control_flow(code));
    let rough = |class| rough_timing(class, Options::default().sched_high_latency_cycles);
    let latency = |class| gpu.timing(class).unwrap_or_else(|| rough(class)).latency;
    let mut busy_until = [0; SCOREBOARDS];
    let (mut now, mut total) = (0, 0);
    for (index, instruction) in code.iter().enumerate() {
        let awaited = (0..SCOREBOARDS).filter(|n| instruction.waits >> n & 1 == 1);
        let issue = awaited.map(|n| busy_until[n]).fold(now, u64::max);
        let holds = [
            (instruction.result_scoreboard, class(instruction.opcode)),
            (instruction.operand_scoreboard, Class::Double),
        ];
        for (scoreboard, class) in holds.into_iter().filter_map(|(n, class)| Some((n?, class))) {
            busy_until[scoreboard] = busy_until[scoreboard].max(issue + u64::from(latency(class)));
        }
        let next = issue + u64::from(instruction.stall.max(1));
        let node = Block::new(index);
        if flow.dfs.reaches(node) {
            total += (next - now) * TRIPS.pow(flow.loops.depth(node).min(MAX_DEPTH));
        }
        now = next;
    }
    total
}

/// One node for each instruction, and a last one for falling off the end.
fn control_flow(code: &[Instruction]) -> Cfg {
    let labelled =
        code.iter().enumerate().flat_map(|(at, i)| i.labels.iter().map(move |&label| (label, at)));
    let places: BTreeMap<&str, usize> = labelled.collect();
    let successors = code.iter().enumerate().map(|(index, instruction)| {
        let jumps = matches!(instruction.opcode, "BRA" | "BRX" | "JMP" | "CALL");
        let ends = matches!(instruction.opcode, "BRA" | "BRX" | "JMP" | "EXIT" | "RET");
        let targets =
            instruction.targets.iter().filter(|_| jumps).filter_map(|label| places.get(label));
        let next = (instruction.is_conditional || !ends).then_some(index + 1);
        targets.copied().chain(next).map(Block::new).collect()
    });
    Cfg::new(successors.chain([vec![]]).collect::<IndexVec<_, _>>())
}

/// The class whose latency an opcode with a result scoreboard has.
fn class(opcode: &str) -> Class {
    match opcode {
        "LDG" | "LD" | "ATOMG" | "ATOM" | "TEX" | "TLD" | "TLD4" | "SULD" => {
            Class::Load(Space::Global)
        }
        "LDS" | "LDSM" | "ATOMS" | "SHFL" | "MATCH" | "REDUX" => Class::Load(Space::Shared),
        "LDL" | "LDC" => Class::Load(Space::Local),
        "DADD" | "DMUL" | "DFMA" | "DSETP" => Class::Double,
        _ => Class::Transcendental,
    }
}

#[cfg(test)]
mod tests {
    use super::super::sass::parse;
    use super::*;

    /// Each line is an instruction and its second word.
    fn cycles(lines: &[(&str, u64)]) -> u64 {
        let mut listing = String::from(".section .text.k,\"ax\"\n");
        for (text, word) in lines {
            listing += &match text.strip_suffix(':') {
                Some(_) => format!("{text}\n"),
                None => format!("/*0010*/ {text} ; /* 0x00 */\n /* {word:#018x} */\n"),
            };
        }
        estimate(&parse(&listing)["k"], &Gpu::named("sm_90"))
    }

    /// No scoreboard, and a stall of one cycle.
    const PLAIN: u64 = 0x000f_c200_0000_0000;
    const SETS_0: u64 = 0x000e_0200_0000_0000;
    const WAITS_0: u64 = PLAIN | 1 << 52;

    #[test]
    fn loads_in_flight_together_are_waited_for_once() {
        let (load, add) = (("LDG.E R2, [R4]", SETS_0), ("FADD R0, R0, R2", WAITS_0));
        assert_eq!(cycles(&[load, add, load, add]), 2 * (263 + 1));
        assert_eq!(cycles(&[load, load, add, add]), 1 + 263 + 2);
    }

    #[test]
    fn loops_weigh_more_and_the_trap_after_the_exit_nothing() {
        let body = [(".L_x_0:", 0), ("@P0 BRA `(.L_x_0)", PLAIN), ("EXIT", PLAIN)];
        let trap = [(".L_x_1:", 0), ("BRA `(.L_x_1)", PLAIN)];
        assert_eq!(cycles(&[&[("NOP", PLAIN)], &body[..], &trap[..]].concat()), 1 + TRIPS + 1);
    }
}
