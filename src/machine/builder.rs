//! Builds machine functions from a short notation, for tests.
//!
//! Statements end at `;` or a line break: `results = mnemonic operands`. `N -> successors` opens
//! block N. A phi's operands are `register@block`. Registers named `wide…` have 64 bits.

use index_vec::IndexVec;

use super::effects::{self, Description};
use super::{Function, Gpu, Instruction, LaunchBounds, Reg, Space};
use crate::graph::{Block, Cfg};

pub fn parse(text: &str) -> Function {
    let mut names: IndexVec<Reg, &str> = IndexVec::new();
    let mut register =
        |name| names.position(|&known| known == name).unwrap_or_else(|| names.push(name));
    let mut successors: IndexVec<Block, Vec<Block>> = IndexVec::from_vec(vec![vec![]]);
    let mut blocks = IndexVec::from_vec(vec![vec![]]);
    let mut insts = IndexVec::new();
    let block = |number: &str| Block::new(number.trim().parse().unwrap());
    for statement in text.split([';', '\n']).map(str::trim).filter(|s| !s.is_empty()) {
        if let Some((number, targets)) = statement.split_once("->") {
            successors.resize(block(number).index() + 1, vec![]);
            blocks.resize(successors.len(), vec![]);
            successors[block(number)] = targets.split_whitespace().map(block).collect();
            continue;
        }
        let (results, rest) = statement.split_once('=').unwrap_or(("", statement));
        let mut words = rest.split_whitespace();
        let mnemonic = words.next().unwrap();
        let operands: Vec<_> =
            words.map(|word| word.split_once('@').unwrap_or((word, ""))).collect();
        let (name, space) = opcode(mnemonic);
        let operation = effects::classify(&Description {
            name,
            text: mnemonic,
            space,
            is_ordered: mnemonic.contains("volatile"),
            is_terminator: matches!(mnemonic, "bra" | "ret"),
            in_kernel: true,
            results: results.split_whitespace().count(),
            reads_registers: !operands.is_empty(),
        });
        let inst = insts.push(Instruction {
            name: mnemonic.into(),
            operation,
            uses: operands.iter().map(|&(name, _)| register(name)).collect(),
            defs: results.split_whitespace().map(&mut register).collect(),
            incoming: operands.iter().filter(|o| !o.1.is_empty()).map(|o| block(o.1)).collect(),
        });
        blocks.last_mut().unwrap().push(inst);
    }
    let definitions: usize = insts.iter().map(|inst: &Instruction| inst.defs.len()).sum();
    let mut function = Function {
        name: "test".into(),
        gpu: Gpu::named("sm_90"),
        bounds: LaunchBounds::default(),
        is_ssa: definitions <= names.len(),
        cfg: Cfg::new(successors),
        blocks,
        insts,
        bits: names.iter().map(|name| if name.starts_with("wide") { 64 } else { 32 }).collect(),
    };
    effects::restrict_by_dataflow(&mut function);
    function
}

/// LLVM's name and the address space, for the mnemonics that are not classified as such.
fn opcode(mnemonic: &str) -> (&'static str, Option<Space>) {
    let spaces = [("global", Space::Global), ("shared", Space::Shared), ("param", Space::Param)];
    let space = spaces.iter().find(|(name, _)| mnemonic.contains(name)).map(|&(_, space)| space);
    let name = match mnemonic.split('.').next().unwrap() {
        "ld" => "LD_i32",
        "st" => "ST_i32",
        "phi" => "PHI",
        "const" | "mov" => "MOV_B32",
        "tid" => "INT_PTX_SREG_TID_x",
        _ => "",
    };
    (name, space.or(Some(Space::Generic)))
}
