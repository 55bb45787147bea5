//! Calls and stacks, and the two functions that the driver provides: `vprintf` and `__assertfail`.

use sprintf::parser::{FormatElement, parse_format_string};
use sprintf::{ConversionType, NumericParam, Printf};

use super::Outcome;
use super::groups::Group;
use super::places::Request;
use super::warp::Turn;
use crate::emulator::address::STACK;
use crate::emulator::decode::{STACK_BYTES, low_bits};
use crate::emulator::program::{Action, Address, Call, Callee, Home, Pc, Routine, StackChange};
use crate::emulator::registers::{Mask, Slot, first_lane, lanes, lanes_where};
use crate::gpu::Space;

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

    fn fetch_word(&self, home: Home, lane: usize) -> u64 {
        self.fetch(home, lane).iter().take(8).rfold(0, |word, &byte| word << 8 | u64::from(byte))
    }

    fn deliver(&mut self, home: Home, lane: usize, mut data: Vec<u8>) {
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

    /// Reads a number at a generic address.
    fn peek(&mut self, address: u64, bytes: usize, pc: Pc, lane: usize) -> Outcome<u64> {
        // Such reads are not logged.
        self.global.spoil();
        let mut request = Request::new(pc, 1 << lane, bytes, false);
        let from =
            Address { space: Space::Generic, base: Slot::ZERO, mask: u64::MAX, offset: address };
        self.locate(&mut request, &from)?;
        let mut word = [0; 8];
        self.read(request.places[lane], lane, &mut word[..bytes]);
        Ok(u64::from_le_bytes(word))
    }

    fn string(&mut self, address: u64, pc: Pc, lane: usize) -> Outcome<String> {
        let mut bytes = vec![];
        while let byte @ 1.. = self.peek(address.wrapping_add(bytes.len() as u64), 1, pc, lane)? {
            bytes.push(byte as u8);
        }
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    fn failed_assertion(&mut self, call: &Call, pc: Pc, lane: usize) -> Outcome<Box<super::Fault>> {
        let [condition, file, line] =
            [0, 1, 2].map(|index| self.fetch_word(call.arguments[index], lane));
        let (condition, file) = (self.string(condition, pc, lane)?, self.string(file, pc, lane)?);
        Ok(self.fault(pc, lane, format!("assertion failed at {file}:{}: {condition}", line as u32)))
    }

    fn printf(&mut self, call: &Call, pc: Pc, lane: usize) -> Outcome {
        let [format, mut next] = [0, 1].map(|index| self.fetch_word(call.arguments[index], lane));
        let format = self.string(format, pc, lane)?;
        let mut take = |turn: &mut Self, bytes: u64| {
            next = next.wrapping_add(next.wrapping_neg() % bytes).wrapping_add(bytes);
            turn.peek(next.wrapping_sub(bytes), bytes as usize, pc, lane)
        };
        let (mut rest, mut count) = (format.as_str(), 0_u32);
        while let Some((text, after)) = rest.split_once('%') {
            self.block.output += text;
            let length =
                after.find(|c: char| !"0123456789+-#.* hlzjt".contains(c)).map_or(0, |at| at + 1);
            let Some(directive) = rest.get(text.len()..text.len() + 1 + length) else { break };
            rest = &after[length..];
            if directive == "%%" {
                self.block.output.push('%');
                continue;
            }
            let elements = parse_format_string(directive).unwrap_or_default();
            let &[FormatElement::Format(mut conversion)] = &elements[..] else {
                self.block.output += directive;
                continue;
            };
            for number in [&mut conversion.width, &mut conversion.precision] {
                if *number == NumericParam::FromArgument {
                    *number = NumericParam::Literal((take(self, 4)? as i32).clamp(0, 4096));
                }
            }
            let is_long = directive.contains(['l', 'z', 'j', 't', 'p']);
            let value: Box<dyn Printf> = match conversion.conversion_type {
                ConversionType::String => {
                    let address = take(self, 8)?;
                    Box::new(self.string(address, pc, lane)?)
                }
                ConversionType::Char => Box::new(char::from(take(self, 4)? as u8)),
                _ if directive.ends_with(['d', 'i']) && is_long => Box::new(take(self, 8)? as i64),
                _ if directive.ends_with(['d', 'i']) => Box::new(take(self, 4)? as i32),
                _ if directive.ends_with(['u', 'o', 'x', 'X', 'p']) => {
                    Box::new(take(self, if is_long { 8 } else { 4 })?)
                }
                _ => Box::new(f64::from_bits(take(self, 8)?)),
            };
            self.block.output += value.format(&conversion).as_deref().unwrap_or(directive);
            count += 1;
        }
        self.block.output += rest;
        for &home in &call.results {
            self.deliver(home, lane, count.to_le_bytes().into());
        }
        Ok(())
    }
}
