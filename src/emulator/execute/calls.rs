//! Calls, and the stacks of threads.

use super::Outcome;
use super::groups::Group;
use super::warp::Turn;
use crate::emulator::address::STACK;
use crate::emulator::decode::{STACK_BYTES, low_bits};
use crate::emulator::program::{Action, Call, Callee, Home, Pc, Routine, StackChange};
use crate::emulator::registers::{Mask, first_lane, lanes, lanes_where};

const FRAME_ALIGN: usize = 256;
/// A GPU's stack would be full sooner.
const MAX_DEPTH: usize = 4096;

/// What a thread gets back when a call returns.
pub struct Frame {
    stack_bytes: usize,
    /// The callee's registers, if an earlier call of it is still going on.
    saved: Vec<u64>,
}

impl Turn<'_, '_> {
    fn fetch(&self, home: Home, lane: usize) -> Vec<u8> {
        match home {
            Home::Register(slot) => self.warp.registers[slot][lane].to_le_bytes().into(),
            Home::Frame { frame, offset, bytes } => {
                let start = (self.warp.registers[frame][lane] - STACK + offset) as usize;
                self.warp.threads[lane].stack[start..][..bytes].into()
            }
        }
    }

    pub fn fetch_word(&self, home: Home, lane: usize) -> u64 {
        self.fetch(home, lane).iter().take(8).rfold(0, |word, &byte| word << 8 | u64::from(byte))
    }

    pub fn deliver(&mut self, home: Home, lane: usize, mut data: Vec<u8>) {
        match home {
            Home::Register(slot) => {
                data.resize(8, 0);
                self.warp.registers[slot][lane] =
                    data.first_chunk().copied().map_or(0, u64::from_le_bytes);
            }
            Home::Frame { frame, offset, bytes } => {
                let start = (self.warp.registers[frame][lane] - STACK + offset) as usize;
                data.resize(bytes, 0);
                self.warp.threads[lane].stack[start..][..bytes].copy_from_slice(&data);
            }
        }
    }

    /// The first `written` of any new bytes count as written.
    fn resize_stack(&mut self, lane: usize, bytes: usize, written: usize) {
        self.warp.threads[lane].stack.resize(bytes, 0);
        if let Some(checker) = &mut self.block.checker {
            checker.resize_stack(self.warp.thread(lane), bytes, written);
        }
    }

    /// Returns the local address of the new bytes.
    fn grow_stack(
        &mut self,
        pc: Pc,
        lane: usize,
        align: usize,
        bytes: u64,
        written: usize,
    ) -> Outcome<u64> {
        let thread = &self.warp.threads[lane];
        let start = thread.stack.len().next_multiple_of(align);
        if bytes.saturating_add(start as u64) > STACK_BYTES || thread.frames.len() > MAX_DEPTH {
            return Err(self.fault(pc, lane, "stack overflow".into()));
        }
        self.resize_stack(lane, start, 0);
        self.resize_stack(lane, start + bytes as usize, written);
        Ok(STACK + start as u64)
    }

    pub fn change_stack(&mut self, change: &StackChange, pc: Pc, active: Mask) -> Outcome {
        self.warp.has_allocated = true;
        for lane in lanes(active) {
            let size = self.warp.threads[lane].stack.len();
            match *change {
                StackChange::Allocate { result, bytes, mask, align } => {
                    let bytes = self.warp.registers[bytes][lane] & mask;
                    self.warp.registers[result][lane] =
                        self.grow_stack(pc, lane, align, bytes, 0)?;
                }
                StackChange::Save(result) => {
                    self.warp.registers[result][lane] = STACK + size as u64
                }
                StackChange::Restore(saved) => {
                    let routine = self.kernel.program.routine_at(pc);
                    let least =
                        self.warp.registers[routine.frame][lane] + routine.frame_bytes as u64;
                    let top = self.warp.registers[saved][lane] & low_bits(32);
                    if !(least..=STACK + size as u64).contains(&top) {
                        return Err(self.fault(
                            pc,
                            lane,
                            "stacksave did not give this value".into(),
                        ));
                    }
                    self.resize_stack(lane, (top - STACK) as usize, 0);
                }
            }
        }
        Ok(())
    }

    pub fn call(&mut self, call: &Call, mut group: Group) -> Outcome {
        let (pc, program) = (group.pc, &self.kernel.program);
        let slot = match call.callee {
            Callee::At(slot) => slot,
            Callee::AssertFail => {
                return Err(self.failed_assertion(call, pc, first_lane(group.lanes))?);
            }
            Callee::Printf => {
                lanes(group.lanes).try_for_each(|lane| self.printf(call, pc, lane))?;
                self.warp.groups.insert(Group { pc: pc + 1, ..group });
                return Ok(());
            }
        };
        while let Some(lane) = lanes(group.lanes).next() {
            let addresses = &self.warp.registers[slot];
            let address = addresses[lane];
            let mut part =
                group.split(lanes_where(group.lanes, |other| addresses[other] == address));
            let Some(callee) =
                program.by_address.get(&address).map(|&index| &program.routines[index])
            else {
                return Err(self.fault(
                    pc,
                    lane,
                    format!("it calls {address:#x}, where there is no function"),
                ));
            };
            part.calls.push(pc);
            let is_recursive =
                part.calls.iter().any(|&call| program.routine_at(call).entry == callee.entry);
            for lane in lanes(part.lanes) {
                self.enter(call, callee, is_recursive, pc, lane)?;
            }
            self.warp.groups.insert(Group { pc: callee.entry, ..part });
        }
        Ok(())
    }

    fn enter(
        &mut self,
        call: &Call,
        callee: &Routine,
        is_recursive: bool,
        pc: Pc,
        lane: usize,
    ) -> Outcome {
        let arguments: Vec<_> = call.arguments.iter().map(|&home| self.fetch(home, lane)).collect();
        let slots = if is_recursive { &callee.slots[..] } else { &[] };
        let saved = slots.iter().map(|&slot| self.warp.registers[slot][lane]).collect();
        let thread = &mut self.warp.threads[lane];
        thread.frames.push(Frame { stack_bytes: thread.stack.len(), saved });
        let (bytes, written) = (callee.frame_bytes as u64, callee.parameter_bytes);
        self.warp.registers[callee.frame][lane] =
            self.grow_stack(pc, lane, FRAME_ALIGN, bytes, written)?;
        for (&home, data) in callee.parameters.iter().zip(arguments) {
            self.deliver(home, lane, data);
        }
        Ok(())
    }

    pub fn return_from_call(&mut self, mut group: Group) {
        let program = &self.kernel.program;
        let (callee, pc) =
            (program.routine_at(group.pc), group.calls.pop().expect("it was called"));
        let Action::Call(call) = &program.ops[pc].action else {
            unreachable!("only calls are pushed")
        };
        for lane in lanes(group.lanes) {
            let results: Vec<_> =
                callee.results.iter().map(|&home| self.fetch(home, lane)).collect();
            let frame = self.warp.threads[lane].frames.pop().expect("each call has a frame");
            self.resize_stack(lane, frame.stack_bytes, 0);
            for (&slot, value) in callee.slots.iter().zip(frame.saved) {
                self.warp.registers[slot][lane] = value;
            }
            for (&home, data) in call.results.iter().zip(results) {
                self.deliver(home, lane, data);
            }
        }
        self.warp.groups.insert(Group { pc: pc + 1, ..group });
    }
}
