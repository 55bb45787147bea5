//! Checks that every instruction reads the values that it read before.

use std::collections::BTreeMap;

use super::{Comparison, Violation, require};
use crate::graph::Block;
use crate::machine::{Function, Inst, Reg};

/// A register, or the carry flag.
type Cell = Option<Reg>;
const CARRY: Cell = None;

/// Who wrote each cell last, as seen by each reader in a block and at the block's end.
#[derive(Default)]
struct Writers {
    seen_by: BTreeMap<(Inst, Cell), Option<Inst>>,
    at_end: BTreeMap<Cell, Inst>,
}

impl Writers {
    /// In SSA form only the carry is traced: a register has one writer anyway.
    fn trace(function: &Function, block: Block) -> Writers {
        let mut writers = Writers::default();
        let cells = |regs: &[Reg], carry: bool| -> Vec<Cell> {
            let registers = regs.iter().filter(|_| !function.is_ssa).copied().map(Some);
            registers.chain(carry.then_some(CARRY)).collect()
        };
        for &inst in &function.blocks[block] {
            let instruction = &function[inst];
            for cell in cells(&instruction.uses, instruction.operation.reads_carry) {
                writers.seen_by.insert((inst, cell), writers.at_end.get(&cell).copied());
            }
            for cell in cells(&instruction.defs, instruction.operation.writes_carry) {
                writers.at_end.insert(cell, inst);
            }
        }
        writers
    }
}

impl Comparison<'_> {
    /// Each operand must be the original one or a copy of it, and be dominated by its definition.
    ///
    /// That is enough even in loops. The operands of a definition dominate it, so no path can
    /// redefine one of them and reach a use without running the definition again; hence a copy and
    /// its source always agree where both dominate.
    pub(super) fn check_ssa_values(&self) -> Result<(), Violation> {
        let was_defined = self.old.unique_definitions();
        let definitions = self.new.unique_definitions();
        for (block, inst) in self.new.placed() {
            let instruction = &self.new[inst];
            let expected = &self.old[self.source_inst[inst]].uses;
            for (index, (&reg, &expected)) in instruction.uses.iter().zip(expected).enumerate() {
                require(self.source_reg[reg] == expected, Violation::WrongValue(inst, reg))?;
                let (at, before) = match instruction.incoming.get(index) {
                    Some(&predecessor) => (predecessor, usize::MAX),
                    None => (block, self.new_places[inst].map_or(0, |(_, index)| index)),
                };
                let reaches = match definitions[reg].and_then(|def| self.new_places[def]) {
                    None => was_defined[expected].is_none(),
                    Some(_) if !self.dfs.reaches(at) => true,
                    Some((home, index)) if home == at => index < before,
                    Some((home, _)) => self.dominators.dominates(home, at),
                };
                require(reaches, Violation::Undefined(inst, reg))?;
            }
        }
        Ok(())
    }

    pub(super) fn check_reaching_definitions(&self, block: Block) -> Result<(), Violation> {
        let (old, new) = (Writers::trace(self.old, block), Writers::trace(&self.new, block));
        for (&(inst, cell), writer) in &new.seen_by {
            let violation =
                cell.map_or(Violation::WrongCarry(inst), |r| Violation::WrongValue(inst, r));
            require(old.seen_by.get(&(inst, cell)) == Some(writer), violation)?;
        }
        require(old.at_end == new.at_end, Violation::WrongResult(block))
    }
}
