//! Decides what LLVM's alias analysis may be asked about two accesses of one machine block.
//!
//! The analysis compares the IR pointers that memory operands name, and takes each IR value to be
//! the same in both. That holds for accesses from one run of one IR block. But tail duplication
//! puts the next iteration's accesses in a latch, and sinking and LICM bring in loads from other
//! blocks, all with their memory operands unchanged.
//!
//! So offsets are compared only between accesses that were selected in one block and have no copy.
//! One of the two is a store, which LLVM copies or moves only with its whole block. That block
//! then exists once, and both belong to the same run of it. Any other two are apart only if they
//! point into different objects in every iteration. Neither rule looks at the shape of a cycle.

use std::cell::RefCell;

use index_vec::IndexVec;
use rustc_hash::FxHashMap;

use super::lower::Source;
use crate::gpu::Space;
use crate::llvm::bridge::{MachineView, RawFunction, RawInstruction};
use crate::machine::{AliasOracle, Inst};

/// How far the IR pointer in an instruction's memory operand can be believed.
#[derive(Clone, Copy)]
pub enum Pointer {
    Unknown,
    /// It may mean its value in any iteration.
    OfAnyIteration,
    /// It means its value in the current run of the block that had this number at selection.
    OfBlock(u32),
}

/// What classifying one pointer needs to know of the whole function.
pub struct Pointers {
    /// How many instructions share each of selection's memory operands.
    copies: FxHashMap<u32, u32>,
    shares_dynamic_memory: bool,
}

impl Pointers {
    pub fn new(function: &RawFunction) -> Pointers {
        let mut copies = FxHashMap::default();
        for instruction in function.blocks.iter().flat_map(|block| &block.instructions) {
            if instruction.origin.is_known {
                *copies.entry(instruction.origin.access).or_default() += 1;
            }
        }
        Pointers { copies, shares_dynamic_memory: function.dynamic_shared_arrays > 1 }
    }

    pub fn classify(&self, instruction: &RawInstruction) -> Pointer {
        // LLVM takes two dynamic shared arrays for disjoint, but they start at one address.
        let may_be_dynamic = self.shares_dynamic_memory
            && Space::from_number(instruction.address_space).overlaps(Space::Shared);
        let origin = instruction.origin;
        if !instruction.has_memory_operand || may_be_dynamic {
            Pointer::Unknown
        } else if origin.is_known && self.copies[&origin.access] == 1 {
            Pointer::OfBlock(origin.block)
        } else {
            Pointer::OfAnyIteration
        }
    }
}

/// Asks LLVM about each pair once.
pub struct Aliases<'a> {
    view: &'a MachineView,
    sources: &'a IndexVec<Inst, Source>,
    answers: RefCell<FxHashMap<(Inst, Inst), bool>>,
}

impl<'a> Aliases<'a> {
    pub fn new(view: &'a MachineView, sources: &'a IndexVec<Inst, Source>) -> Aliases<'a> {
        Aliases { view, sources, answers: RefCell::default() }
    }
}

impl AliasOracle for Aliases<'_> {
    fn may_alias(&self, a: Inst, b: Inst) -> bool {
        let pair = (a.min(b), a.max(b));
        let (first, second) = (&self.sources[pair.0], &self.sources[pair.1]);
        let question = match (first.pointer, second.pointer) {
            (Pointer::Unknown, _) | (_, Pointer::Unknown) => return true,
            (Pointer::OfBlock(x), Pointer::OfBlock(y)) if x == y => MachineView::may_alias,
            _ => MachineView::may_share_object,
        };
        let ask = || question(self.view, first.range.start, second.range.start);
        *self.answers.borrow_mut().entry(pair).or_insert_with(ask)
    }
}
