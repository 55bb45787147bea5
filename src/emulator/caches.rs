//! Which level of memory would have served each access. No result depends on this.
//!
//! Each block starts with its share of an empty L1 cache, and logs what passes it. The logs then go through one L2
//! cache in the order of the blocks.

use super::address::GLOBAL;
use super::arrays::Array;
use super::profile::{Counter, Traffic};
use crate::gpu::SECTOR;

pub const SECTORS_IN_LINE: u64 = 4;
const WAYS: usize = 4;

/// A sector on its way between a multiprocessor and the L2 cache.
#[derive(Clone, Copy)]
pub struct Transfer {
    /// Its address over [`SECTOR`].
    pub sector: u64,
    pub tally: u32,
    pub is_write: bool,
    pub starts_request: bool,
}

impl Transfer {
    /// Its array, and its number there.
    pub fn place(&self) -> (usize, usize) {
        let (array, offset) = GLOBAL.find(self.sector * SECTOR);
        (array, offset as usize / SECTOR as usize)
    }
}

/// Set-associative, and filled only by reads. An entry is a line's number over a bit for each sector.
pub struct L1(Vec<[u64; WAYS]>);

impl L1 {
    pub fn new(bytes: u64) -> L1 {
        // An odd count spreads strides that are powers of two.
        let sets = (bytes / (SECTORS_IN_LINE * SECTOR)) as usize / WAYS;
        L1(vec![[0; WAYS]; sets | 1])
    }

    /// Whether it was there already.
    #[inline]
    pub fn read(&mut self, sector: u64) -> bool {
        let (line, bit) = (sector / SECTORS_IN_LINE, 1 << (sector % SECTORS_IN_LINE));
        let index = line % self.0.len() as u64;
        let set = &mut self.0[index as usize];
        let way = set.iter().position(|entry| entry >> SECTORS_IN_LINE == line);
        let entry = way.map_or(line << SECTORS_IN_LINE, |way| set[way]);
        for older in (0..way.unwrap_or(WAYS - 1)).rev() {
            set[older + 1] = set[older];
        }
        set[0] = entry | bit;
        entry & bit != 0
    }
}

/// How one array was used.
#[derive(Clone, Default)]
struct Usage {
    /// For each sector, the fill that brought it in, over a bit that says that it is dirty.
    stamps: Vec<u32>,
    is_read: bool,
    is_written: bool,
    /// The sectors from the first to the last that a block touched, summed over such blocks.
    spans: f64,
    blocks: f64,
    /// Of the present block.
    extent: Option<(usize, usize)>,
}

/// First in, first out, and empty when a launch starts.
pub struct L2 {
    sectors: u32,
    fills: u32,
    /// The fills when the present block began, and how many blocks would run beside each other.
    block_start: u32,
    wave: u32,
    arrays: Vec<Usage>,
    /// The array that each access last touched.
    array_of: Vec<usize>,
    /// Those that the present block has touched.
    touched: Vec<usize>,
}

impl L2 {
    pub fn new(bytes: u64, wave: u64, arrays: usize, tallies: usize) -> L2 {
        L2 {
            sectors: (bytes / SECTOR) as u32,
            fills: 0,
            block_start: 0,
            wave: wave as u32,
            arrays: vec![Usage::default(); arrays],
            array_of: vec![0; tallies],
            touched: vec![],
        }
    }

    pub fn serve(&mut self, log: &[Transfer], arrays: &[Array], traffic: &mut [Traffic]) {
        let mut waits_for_dram = false;
        for transfer in log {
            let ((array, sector), traffic) =
                (transfer.place(), &mut traffic[transfer.tally as usize]);
            let usage = &mut self.arrays[array];
            if usage.stamps.is_empty() {
                usage.stamps = vec![0; arrays[array].bytes.len().div_ceil(SECTOR as usize)];
            }
            self.touched.extend(usage.extent.is_none().then_some(array));
            let (low, high) = usage.extent.unwrap_or((sector, sector));
            usage.extent = Some((low.min(sector), high.max(sector)));
            self.array_of[transfer.tally as usize] = array;

            let stamp = &mut usage.stamps[sector];
            let (is_new, was_dirty) = (*stamp == 0, *stamp & 1 == 1);
            let age = self.fills.wrapping_sub(*stamp & !1) / 2;
            // While a block comes back to its own data, a whole wave has filled the cache.
            let is_own = age < self.fills.wrapping_sub(self.block_start) / 2;
            let is_resident =
                !is_new && age.saturating_mul(if is_own { self.wave } else { 1 }) < self.sectors;
            if !is_resident {
                self.fills = self.fills.wrapping_add(2);
                *stamp = self.fills;
            }
            *stamp |= u32::from(transfer.is_write);
            usage.is_written |= transfer.is_write;
            usage.is_read |= !transfer.is_write;

            waits_for_dram &= !transfer.starts_request;
            // A dirty sector is counted when it becomes so, since it must go back some time.
            if !is_resident || transfer.is_write && !was_dirty {
                traffic[Counter::DramSectors] += 1.0;
                traffic[Counter::FirstSectors] += f64::from(is_new || is_resident);
                traffic[Counter::DramRequests] += f64::from(!transfer.is_write && !waits_for_dram);
                waits_for_dram |= !transfer.is_write;
            }
        }
    }

    pub fn finish_block(&mut self) {
        self.block_start = self.fills;
        for array in self.touched.drain(..) {
            let usage = &mut self.arrays[array];
            if let Some((low, high)) = usage.extent.take() {
                usage.spans += (high - low + 1) as f64;
                usage.blocks += 1.0;
            }
        }
    }

    /// Mends traffic that was scaled up from a sample of blocks. Where first touches now exceed an
    /// array's size, blocks share data. They find it in the cache, if what one block spans fits there.
    pub fn credit_sharing(&self, traffic: &mut [Traffic]) {
        let mut firsts = vec![0.0; self.arrays.len()];
        for (traffic, &array) in traffic.iter().zip(&self.array_of) {
            if traffic[Counter::FirstSectors] > 0.0 {
                firsts[array] += traffic[Counter::FirstSectors];
            }
        }
        for (traffic, &array) in traffic.iter_mut().zip(&self.array_of) {
            if traffic[Counter::FirstSectors] == 0.0 {
                continue;
            }
            let usage = &self.arrays[array];
            let most = usage.stamps.len() as f64
                * (f64::from(usage.is_read) + f64::from(usage.is_written));
            let hit_rate = (f64::from(self.sectors) * usage.blocks / usage.spans).min(1.0);
            let saved =
                traffic[Counter::FirstSectors] * (1.0 - most / firsts[array]).max(0.0) * hit_rate;
            let kept = 1.0 - saved / traffic[Counter::DramSectors];
            traffic[Counter::DramSectors] *= kept;
            traffic[Counter::DramRequests] *= kept;
        }
    }
}
