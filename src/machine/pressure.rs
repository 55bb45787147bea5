//! Register pressure: the weight of the live values at each point.

use std::cell::OnceCell;

use index_vec::IndexVec;
use smallvec::SmallVec;

use super::{Function, Inst, Liveness, Reg};
use crate::graph::Block;

pub struct Pressure {
    pub liveness: Liveness,
    /// What is live just after each instruction, and its results even if nothing reads them.
    pub after: IndexVec<Inst, u32>,
    pub peak: u32,
    deaths: OnceCell<IndexVec<Inst, SmallVec<[Reg; 4]>>>,
}

impl Pressure {
    pub fn compute(function: &Function) -> Pressure {
        let liveness = Liveness::compute(function);
        let mut after = function.inst_map(0);
        let mut live_in_block: IndexVec<Reg, Option<Block>> = function.reg_map(None);
        for (block, insts) in function.blocks.iter_enumerated() {
            let mut total = 0;
            let mut set_live = |regs: &[Reg], live: bool| {
                for &reg in regs {
                    let was_live =
                        std::mem::replace(&mut live_in_block[reg], live.then_some(block));
                    total += function.weights[reg] * u32::from(live);
                    total -= function.weights[reg] * u32::from(was_live == Some(block));
                }
                total
            };
            set_live(&liveness.live_out[block], true);
            for &inst in insts.iter().rev() {
                after[inst] = set_live(&function[inst].defs, true);
                set_live(&function[inst].defs, false);
                set_live(function[inst].local_uses(), true);
            }
        }
        let peak = after.iter().copied().max().unwrap_or(0);
        Pressure { liveness, after, peak, deaths: OnceCell::new() }
    }

    /// Whether a register that an instruction names is live after it.
    pub fn outlives(&self, function: &Function, reg: Reg, inst: Inst) -> bool {
        !self.deaths.get_or_init(|| self.liveness.deaths(function))[inst].contains(&reg)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::builder::random_function;

    /// Whether some path from just before `block[index]` reads `reg` without writing it first.
    fn is_live(function: &Function, reg: Reg, block: Block, index: usize) -> bool {
        let mut seen = function.cfg.map(false);
        let mut pending = vec![(block, index)];
        'paths: while let Some((block, index)) = pending.pop() {
            for instruction in function.blocks[block][index..].iter().map(|&inst| &function[inst]) {
                if instruction.local_uses().contains(&reg) {
                    return true;
                } else if instruction.defs.contains(&reg) {
                    continue 'paths;
                }
            }
            for &next in function.cfg.successors(block) {
                let mut reads = function.blocks[next]
                    .iter()
                    .flat_map(|&inst| function[inst].uses.iter().zip(&function[inst].incoming));
                if reads.any(|read| read == (&reg, &block)) {
                    return true;
                }
                pending.extend((!std::mem::replace(&mut seen[next], true)).then_some((next, 0)));
            }
        }
        false
    }

    #[test]
    fn equals_a_recount_at_every_instruction() {
        for seed in 0..60 {
            let function = random_function(seed, seed % 2 == 0, 6);
            let pressure = Pressure::compute(&function);
            for (block, insts) in function.blocks.iter_enumerated() {
                for (index, &inst) in insts.iter().enumerate() {
                    let counts = |&reg: &Reg| {
                        function[inst].defs.contains(&reg)
                            || is_live(&function, reg, block, index + 1)
                    };
                    let recount: u32 = function
                        .bits
                        .indices()
                        .filter(counts)
                        .map(|reg| function.weights[reg])
                        .sum();
                    assert_eq!(pressure.after[inst], recount, "seed {seed}, {inst}");
                    for &reg in function[inst].defs.iter().chain(function[inst].local_uses()) {
                        let expected = is_live(&function, reg, block, index + 1);
                        assert_eq!(
                            pressure.outlives(&function, reg, inst),
                            expected,
                            "seed {seed}"
                        );
                    }
                }
            }
        }
    }
}
