//! Builds machine functions from a short notation, for tests.
//!
//! Statements end at `;` or a line break: `results = mnemonic operands`. `N -> successors` opens
//! block N. A phi's operands are `register@block`. Registers named `wide…` have 64 bits.

use index_vec::IndexVec;

use super::effects::{self, Description};
use super::{Address, Function, Instruction, Reg};
use crate::gpu::{Gpu, LaunchBounds, Space};
use crate::graph::{Block, Cfg, Flow, random};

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
            reads_asm_accesses: false,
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
            address: space
                .filter(|_| name.ends_with("_i32") && !operands.is_empty())
                .map(|space| Address { operand: operands.len() - 1, space }),
        });
        blocks.last_mut().unwrap().push(inst);
    }
    let definitions: usize = insts.iter().map(|inst: &Instruction| inst.defs.len()).sum();
    let function = Function {
        name: "test".into(),
        gpu: Gpu::named("sm_90"),
        bounds: LaunchBounds::default(),
        hint: None,
        is_ssa: definitions <= names.len(),
        has_fixed_unrolling: successors.iter().map(|_| false).collect(),
        cfg: Cfg::new(successors),
        blocks,
        insts,
        bits: names.iter().map(|name| if name.starts_with("wide") { 64 } else { 32 }).collect(),
        weights: IndexVec::new(),
    };
    function.prepare()
}

/// A function on a random graph, with up to `block_size` instructions of every effect per block.
pub fn random_function(seed: u64, is_ssa: bool, block_size: usize) -> Function {
    const RARE: [&str; 13] = [
        "ld.global",
        "ld.shared",
        "ld",
        "st.global",
        "st.shared",
        "st",
        "bar.sync",
        "shfl.sync",
        "add.cc.s32",
        "addc.s32",
        "mul.f32",
        "ld.volatile.global",
        "setmaxnreg.inc",
    ];
    let cfg = random::graph(seed, 10);
    let Flow { dfs, dominators, .. } = Flow::compute(&cfg);
    let mut rng = fastrand::Rng::with_seed(seed);
    // The names in scope at the end of each block, and the block's text.
    let mut scopes = cfg.map(vec!["root".to_owned()]);
    let mut bodies = cfg.map(String::new());
    bodies[Cfg::ENTRY] += "root = tid;";
    for block in dfs.reverse_postorder() {
        let mut scope = scopes[dominators.idom(block).unwrap_or(block)].clone();
        scope.extend((is_ssa && block != Cfg::ENTRY).then(|| format!("phi{block}")));
        for index in 0..rng.usize(1..=block_size) {
            let mnemonic = if rng.u8(0..3) == 0 { rng.choice(RARE).unwrap() } else { "add.s32" };
            let operands: Vec<&str> =
                (0..rng.usize(1..3)).map(|_| &*scope[rng.usize(..scope.len())]).collect();
            let fresh = format!("{}{block}_{index}", ["v", "wide"][rng.usize(..2)]);
            let result = if !is_ssa && rng.bool() { operands[0].to_owned() } else { fresh };
            bodies[block] += &format!("{result} = {mnemonic} {};", operands.join(" "));
            scope.push(result);
        }
        scopes[block] = scope;
    }
    let mut text = String::new();
    for block in cfg.blocks() {
        let successors: Vec<String> =
            cfg.successors(block).iter().map(|to| to.index().to_string()).collect();
        text += &format!("{} -> {};", block.index(), successors.join(" "));
        if is_ssa && block != Cfg::ENTRY {
            let input =
                |&from: &Block| format!(" {}@{}", rng.choice(&scopes[from]).unwrap(), from.index());
            text += &format!(
                "phi{block} = phi{};",
                cfg.predecessors(block).iter().map(input).collect::<String>()
            );
        }
        text += &format!("{} bra {};", bodies[block], rng.choice(&scopes[block]).unwrap());
    }
    parse(&text)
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
