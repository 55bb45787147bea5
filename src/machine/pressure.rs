//! Register pressure: how many of ptxas's 32-bit registers the live values need at each point.

use index_vec::IndexVec;

use super::{Class, Function, Inst, Liveness, Reg};
use crate::graph::Block;

/// How many registers each value occupies while it is live.
pub struct Weights(IndexVec<Reg, u32>);

impl Weights {
    pub fn compute(function: &Function) -> Weights {
        // Predicates have a file of their own.
        let mut weights: IndexVec<Reg, u32> = function
            .bits
            .iter()
            .map(|&bits| if bits == 1 { 0 } else { bits.div_ceil(32) })
            .collect();
        let definitions = function.unique_definitions();
        for (_, inst) in function.placed() {
            let instruction = &function[inst];
            // ptxas encodes these as immediates or reads them from the constant bank.
            let is_free = match instruction.operation.class {
                Class::Constant | Class::Undefined => true,
                Class::Parameter | Class::Copy => {
                    instruction.uses.iter().all(|&reg| weights[reg] == 0)
                }
                _ => false,
            };
            for &reg in instruction.defs.iter().filter(|_| is_free) {
                if definitions[reg].is_some() {
                    weights[reg] = 0;
                }
            }
        }
        Weights(weights)
    }

    pub fn sum(&self, regs: &[Reg]) -> u32 {
        regs.iter().map(|&reg| self[reg]).sum()
    }
}

impl std::ops::Index<Reg> for Weights {
    type Output = u32;

    fn index(&self, reg: Reg) -> &u32 {
        &self.0[reg]
    }
}

pub struct Pressure {
    pub weights: Weights,
    pub liveness: Liveness,
    /// What is live just after each instruction, and its results even if nothing reads them.
    pub after: IndexVec<Inst, u32>,
    pub peak: u32,
}

impl Pressure {
    pub fn compute(function: &Function) -> Pressure {
        let weights = Weights::compute(function);
        let liveness = Liveness::compute(function);
        let mut after = function.inst_map(0);
        let mut live_in_block: IndexVec<Reg, Option<Block>> = function.reg_map(None);
        for (block, insts) in function.blocks.iter_enumerated() {
            let mut total = 0;
            let mut set_live = |regs: &[Reg], live: bool| {
                for &reg in regs {
                    let was_live =
                        std::mem::replace(&mut live_in_block[reg], live.then_some(block));
                    total += weights[reg] * u32::from(live);
                    total -= weights[reg] * u32::from(was_live == Some(block));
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
        Pressure { weights, liveness, after, peak }
    }
}
