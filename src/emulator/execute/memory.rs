//! Moves data: loads, stores, atomics, asynchronous copies and matrices.

use super::Outcome;
use super::places::{Place, Request};
use super::warp::Turn;
use super::watch::Polls;
use crate::emulator::decode::{low_bits, transpose};
use crate::emulator::global::Reduction;
use crate::emulator::program::{Access, AsyncCopy, Atomic, Order, Pc};
use crate::emulator::registers::{LANES, Mask, Slot, first_lane, lanes, lanes_where};
use crate::gpu::Space;

const ROW_BYTES: usize = 16;
const MATRIX_ROWS: usize = 8;

/// A `cp.async` lands only when its thread waits for it, so a missing wait shows.
pub struct PendingCopy {
    pc: Pc,
    to: Place,
    data: [u8; ROW_BYTES],
    bytes: usize,
    group: usize,
}

/// Calls a method with the size and the count of an access's elements as constants, which makes its
/// copies single moves.
macro_rules! with_shape {
    ($turn:ident.$method:ident($access:ident, $request:expr)) => {
        match $access.bytes {
            1 => with_shape!($turn.$method($access, $request), 1),
            2 => with_shape!($turn.$method($access, $request), 2),
            4 => with_shape!($turn.$method($access, $request), 4),
            _ => with_shape!($turn.$method($access, $request), 8),
        }
    };
    ($turn:ident.$method:ident($access:ident, $request:expr), $bytes:literal) => {
        match $access.registers.len() {
            1 => $turn.$method::<$bytes, 1>($access, $request),
            2 => $turn.$method::<$bytes, 2>($access, $request),
            4 => $turn.$method::<$bytes, 4>($access, $request),
            _ => $turn.$method::<$bytes, 8>($access, $request),
        }
    };
}

#[inline(always)]
fn word<const BYTES: usize>(bytes: [u8; BYTES]) -> u64 {
    let mut word = [0; 8];
    word[..BYTES].copy_from_slice(&bytes);
    u64::from_le_bytes(word)
}

impl Turn<'_, '_> {
    /// Finds and counts the places of an access.
    #[inline]
    fn prepare(&mut self, request: &mut Request, access: &Access) -> Outcome {
        self.locate(request, &access.address)?;
        self.count(request, access);
        Ok(())
    }

    pub fn load(&mut self, access: &Access, pc: Pc, active: Mask, polls: &mut Polls) -> Outcome {
        // All lanes read a kernel's parameter at one place.
        let is_uniform = access.address.space == Space::Param && access.address.base == Slot::ZERO;
        let (first, readers) =
            (first_lane(active), if is_uniform { active & active.wrapping_neg() } else { active });
        let mut request = Request::new(pc, readers, access.total_bytes(), false);
        self.prepare(&mut request, access)?;
        self.check_read(&request, access)?;
        with_shape!(self.gather(access, &request));
        for &slot in access.registers.iter().filter(|_| is_uniform) {
            let value = self.warp.registers[slot][first];
            self.warp.registers.map(active, slot, [], |[]| value);
        }
        if access.order.is_strong {
            self.poll(access, &request, polls);
        }
        Ok(())
    }

    fn poll(&self, access: &Access, request: &Request, polls: &mut Polls) {
        for lane in lanes(request.active) {
            let Place { space, address } = request.places[lane];
            for &slot in &access.registers {
                polls.record(address, self.warp.registers[slot][lane], space == Space::Global);
            }
        }
    }

    fn gather<const BYTES: usize, const COUNT: usize>(
        &mut self,
        access: &Access,
        request: &Request,
    ) {
        let sign = u64::from(access.is_signed) << (8 * BYTES - 1);
        let slots: [Slot; COUNT] = std::array::from_fn(|index| access.registers[index]);
        for lane in lanes(request.active) {
            let mut elements = [[0; BYTES]; COUNT];
            self.read(request.places[lane], lane, elements.as_flattened_mut());
            for (slot, element) in slots.into_iter().zip(elements) {
                self.warp.registers[slot][lane] = (word(element) ^ sign).wrapping_sub(sign);
            }
        }
    }

    pub fn store(&mut self, access: &Access, pc: Pc, active: Mask) -> Outcome {
        let mut request = Request::new(pc, active, access.total_bytes(), true);
        self.prepare(&mut request, access)?;
        with_shape!(self.scatter(access, &request))
    }

    fn scatter<const BYTES: usize, const COUNT: usize>(
        &mut self,
        access: &Access,
        request: &Request,
    ) -> Outcome {
        let slots: [Slot; COUNT] = std::array::from_fn(|index| access.registers[index]);
        for lane in lanes(request.active) {
            let mut elements = [[0; BYTES]; COUNT];
            for (element, slot) in elements.iter_mut().zip(slots) {
                element.copy_from_slice(&self.warp.registers[slot][lane].to_le_bytes()[..BYTES]);
            }
            self.put(
                request.pc,
                request.places[lane],
                lane,
                elements.as_flattened(),
                access.order,
            )?;
        }
        Ok(())
    }

    #[inline(always)]
    fn put(&mut self, pc: Pc, place: Place, lane: usize, data: &[u8], order: Order) -> Outcome {
        if self.checker.is_some() {
            self.check_write(pc, place, lane, data, order)?;
        }
        self.write(place, lane, data);
        Ok(())
    }

    /// The lanes go in rising order.
    pub fn atomic(&mut self, atomic: &Atomic, pc: Pc, active: Mask, polls: &mut Polls) -> Outcome {
        let access = &atomic.access;
        let mut request = Request::new(pc, active, access.total_bytes(), true);
        self.locate(&mut request, &access.address)?;
        let is_reduction = access.registers.iter().all(|&slot| slot == Slot::SINK);
        self.count_atomic(&request, access, is_reduction);
        for lane in lanes(active) {
            if self.checker.is_some() {
                self.check_atomic(pc, request.places[lane], lane, atomic)?;
            }
            for (index, (&result, operands)) in
                access.registers.iter().zip(&atomic.operands).enumerate()
            {
                let Place { space, address } = request.places[lane];
                let place = Place { space, address: address + (index * access.bytes) as u64 };
                let operands = operands.map(|slot| self.warp.registers[slot][lane]);
                if is_reduction && space == Space::Global {
                    self.block.watch.writes += 1;
                    let reduction = Reduction { address: place.address, pc, operands };
                    self.global.reduce(reduction, &self.kernel.program);
                    continue;
                }
                let mut old = [0; 8];
                self.read(place, lane, &mut old[..access.bytes]);
                let new =
                    (atomic.update)(word(old), operands, space == Space::Global).to_le_bytes();
                if new[..access.bytes] != old[..access.bytes] {
                    self.write(place, lane, &new[..access.bytes]);
                }
                self.warp.registers[result][lane] = word(old);
            }
        }
        if !is_reduction {
            self.poll(access, &request, polls);
        }
        Ok(())
    }

    pub fn start_copy(&mut self, copy: &AsyncCopy, pc: Pc, active: Mask) -> Outcome {
        let registers = &self.warp.registers;
        let ignoring = copy.ignores_source.map_or(0, |predicate| registers.truth(predicate));
        let sizes: [usize; LANES] = std::array::from_fn(|lane| match copy.read_bytes {
            _ if ignoring >> lane & 1 == 1 => 0,
            Some(slot) => (registers[slot][lane] as u32 as usize).min(copy.bytes),
            None => copy.bytes,
        });
        let mut from = Request::new(
            pc,
            lanes_where(active, |lane| sizes[lane] == copy.bytes),
            copy.bytes,
            false,
        );
        self.locate(&mut from, &copy.from.address)?;
        self.check_read(&from, &copy.from)?;
        // Only the bytes that are read must exist.
        for lane in lanes(active & !from.active).filter(|&lane| sizes[lane] > 0) {
            let mut address = copy.from.address;
            let mut last = Request::new(pc, 1 << lane, 1, false);
            for extra in [0, sizes[lane] - 1] {
                address.offset = copy.from.address.offset.wrapping_add(extra as u64);
                self.locate(&mut last, &address)?;
            }
            let start = last.places[lane].address + 1 - sizes[lane] as u64;
            if !start.is_multiple_of(copy.bytes as u64) {
                return Err(self.fault(
                    pc,
                    lane,
                    format!("misaligned access: it copies from {start:#x}"),
                ));
            }
            from.places[lane] = Place { address: start, ..last.places[lane] };
            from.active |= 1 << lane;
        }
        self.count(&from, &copy.from);

        let mut to = Request::new(pc, active, copy.bytes, true);
        self.prepare(&mut to, &copy.to)?;
        for lane in lanes(active) {
            let mut data = [0; ROW_BYTES];
            if sizes[lane] > 0 {
                self.read(from.places[lane], lane, &mut data[..sizes[lane]]);
            }
            // On a GPU it may land at any time, so the old contents are gone.
            self.check_race(pc, to.places[lane], lane, &data[..copy.bytes], Order::default())?;
            if let Some(checker) = &mut self.block.checker {
                checker.shared_written[to.places[lane].address as usize..][..copy.bytes]
                    .fill(false);
            }
            let thread = &mut self.warp.threads[lane];
            let (to, bytes, group) = (to.places[lane], copy.bytes, thread.commits);
            thread.copies.push(PendingCopy { pc, to, data, bytes, group });
        }
        Ok(())
    }

    pub fn await_copies(&mut self, active: Mask, commits: bool, pending: Option<usize>) -> Outcome {
        for lane in lanes(active) {
            let thread = &mut self.warp.threads[lane];
            thread.commits += usize::from(commits);
            let Some(pending) = pending.filter(|_| !thread.copies.is_empty()) else { continue };
            let due = thread.copies.partition_point(|copy| copy.group + pending < thread.commits);
            let mut copies = std::mem::take(&mut thread.copies);
            for copy in copies.drain(..due) {
                self.put(copy.pc, copy.to, lane, &copy.data[..copy.bytes], Order::default())?;
            }
            self.warp.threads[lane].copies = copies;
        }
        Ok(())
    }

    fn matrix_rows(&mut self, access: &Access, pc: Pc, is_write: bool) -> Outcome<Request> {
        let active = low_bits((MATRIX_ROWS * access.registers.len()) as u32) as Mask;
        let mut request = Request::new(pc, active, ROW_BYTES, is_write);
        self.prepare(&mut request, access).map(|()| request)
    }

    pub fn load_matrices(&mut self, access: &Access, is_transposed: bool, pc: Pc) -> Outcome {
        let request = self.matrix_rows(access, pc, false)?;
        self.check_read(&request, access)?;
        for (index, &slot) in access.registers.iter().enumerate() {
            let mut bytes = [0; 4 * LANES];
            for (row, lane) in bytes.chunks_exact_mut(ROW_BYTES).zip(MATRIX_ROWS * index..) {
                self.read(request.places[lane], lane, row);
            }
            let (words, _) = bytes.as_chunks();
            let matrix = std::array::from_fn(|lane| u32::from_le_bytes(words[lane]).into());
            self.warp.registers[slot] = if is_transposed { transpose(&matrix) } else { matrix };
        }
        Ok(())
    }

    pub fn store_matrices(&mut self, access: &Access, is_transposed: bool, pc: Pc) -> Outcome {
        let request = self.matrix_rows(access, pc, true)?;
        for (index, &slot) in access.registers.iter().enumerate() {
            let matrix = &self.warp.registers[slot];
            let matrix = if is_transposed { transpose(matrix) } else { *matrix };
            let words = matrix.map(|word| (word as u32).to_le_bytes());
            for (row, lane) in
                words.as_flattened().chunks_exact(ROW_BYTES).zip(MATRIX_ROWS * index..)
            {
                self.put(pc, request.places[lane], lane, row, access.order)?;
            }
        }
        Ok(())
    }
}
