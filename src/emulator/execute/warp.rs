//! One warp's turn: the interpreter's loop.
//!
//! The group of lanes that is furthest behind runs, so lanes meet again as early as they can. A group
//! that only waits, or that has kept others from running for long, lets them go first. So diverged
//! lanes make progress independently, as they do from sm_70 on.

use std::hash::{Hash, Hasher};

use super::calls::Frame;
use super::groups::{Group, Groups, State};
use super::memory::PendingCopy;
use super::watch::Polls;
use super::{Common, Outcome};
use crate::emulator::check::GlobalChecker;
use crate::emulator::fault::{Fault, Site};
use crate::emulator::global::Global;
use crate::emulator::program::{Action, Pc};
use crate::emulator::registers::{LANES, Mask, Registers, first_lane, lanes, lanes_where};
use crate::emulator::{Kernel, address, special};
use crate::gpu::WARP;

/// A group gives way after this many rounds of a loop in which its polls found nothing new,
const STALE_ROUNDS: u32 = 4;
/// or after this many in which other lanes could have run.
const SELFISH_ROUNDS: u32 = 1 << 16;

#[derive(Default)]
pub struct Thread {
    pub stack: Vec<u8>,
    pub frames: Vec<Frame>,
    pub copies: Vec<PendingCopy>,
    /// How many groups of copies it has closed.
    pub commits: usize,
}

pub struct Warp {
    index: u32,
    pub registers: Registers,
    pub groups: Groups,
    /// The lanes that have not exited.
    pub alive: Mask,
    pub threads: Vec<Thread>,
    executed: u64,
    /// How long its way has been, with what it waited for at barriers. See `Tally::spans`.
    pub span: u64,
    pub has_allocated: bool,
    selfish_rounds: u32,
}

impl Warp {
    pub fn new(kernel: &Kernel, block: u64, index: u32) -> Warp {
        let (program, start, main) = (&kernel.program, &kernel.start, &kernel.program.routines[0]);
        let count = (start.block.count() as u32 - index * WARP).min(WARP);
        let alive = Mask::MAX >> (WARP - count);
        let mut registers = program.registers.clone();
        registers[main.frame] = [address::STACK; LANES];
        let static_shared_bytes = program.static_shared_bytes;
        for &(slot, register) in &program.specials {
            let thread = |lane| special::Thread {
                start,
                block,
                thread: index * WARP + lane,
                static_shared_bytes,
            };
            registers[slot] = register.row(thread);
        }
        let thread = || Thread { stack: vec![0; main.frame_bytes], ..Thread::default() };
        let (calls, polls) = Default::default();
        let group = Group { lanes: alive, calls, pc: main.entry, state: State::Ready, polls };
        Warp {
            index,
            registers,
            groups: Groups(vec![group]),
            alive,
            threads: std::iter::repeat_with(thread).take(LANES).collect(),
            executed: 0,
            span: 0,
            has_allocated: false,
            selfish_rounds: 0,
        }
    }

    /// A lane's linear index in the block.
    pub fn thread(&self, lane: usize) -> u32 {
        self.index * WARP + lane as u32
    }

    pub fn threads_of(&self, mask: Mask) -> impl Iterator<Item = usize> + Clone + use<> {
        let first = self.thread(0) as usize;
        lanes(mask).map(move |lane| first + lane)
    }

    pub fn hash_state(&self, hasher: &mut impl Hasher) {
        (&self.registers, self.selfish_rounds).hash(hasher);
        for group in &self.groups.0 {
            (group.lanes, &group.calls, group.pc, group.state).hash(hasher);
        }
    }
}

pub struct Turn<'a, 'g> {
    pub kernel: &'a Kernel,
    pub warp: &'a mut Warp,
    pub block: &'a mut Common,
    pub global: &'a mut Global<'g>,
    pub checker: Option<&'a mut GlobalChecker>,
}

impl Turn<'_, '_> {
    /// False if every lane is waiting or gone.
    pub fn run(mut self) -> Outcome<bool> {
        self.warp.groups.wake();
        let could_run = self.warp.groups.any_runnable();
        let end = self.warp.executed + self.kernel.turn;
        while self.warp.executed < end
            && let Some(group) = self.warp.groups.take_ready()
        {
            let before = self.warp.executed;
            self.run_group(group, end)?;
            self.block.watch.executed += self.warp.executed - before;
            self.warp.span += self.warp.executed - before;
        }
        Ok(could_run)
    }

    pub fn fault(&self, pc: Pc, lane: usize, problem: String) -> Box<Fault> {
        let site = Site { pc, thread: self.warp.thread(lane) };
        Box::new(Fault { problem, block: self.block.index, site, other: None })
    }

    /// Until its lanes part, wait, or come to others.
    fn run_group(&mut self, mut group: Group, end: u64) -> Outcome {
        let ops = &self.kernel.program.ops;
        let meeting = self.warp.groups.next_meeting(&group).unwrap_or(ops.next_idx());
        let width = f64::from(group.lanes.count_ones());
        while group.pc < meeting {
            let (pc, op) = (group.pc, &ops[group.pc]);
            let runs = &mut self.block.tally.runs[pc];
            runs.warps += 1.0;
            runs.lanes += width;
            self.warp.executed += u64::from(op.is_instruction());
            group.pc += 1;
            let active = match op.guard {
                Some(guard) => group.lanes & self.warp.registers.truth(guard),
                None => group.lanes,
            };
            match op.action {
                _ if active == 0 => {}
                Action::Compute(ref compute) => compute(&mut self.warp.registers, active),
                Action::Branch(target) | Action::Jump(target) if active == group.lanes => {
                    let is_alone = self.warp.groups.0.is_empty();
                    self.jump(&mut group, pc, target);
                    if target <= pc
                        && !(is_alone && group.state == State::Ready && self.warp.executed < end)
                    {
                        break;
                    }
                }
                ref action => {
                    if !self.act(action, pc, active, &mut group.polls)? {
                        let leaving = Group { pc, ..group.split(active) };
                        self.warp.groups.insert(group);
                        return self.leave(action, leaving);
                    }
                }
            }
        }
        self.warp.groups.insert(group);
        Ok(())
    }

    /// Carries out an action, unless it takes its lanes elsewhere or makes them wait.
    fn act(&mut self, action: &Action, pc: Pc, active: Mask, polls: &mut Polls) -> Outcome<bool> {
        match action {
            Action::Load(access) => self.load(access, pc, active, polls)?,
            Action::Store(access) => self.store(access, pc, active)?,
            Action::Atomic(atomic) => self.atomic(atomic, pc, active, polls)?,
            Action::Copy(copy) => self.start_copy(copy, pc, active)?,
            &Action::AwaitCopies { commits, pending } => {
                self.await_copies(active, commits, pending)?
            }
            Action::Stack(change) => self.change_stack(change, pc, active)?,
            Action::Exchange(exchange) => return self.exchange_at_once(exchange, pc, active),
            Action::Matrix(matrix) if active == Mask::MAX => self.matrix(matrix, pc)?,
            Action::Fence => {
                if let Some(checker) = &mut self.block.checker {
                    checker.races.fence(self.warp.threads_of(active));
                }
            }
            &Action::Clock(result) => {
                let now = self.warp.executed;
                self.warp.registers.map(active, result, [], |[]| now);
            }
            Action::Trap => {
                return Err(self.fault(pc, first_lane(active), "the kernel trapped".into()));
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn leave(&mut self, action: &Action, mut group: Group) -> Outcome {
        let pc = group.pc;
        match action {
            &Action::Branch(target) | &Action::Jump(target) => {
                self.jump(&mut group, pc, target);
                self.warp.groups.insert(group);
            }
            Action::Switch(slot, targets) => {
                while let Some(lane) = lanes(group.lanes).next() {
                    let indices = &self.warp.registers[*slot];
                    let index = indices[lane] as u32;
                    let mut part = group
                        .split(lanes_where(group.lanes, |other| indices[other] as u32 == index));
                    let Some(&target) = targets.get(index as usize) else {
                        return Err(self.fault(
                            pc,
                            lane,
                            format!("the table has no entry {index}"),
                        ));
                    };
                    self.jump(&mut part, pc, target);
                    self.warp.groups.insert(part);
                }
            }
            Action::Call(call) => self.call(call, group)?,
            Action::Return if !group.calls.is_empty() => self.return_from_call(group),
            Action::Return | Action::Exit => {
                self.await_copies(group.lanes, true, Some(0))?;
                if let Some(checker) = &mut self.block.checker {
                    checker.races.exit(self.warp.threads_of(group.lanes));
                }
                self.warp.alive &= !group.lanes;
                self.settle()?;
            }
            _ => {
                self.warp.groups.insert(Group { state: State::Waiting, ..group });
                self.settle()?;
            }
        }
        Ok(())
    }

    #[inline]
    fn jump(&mut self, group: &mut Group, from: Pc, to: Pc) {
        group.pc = to;
        if to > from {
            return;
        }
        self.block.watch.close_round(&mut group.polls);
        let warp = &mut *self.warp;
        warp.selfish_rounds = if warp.groups.any_runnable() { warp.selfish_rounds + 1 } else { 0 };
        if group.polls.stale_rounds >= STALE_ROUNDS || warp.selfish_rounds >= SELFISH_ROUNDS {
            (group.state, group.polls.stale_rounds, warp.selfish_rounds) = (State::Asleep, 0, 0);
        }
    }
}
