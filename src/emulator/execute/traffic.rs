//! What a request asks of memory: sectors, lines of the L1 cache, and banks of shared memory.

use smallvec::SmallVec;

use super::places::Request;
use super::warp::Turn;
use crate::emulator::caches::{SECTORS_IN_LINE, Transfer};
use crate::emulator::profile::{Counter, SPAN_OF_MISS};
use crate::emulator::program::Access;
use crate::emulator::registers::{LANES, Mask, lanes, lanes_where};
use crate::gpu::{SECTOR, Space};

const BANKS: usize = 32;
const WORD: usize = 4;

type Numbers = SmallVec<[u64; LANES]>;

/// In rising order.
#[inline]
fn distinct(numbers: impl Iterator<Item = u64>) -> Numbers {
    let (mut found, mut last, mut is_sorted) = (Numbers::new(), None, true);
    for number in numbers {
        if last != Some(number) {
            is_sorted &= last < Some(number);
            found.push(number);
            last = Some(number);
        }
    }
    if !is_sorted {
        found.sort_unstable();
        found.dedup();
    }
    found
}

/// The most that one bank is asked for. A piece is an aligned run of words, and there are `columns`
/// of them across the banks.
fn depth(pieces: impl Iterator<Item = u64>, columns: usize) -> u32 {
    let mut counts = [0_u8; BANKS];
    for piece in pieces {
        counts[piece as usize & (columns - 1)] += 1;
    }
    counts.into_iter().max().unwrap_or(0).into()
}

/// The wavefronts that some lanes' shared accesses take, and the fewest that their size allows.
/// Wide accesses are served for half or a quarter of the warp at a time, unless all fit into one.
fn wavefronts(request: &Request, active: Mask) -> (u32, u32) {
    let bytes = request.bytes.max(WORD);
    let columns = BANKS * WORD / bytes;
    let piece = |lane: usize| request.places[lane].address >> bytes.trailing_zeros();
    let (mut taken, mut owners) = (0_u32, [0; BANKS]);
    let fits_in_one = lanes(active).all(|lane| {
        let column = piece(lane) as usize & (columns - 1);
        let is_free = taken >> column & 1 == 0;
        taken |= 1 << column;
        std::mem::replace(&mut owners[column], piece(lane)) == piece(lane) || is_free
    });
    if fits_in_one {
        return (1, 1);
    }
    let phases =
        (0..LANES).step_by(columns).map(|first| active & Mask::MAX >> (LANES - columns) << first);
    phases.filter(|&phase| phase != 0).fold((0, 0), |(total, least), phase| {
        (total + depth(distinct(lanes(phase).map(piece)).into_iter(), columns), least + 1)
    })
}

impl Request {
    fn lanes_in(&self, space: Space, access: &Access) -> Mask {
        match access.address.space {
            Space::Generic => lanes_where(self.active, |lane| self.places[lane].space == space),
            own if own == space => self.active,
            _ => 0,
        }
    }

    fn sectors(&self, active: Mask) -> Numbers {
        distinct(lanes(active).map(|lane| self.places[lane].address / SECTOR))
    }
}

impl Turn<'_, '_> {
    pub fn count(&mut self, request: &Request, access: &Access) {
        let [global, shared, local, constant] =
            [Space::Global, Space::Shared, Space::Local, Space::Constant]
                .map(|space| request.lanes_in(space, access));
        if global != 0 {
            let sectors = self.count_lines(request, access, global);
            self.log(&sectors, access, request.is_write);
        }
        let traffic = &mut self.block.tally.traffic[access.tally];
        if shared != 0 {
            let (total, least) = wavefronts(request, shared);
            traffic[Counter::SharedRequests] += 1.0;
            traffic[Counter::SharedWavefronts] += f64::from(total);
            traffic[Counter::BankConflicts] += f64::from(total - least);
        }
        if local != 0 {
            // The stacks of a warp's lanes are interleaved word by word.
            let sector = |lane: usize| {
                (request.places[lane].address / WORD as u64 * LANES as u64 + lane as u64)
                    * WORD as u64
                    / SECTOR
            };
            let (sectors, words) =
                (distinct(lanes(local).map(sector)), request.bytes.div_ceil(WORD));
            let lines = distinct(sectors.iter().map(|sector| sector / SECTORS_IN_LINE));
            traffic[Counter::L1Requests] += 1.0;
            traffic[Counter::L1Wavefronts] += (lines.len() * words) as f64;
            traffic[Counter::LocalSectors] += (sectors.len() * words) as f64;
            if request.is_write {
                traffic[Counter::L2Sectors] += (sectors.len() * words) as f64;
            }
        }
        if constant != 0 {
            // The constant cache serves one address at a time.
            let addresses = distinct(lanes(constant).map(|lane| request.places[lane].address));
            traffic[Counter::L1Requests] += 1.0;
            traffic[Counter::L1Wavefronts] += addresses.len() as f64;
        }
    }

    /// A reduction depends on nothing that it reads, so only its write is logged.
    pub fn count_atomic(&mut self, request: &Request, access: &Access, is_reduction: bool) {
        let [global, shared] =
            [Space::Global, Space::Shared].map(|space| request.lanes_in(space, access));
        if global != 0 {
            let sectors = self.count_lines(request, access, global);
            if !is_reduction {
                self.log(&sectors, access, false);
            }
            self.log(&sectors, access, true);
        }
        if shared != 0 {
            // Lanes with one address take turns.
            let words = lanes(shared).map(|lane| request.places[lane].address / WORD as u64);
            let (total, least) = wavefronts(request, shared);
            let traffic = &mut self.block.tally.traffic[access.tally];
            traffic[Counter::SharedRequests] += 1.0;
            traffic[Counter::SharedWavefronts] += f64::from(total.max(depth(words, BANKS)));
            traffic[Counter::BankConflicts] += f64::from(total - least);
        }
    }

    /// Returns the sectors.
    fn count_lines(&mut self, request: &Request, access: &Access, active: Mask) -> Numbers {
        let sectors = request.sectors(active);
        let lines = sectors.chunk_by(|a, b| a / SECTORS_IN_LINE == b / SECTORS_IN_LINE).count();
        let traffic = &mut self.block.tally.traffic[access.tally];
        traffic[Counter::L1Requests] += 1.0;
        traffic[Counter::L1Wavefronts] += lines as f64;
        traffic[Counter::GlobalSectors] += sectors.len() as f64;
        sectors
    }

    /// Passes on to the L2 cache what L1 does not serve.
    fn log(&mut self, sectors: &[u64], access: &Access, is_write: bool) {
        let (block, tally) = (&mut *self.block, access.tally as u32);
        let before = block.log.len();
        for &sector in sectors {
            if is_write || access.order.skips_l1 || !block.l1.read(sector) {
                let starts_request = block.log.len() == before;
                block.log.push(Transfer { sector, tally, is_write, starts_request });
            }
        }
        let (traffic, passed) = (&mut block.tally.traffic[access.tally], block.log.len() - before);
        traffic[Counter::L2Sectors] += passed as f64;
        if passed > 0 && !is_write {
            traffic[Counter::L2Requests] += 1.0;
            self.warp.span += SPAN_OF_MISS;
        }
    }
}
