//! Reads the listing of `nvdisasm -c -hex`.
//!
//! From Volta on, an instruction is two 64-bit words, and the second holds the schedule that ptxas
//! chose for it (Jia et al., "Dissecting the NVIDIA Volta GPU Architecture via Microbenchmarking",
//! 2018). Lines that are not understood are passed over.

use std::collections::BTreeMap;

pub const SCOREBOARDS: usize = 6;

#[derive(Debug, Default)]
pub struct Instruction<'a> {
    pub labels: Vec<&'a str>,
    /// Without modifiers: `LDG` for `LDG.E.128`.
    pub opcode: &'a str,
    /// Whether it may be skipped, or its branch not taken.
    pub is_conditional: bool,
    /// The labels that it names.
    pub targets: Vec<&'a str>,
    /// Cycles until the next instruction may issue.
    pub stall: u32,
    /// The scoreboards that are busy until its result is written, and until its operands are read.
    pub result_scoreboard: Option<usize>,
    pub operand_scoreboard: Option<usize>,
    /// A bit for each scoreboard that it waits for.
    pub waits: u32,
}

/// Each function's code, by name.
pub fn parse(listing: &str) -> BTreeMap<&str, Vec<Instruction<'_>>> {
    let sections = listing.split(".section").filter_map(|section| {
        let (name, body) = section.trim_start().strip_prefix(".text.")?.split_once(',')?;
        Some((name, parse_section(body)))
    });
    sections.collect()
}

fn parse_section(body: &str) -> Vec<Instruction<'_>> {
    let mut code: Vec<Instruction> = vec![];
    let mut labels = vec![];
    for line in body.lines().map(str::trim) {
        if let Some(label) = line.strip_suffix(':') {
            labels.push(label);
        } else if let Some((comment, rest)) =
            line.strip_prefix("/*").and_then(|l| l.split_once("*/"))
        {
            match (comment.trim().strip_prefix("0x"), code.last_mut()) {
                (Some(word), Some(last)) => {
                    last.read_schedule(u64::from_str_radix(word, 16).unwrap_or(0))
                }
                _ => code
                    .push(Instruction { labels: std::mem::take(&mut labels), ..read_text(rest) }),
            }
        }
    }
    code
}

fn read_text(text: &str) -> Instruction<'_> {
    let text = text.split(';').next().unwrap_or_default().trim();
    let mut words = text.split_whitespace().skip_while(|word| word.starts_with('@'));
    let opcode = words.next().and_then(|word| word.split('.').next()).unwrap_or_default();
    // A branch may also take its condition as an operand, before its target.
    let is_conditional = text.starts_with('@') || opcode == "BRA" && words.count() > 1;
    let targets =
        text.split(|c: char| "`(), \"".contains(c)).filter(|word| word.starts_with(['.', '$']));
    Instruction { opcode, is_conditional, targets: targets.collect(), ..Instruction::default() }
}

impl Instruction<'_> {
    fn read_schedule(&mut self, word: u64) {
        let field = |first_bit: u32, bits: u32| (word >> first_bit) as u32 & ((1 << bits) - 1);
        let scoreboard =
            |first_bit| Some(field(first_bit, 3) as usize).filter(|&n| n < SCOREBOARDS);
        self.stall = field(41, 4);
        self.result_scoreboard = scoreboard(46);
        self.operand_scoreboard = scoreboard(49);
        self.waits = field(52, 6);
    }
}
