//! How many registers an IR pass may spend.
//!
//! A kernel's registers limit its block, and a launch that worked must go on working. ptxas keeps a
//! kernel within the bounds that it declares. One that declares none must not pass the registers
//! that the largest block allows, so it is capped, or left alone where a cap might make it spill.
//!
//! A kernel that is past that step anyway must keep to llc's higher one. The forecast may be far too high
//! to say which that is, so the cap is the step of the registers that the kernel can hardly do without.

use super::ir_job::Job;
use crate::gpu::{Gpu, LaunchBounds, Occupancy, WARP};
use crate::ir::divergence::{Analysis, Assumptions};
use crate::ir::{
    Callee, Edit, Function, Op, ValueData, least_words, peak_words, words_across_calls,
};
use crate::machine::forecast::{OVERHEAD, WORST_ERROR};

/// Even a kernel that has no registers to spare gains by one wide load.
const LEAST_LOADED_WORDS: u32 = 4;
/// ptxas keeps no more in flight within 32 registers.
const MAX_LOADED_WORDS: u32 = 16;

/// Who can keep a function within its budget.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Keeper {
    Author,
    Heddle,
    /// It is no kernel, or may not be capped.
    Nobody,
}

pub struct Budget {
    pub registers: u32,
    keeper: Keeper,
    /// The forecast for the function as it was, and what has been spent since.
    before: u32,
    spent: u32,
    /// It can be capped, and seems to have too many registers for the largest block.
    is_beyond: bool,
}

impl Budget {
    pub fn of(function: &Function, job: &Job) -> Budget {
        let cap = |bounds| {
            Occupancy { gpu: Gpu::numbered(job.target.sm), bounds, hint: None }.register_cap()
        };
        let for_block =
            |threads| cap(LaunchBounds { threads: Some(threads), ..LaunchBounds::default() });
        let step = for_block(job.options.max_block_threads);
        // A limit above the step says nothing of the block, unless the user has just asked for it.
        let is_limited = |most| most <= step || job.options.max_registers.is_some();
        if function.bounds.threads.is_some()
            || function.bounds.max_registers.is_some_and(is_limited)
        {
            let registers = cap(function.bounds);
            return Budget {
                registers,
                keeper: Keeper::Author,
                before: forecast(function),
                spent: 0,
                is_beyond: false,
            };
        }
        let may_cap = may_cap(function);
        let keeper = if may_cap { Keeper::Heddle } else { Keeper::Nobody };
        let before = forecast(function);
        let least = match may_cap && before > step {
            true => {
                least_words(&Analysis::alone(function, Assumptions::default())).unwrap_or(0)
                    + OVERHEAD
            }
            false => 0,
        };
        log::debug!("{}: about {before} registers, and at least {least}", function.name);
        let blocks = (1..=job.options.max_block_threads / WARP).rev().map(|warps| warps * WARP);
        let own_step = blocks.map(for_block).find(|&step| step >= least).unwrap_or(step);
        let registers = own_step.min(function.bounds.max_registers.unwrap_or(u32::MAX));
        let registers =
            registers.saturating_sub(if function.is_kernel { 0 } else { held_by_callers(job) });
        Budget { registers, keeper, before, spent: 0, is_beyond: may_cap && before > step }
    }

    /// For the function once it has the bodies of some callees, whose registers counted as its own before too.
    pub fn after_inlining(self, result: &Function) -> Budget {
        let may_cap = self.keeper == Keeper::Nobody && may_cap(result);
        Budget { keeper: if may_cap { Keeper::Heddle } else { self.keeper }, ..self }
    }

    /// Whether a function with this forecast would surely stay within it, unaided.
    fn is_ample_for(&self, needed: u32) -> bool {
        f64::from(needed) * WORST_ERROR <= f64::from(self.registers)
    }

    /// Whether a function with this forecast can be kept within it, if so many registers may spill.
    pub fn holds(&self, needed: u32, spilled: u32) -> bool {
        match self.keeper {
            Keeper::Nobody => self.is_ample_for(needed),
            _ => needed <= self.registers + spilled,
        }
    }

    /// What keeps a function with this forecast within it, where anything must.
    pub fn cap(&self, needed: u32) -> Option<Edit> {
        (self.keeper == Keeper::Heddle && (self.is_beyond || needed > self.registers / 2))
            .then_some(Edit::CapRegisters(self.registers))
    }

    /// Sets aside some more registers for a small change, and returns the edits that this takes.
    /// None if they cannot be spared.
    pub fn spend(&mut self, words: u32) -> Option<Vec<Edit>> {
        let needed = self.before.saturating_add(self.spent + words);
        let is_free = words == 0 || self.keeper == Keeper::Author;
        // Under a cap ptxas trades a few spills for what it is given, and that still pays in so large a kernel.
        let is_near =
            self.is_beyond && f64::from(needed) <= f64::from(self.registers) * WORST_ERROR;
        let edits = if is_free || !self.is_beyond && self.is_ample_for(needed) {
            vec![]
        } else if is_near || self.is_ample_for(self.before) && self.holds(needed, 0) {
            self.cap(needed).into_iter().collect()
        } else {
            return None;
        };
        self.spent += words;
        Some(edits)
    }

    /// The same, for registers that are free again before the next change needs any.
    pub fn spend_briefly(&mut self, words: u32) -> Option<Vec<Edit>> {
        self.spend(words).inspect(|_| self.spent -= words)
    }

    /// The same, for a gain that is worth a cap even on a function that may have been above it.
    pub fn buy(&mut self, words: u32) -> Option<Vec<Edit>> {
        let needed = self.before.saturating_add(self.spent + words);
        let capped = self.holds(needed, 0).then(|| self.cap(needed).into_iter().collect());
        self.spend_briefly(words).or(capped)
    }

    /// The edits that let a second version with this forecast into a kernel. None if that might rule out a block.
    ///
    /// Unrolled code can take many more than its forecast, so there is always a cap. It is no higher than need be, since ptxas takes what it is offered.
    pub fn share(&self, needed: u32, gpu: Gpu) -> Option<Vec<Edit>> {
        let needed = needed.max(self.before);
        let most = (f64::from(needed) * WORST_ERROR) as u32;
        let step = Occupancy { gpu, bounds: LaunchBounds::default(), hint: None }.ceiling(most);
        match self.keeper {
            Keeper::Author => Some(vec![]),
            Keeper::Heddle => Some(vec![Edit::CapRegisters(step.min(self.registers))]),
            Keeper::Nobody => self.is_ample_for(needed).then(Vec::new),
        }
    }

    /// What lets ptxas take some more registers, in a kernel that declares no limit. Left alone, it aims at full occupancy.
    pub fn offer(&self, words: u32) -> Option<Edit> {
        let fits = self.keeper == Keeper::Heddle
            && self.holds(self.before.saturating_add(self.spent + words), 0);
        fits.then_some(Edit::CapRegisters(self.registers))
    }

    /// The registers that loads in flight may fill.
    pub fn room_for_loads(&self) -> u32 {
        self.registers
            .saturating_sub(self.before.saturating_add(self.spent))
            .clamp(LEAST_LOADED_WORDS, MAX_LOADED_WORDS)
    }

    /// The end of a missed remark.
    pub fn shortage(&self) -> String {
        let remedy = match self.keeper {
            Keeper::Author => "looser launch bounds",
            _ => "__launch_bounds__",
        };
        format!("it might not fit in {} registers; {remedy} would allow more", self.registers)
    }
}

/// ptxas refuses a cap below what one `wgmma` needs, and under any cap it heeds a `setmaxnreg` that it ignored.
fn may_cap(function: &Function) -> bool {
    let needs_its_registers = |data: &ValueData| {
        let Op::Call(call) = &data.op else { return false };
        let (Callee::Intrinsic(text) | Callee::Asm { text, .. }) = &*call.callee else {
            return false;
        };
        ["wgmma", "tcgen05", "setmaxnreg"].iter().any(|name| text.contains(name))
    };
    function.is_kernel && !calls_out(function) && !function.values.iter().any(needs_its_registers)
}

/// What stays in registers while a function runs, and so counts towards the step of a kernel without bounds.
fn held_by_callers(job: &Job) -> u32 {
    let Some(callers) = job.callers() else { return u32::MAX };
    let held = |caller: &Function| words_across_calls(caller).unwrap_or(u32::MAX);
    let (kernels, others): (Vec<_>, Vec<_>) = callers.iter().partition(|caller| caller.is_kernel);
    let unbounded = kernels
        .iter()
        .filter(|kernel| kernel.bounds.threads.is_none())
        .map(|kernel| held(kernel))
        .max();
    unbounded.map_or(0, |most| others.into_iter().map(held).fold(most, u32::saturating_add))
}

pub fn forecast(function: &Function) -> u32 {
    peak_words(function).map_or(u32::MAX, |peak| peak + OVERHEAD)
}

/// Whether it calls a function other than the runtime's. The linker refuses one that needs more than a cap.
pub fn calls_out(function: &Function) -> bool {
    function.values.iter().any(|data| {
        let Op::Call(call) = &data.op else { return false };
        matches!(*call.callee, Callee::Function(_) | Callee::Indirect)
            && !call.behaviour.is_of_runtime
    })
}
