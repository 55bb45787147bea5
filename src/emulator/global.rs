//! Global memory as one block sees it: the arrays themselves, or the arrays under a buffer of its writes.

use rustc_hash::FxHashMap;

use super::address::GLOBAL;
use super::arrays::Array;
use super::program::{Action, Pc, Program};
use crate::gpu::SECTOR;

/// Addresses have been checked, and no access crosses a sector.
pub enum Global<'a> {
    Direct(&'a mut [Array]),
    Buffered(&'a [Array], &'a mut Buffer),
}

/// What a block has done to global memory while it ran ahead of its turn.
#[derive(Default)]
pub struct Buffer {
    index: FxHashMap<u64, u32>,
    sectors: Vec<Sector>,
    /// A bit for each array that has a sector here, shared among those that are equal modulo 64.
    arrays: u64,
    reductions: Vec<Reduction>,
    /// The block did something that only works in its turn.
    pub is_spoiled: bool,
}

struct Sector {
    number: u64,
    /// A bit for each byte. None is set in a sector that reductions are waiting for.
    written: u32,
    bytes: [u8; SECTOR as usize],
}

/// An atomic whose result nobody reads, and which can therefore wait.
pub struct Reduction {
    pub address: u64,
    pub pc: Pc,
    pub operands: [u64; 2],
}

#[inline]
fn place(address: u64) -> (usize, usize) {
    let (array, offset) = GLOBAL.find(address);
    (array, offset as usize)
}

pub fn array_bit(array: usize) -> u64 {
    1 << (array % 64)
}

impl Global<'_> {
    #[inline]
    pub fn arrays(&self) -> &[Array] {
        match self {
            Global::Direct(arrays) => arrays,
            Global::Buffered(arrays, _) => arrays,
        }
    }

    #[inline(always)]
    pub fn read(&mut self, address: u64, bytes: &mut [u8]) {
        let (array, offset) = place(address);
        bytes.copy_from_slice(&self.arrays()[array].bytes[offset..][..bytes.len()]);
        if let Global::Buffered(_, buffer) = self
            && buffer.arrays & array_bit(array) != 0
        {
            buffer.overlay(address, bytes);
        }
    }

    #[inline(always)]
    pub fn write(&mut self, address: u64, bytes: &[u8]) {
        match self {
            Global::Direct(arrays) => {
                let (array, offset) = place(address);
                arrays[array].bytes[offset..][..bytes.len()].copy_from_slice(bytes);
            }
            Global::Buffered(_, buffer) => {
                let (sector, start) = (buffer.sector(address, false), (address % SECTOR) as usize);
                sector.bytes[start..][..bytes.len()].copy_from_slice(bytes);
                sector.written |= u32::MAX >> (SECTOR as usize - bytes.len()) << start;
            }
        }
    }

    pub fn spoil(&mut self) {
        if let Global::Buffered(_, buffer) = self {
            buffer.is_spoiled = true;
        }
    }

    pub fn reduce(&mut self, reduction: Reduction, program: &Program) {
        if let Global::Buffered(_, buffer) = self {
            buffer.sector(reduction.address, true);
            buffer.reductions.push(reduction);
        } else if let Action::Atomic(atomic) = &program.ops[reduction.pc].action {
            let mut old = [0; 8];
            self.read(reduction.address, &mut old[..atomic.access.bytes]);
            let new = (atomic.update)(u64::from_le_bytes(old), reduction.operands, true);
            self.write(reduction.address, &new.to_le_bytes()[..atomic.access.bytes]);
        }
    }
}

impl Buffer {
    fn overlay(&mut self, address: u64, bytes: &mut [u8]) {
        let Some(&index) = self.index.get(&(address / SECTOR)) else { return };
        let sector = &self.sectors[index as usize];
        self.is_spoiled |= sector.written == 0;
        for (byte, at) in bytes.iter_mut().zip((address % SECTOR) as usize..) {
            if sector.written >> at & 1 == 1 {
                *byte = sector.bytes[at];
            }
        }
    }

    /// A sector takes writes or reductions, since the order between the two is not kept.
    #[inline]
    fn sector(&mut self, address: u64, is_reduced: bool) -> &mut Sector {
        let (number, count) = (address / SECTOR, self.sectors.len());
        let index = match self.sectors.last() {
            Some(last) if last.number == number => count - 1,
            _ => *self.index.entry(number).or_insert(count as u32) as usize,
        };
        if index == count {
            self.arrays |= array_bit(place(address).0);
            self.sectors.push(Sector { number, written: 0, bytes: [0; SECTOR as usize] });
        } else {
            self.is_spoiled |= is_reduced != (self.sectors[index].written == 0);
        }
        &mut self.sectors[index]
    }

    /// About the memory that it takes.
    pub fn bytes(&self) -> usize {
        2 * size_of_val(&self.sectors[..]) + size_of_val(&self.reductions[..])
    }

    pub fn commit(self, arrays: &mut [Array], program: &Program) {
        for sector in &self.sectors {
            let (array, offset) = place(sector.number * SECTOR);
            let bytes = &mut arrays[array].bytes[offset..];
            if sector.written == u32::MAX {
                bytes[..sector.bytes.len()].copy_from_slice(&sector.bytes);
            } else {
                for at in super::registers::lanes(sector.written) {
                    bytes[at] = sector.bytes[at];
                }
            }
        }
        let mut global = Global::Direct(arrays);
        for reduction in self.reductions {
            global.reduce(reduction, program);
        }
    }
}
