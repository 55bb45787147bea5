//! The operations for which lanes of a warp wait for each other.

use super::Outcome;
use super::warp::Turn;
use crate::emulator::program::{Action, Exchange, Matrix, Pc};
use crate::emulator::registers::{LANES, Mask, first_lane, lanes, lanes_where};

/// Some lanes, and the instruction that they are at.
type Party<'a> = (Mask, &'a Exchange);

impl<'a> Turn<'a, '_> {
    /// The usual case, in which all who take part have come together. False if they must wait.
    pub fn exchange_at_once(&mut self, exchange: &Exchange, pc: Pc, active: Mask) -> Outcome<bool> {
        let masks = &self.warp.registers[exchange.members];
        let members = masks[first_lane(active)] as Mask;
        if members & self.warp.alive == active
            && lanes(active).all(|lane| masks[lane] as Mask == members)
        {
            self.exchange(&[(active, exchange)], active);
            return Ok(true);
        }
        match lanes(active).find(|&lane| masks[lane] >> lane & 1 == 0) {
            Some(lane) => {
                let mask = masks[lane] as Mask;
                Err(self.fault(
                    pc,
                    lane,
                    format!("lane {lane} is not in its own mask, {mask:#010x}"),
                ))
            }
            None => Ok(false),
        }
    }

    fn exchange(&mut self, parties: &[Party], members: Mask) {
        let registers = &mut self.warp.registers;
        let mut operands = [[0; LANES]; 3];
        for &(mask, exchange) in parties {
            for (row, &slot) in operands.iter_mut().zip(&exchange.operands) {
                if mask == members {
                    *row = registers[slot];
                } else {
                    lanes(mask).for_each(|lane| row[lane] = registers[slot][lane]);
                }
            }
            lanes(mask * exchange.flip as Mask).for_each(|lane| operands[0][lane] ^= 1);
        }
        for &(mask, exchange) in parties {
            for lane in lanes(mask) {
                let [first, second] = (exchange.function)(&operands, lane, members);
                registers[exchange.results[0]][lane] = first;
                registers[exchange.results[1]][lane] = second;
            }
        }
        if let Some(checker) = &mut self.block.checker
            && parties[0].1.orders_memory
        {
            checker.races.synchronise(self.warp.threads_of(members));
        }
    }

    /// Carries out every operation whose lanes are now all there, or have exited.
    pub fn settle(&mut self) -> Outcome {
        while let Some((parties, members)) = self.complete_exchange() {
            self.exchange(&parties, members);
            self.warp.groups.release(members);
        }
        let whole = self.warp.groups.waiting().find(|group| group.lanes == self.warp.alive);
        if let Some(pc) = whole.map(|group| group.pc)
            && let Action::Matrix(matrix) = &self.kernel.program.ops[pc].action
        {
            if self.warp.alive != Mask::MAX {
                let problem = "this instruction needs all 32 lanes of a warp".into();
                return Err(self.fault(pc, first_lane(self.warp.alive), problem));
            }
            self.matrix(matrix, pc)?;
            self.warp.groups.release(Mask::MAX);
        }
        Ok(())
    }

    fn complete_exchange(&self) -> Option<(Vec<Party<'a>>, Mask)> {
        let (ops, registers) = (&self.kernel.program.ops, &self.warp.registers);
        let waiting = || {
            self.warp.groups.waiting().filter_map(|group| match &ops[group.pc].action {
                Action::Exchange(exchange) => Some((group.lanes, exchange)),
                _ => None,
            })
        };
        for (mut untried, exchange) in waiting() {
            while let Some(lane) = lanes(untried).next() {
                let wanted = registers[exchange.members][lane] as Mask;
                let agreeing = |(mask, other): Party<'a>| {
                    (
                        lanes_where(mask, |lane| registers[other.members][lane] as Mask == wanted),
                        other,
                    )
                };
                let alike =
                    || waiting().filter(|(_, other)| other.kind == exchange.kind).map(agreeing);
                let present = alike().fold(0, |present, (mask, _)| present | mask);
                if present == wanted & self.warp.alive {
                    return Some((alike().collect(), present));
                }
                untried &= !present;
            }
        }
        None
    }

    pub fn matrix(&mut self, matrix: &Matrix, pc: Pc) -> Outcome {
        match matrix {
            Matrix::Compute(compute) => compute(&mut self.warp.registers, Mask::MAX),
            Matrix::Load { access, is_transposed } => {
                self.load_matrices(access, *is_transposed, pc)?
            }
            Matrix::Store { access, is_transposed } => {
                self.store_matrices(access, *is_transposed, pc)?
            }
        }
        Ok(())
    }
}
