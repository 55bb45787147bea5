//! Shows each access to the checkers of `--check`, and words what they find.

use super::Outcome;
use super::places::{Place, Request};
use super::warp::Turn;
use crate::emulator::address::GLOBAL;
use crate::emulator::check::Touch;
use crate::emulator::program::{Access, Atomic, Order, Pc};
use crate::emulator::registers::{Slot, lanes};
use crate::gpu::Space;

impl Turn<'_, '_> {
    fn describe(&self, place: Place) -> String {
        let address = place.address;
        match place.space {
            Space::Shared => {
                let mut variables = self.kernel.program.shared.iter();
                let holder = variables
                    .find(|found| (found.start..found.start + found.bytes).contains(&address));
                holder.map_or_else(String::new, |found| {
                    format!("offset {} of {}", address - found.start, found.description())
                })
            }
            Space::Local => format!("offset {address} of the thread's local memory"),
            _ => {
                let (array, offset) = GLOBAL.find(address);
                format!("offset {offset} of the array {}", self.global.arrays()[array].name)
            }
        }
    }

    /// Lets a lock or a flag order what lies around it.
    fn acquire(&mut self, request: &Request, access: &Access) {
        if let Some(checker) = &mut self.block.checker
            && access.order.is_strong
        {
            for lane in lanes(request.active) {
                checker.races.acquire(self.warp.thread(lane), request.places[lane].address);
            }
        }
    }

    #[inline]
    pub fn check_read(&mut self, request: &Request, access: &Access) -> Outcome {
        if self.checker.is_none() {
            return Ok(());
        }
        self.acquire(request, access);
        for lane in lanes(request.active) {
            for (index, start) in (0..request.bytes).step_by(access.bytes).enumerate() {
                // A vector may take in padding, which its thread never looks at.
                if access.registers.get(index) != Some(&Slot::SINK) {
                    let Place { space, address } = request.places[lane];
                    self.check_element(
                        request.pc,
                        Place { space, address: address + start as u64 },
                        lane,
                        access,
                    )?;
                }
            }
        }
        Ok(())
    }

    /// Structures are copied through shared and local memory in words, with their padding. So there
    /// it is enough that some byte was written.
    fn check_element(&mut self, pc: Pc, place: Place, lane: usize, access: &Access) -> Outcome {
        let mut unwritten = 0;
        for address in place.address..place.address + access.bytes as u64 {
            unwritten += usize::from(!self.check_byte(
                pc,
                Place { address, ..place },
                lane,
                access.order,
            )?);
        }
        if unwritten == access.bytes || unwritten > 0 && place.space == Space::Global {
            return Err(self.fault(
                pc,
                lane,
                format!("uninitialised read: nothing wrote {}", self.describe(place)),
            ));
        }
        Ok(())
    }

    /// Whether it has been written.
    fn check_byte(&mut self, pc: Pc, place: Place, lane: usize, order: Order) -> Outcome<bool> {
        let (Some(block), Some(global)) = (&mut self.block.checker, &mut self.checker) else {
            return Ok(true);
        };
        let (thread, address) = (self.warp.thread(lane), place.address);
        Ok(match place.space {
            Space::Shared => {
                if let Some(other) = block.races.read(address as usize, thread, pc, order.is_strong)
                {
                    return Err(self.race(pc, place, lane, "reads", other));
                }
                block.shared_written[address as usize]
            }
            Space::Local => block.stacks_written[thread as usize][address as usize],
            Space::Global => {
                if let Some(writer) =
                    order.is_read_only.then(|| global.read_as_constant(address, pc)).flatten()
                {
                    let problem = format!(
                        "it reads {} as read-only, but the launch writes it",
                        self.describe(place)
                    );
                    let mut fault = self.fault(pc, lane, problem);
                    fault.other = Some(("writes it", writer, None));
                    return Err(fault);
                }
                global.is_written(address)
            }
            _ => true,
        })
    }

    fn race(
        &self,
        pc: Pc,
        place: Place,
        lane: usize,
        verb: &str,
        other: Touch,
    ) -> Box<super::Fault> {
        let problem = format!(
            "race: it {verb} {}, with no barrier since another thread's access",
            self.describe(place)
        );
        let mut fault = self.fault(pc, lane, problem);
        fault.other = Some((
            if other.is_write { "writes it" } else { "reads it" },
            other.pc,
            Some(other.thread.into()),
        ));
        fault
    }

    /// Of a write that is about to happen.
    pub fn check_race(
        &mut self,
        pc: Pc,
        place: Place,
        lane: usize,
        data: &[u8],
        order: Order,
    ) -> Outcome {
        let Some(checker) = self.block.checker.as_mut().filter(|_| place.space == Space::Shared)
        else {
            return Ok(());
        };
        let (start, thread) = (place.address as usize, self.warp.thread(lane));
        let is_same = self.block.shared[start..].starts_with(data);
        let mut bytes = start..start + data.len();
        match bytes.find_map(|byte| checker.races.write(byte, thread, pc, order.is_strong, is_same))
        {
            Some(other) => Err(self.race(pc, place, lane, "writes", other)),
            None => Ok(()),
        }
    }

    pub fn check_write(
        &mut self,
        pc: Pc,
        place: Place,
        lane: usize,
        data: &[u8],
        order: Order,
    ) -> Outcome {
        self.check_race(pc, place, lane, data, order)?;
        let (Some(block), Some(global)) = (&mut self.block.checker, &mut self.checker) else {
            return Ok(());
        };
        let (thread, start) = (self.warp.thread(lane), place.address);
        if order.is_strong {
            block.races.release(thread, start, order.synchronises);
        }
        let written = match place.space {
            Space::Shared => &mut block.shared_written,
            Space::Local => &mut block.stacks_written[thread as usize],
            _ => {
                let Some(reader) =
                    (start..start + data.len() as u64).find_map(|byte| global.write(byte, pc))
                else {
                    return Ok(());
                };
                let problem = format!(
                    "it writes {}, which the launch reads as read-only",
                    self.describe(place)
                );
                let mut fault = self.fault(pc, lane, problem);
                fault.other = Some(("reads it", reader, None));
                return Err(fault);
            }
        };
        written[start as usize..][..data.len()].fill(true);
        Ok(())
    }

    /// Of one lane.
    pub fn check_atomic(&mut self, pc: Pc, place: Place, lane: usize, atomic: &Atomic) -> Outcome {
        let (access, bytes) = (&atomic.access, atomic.access.total_bytes());
        if let Some(checker) = &mut self.block.checker {
            checker.races.acquire(self.warp.thread(lane), place.address);
        }
        if !(atomic.overwrites && access.registers[0] == Slot::SINK) {
            for address in (place.address..place.address + bytes as u64).step_by(access.bytes) {
                self.check_element(pc, Place { address, ..place }, lane, access)?;
            }
        }
        // What it writes is not known yet, so it is taken to differ from what is there.
        let mut other = [0; 32];
        if place.space == Space::Shared {
            other[0] = !self.block.shared[place.address as usize];
        }
        self.check_write(pc, place, lane, &other[..bytes], access.order)
    }
}
