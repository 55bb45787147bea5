//! What `--check` remembers: which bytes were written, which were read as read-only, and by whom.

mod races;

pub use races::{Clock, Touch};

use fixedbitset::FixedBitSet;

use super::address::GLOBAL;
use super::arrays::Array;
use super::program::{Pc, Routine};
use races::Races;

pub struct BlockChecker {
    pub races: Races,
    pub shared_written: Vec<bool>,
    /// By thread.
    pub stacks_written: Vec<Vec<bool>>,
}

impl BlockChecker {
    pub fn new(threads: u32, shared_bytes: usize, kernel: &Routine) -> BlockChecker {
        let stack = (0..kernel.frame_bytes).map(|byte| byte < kernel.parameter_bytes).collect();
        BlockChecker {
            races: Races::new(threads as usize, shared_bytes),
            shared_written: vec![false; shared_bytes],
            stacks_written: vec![stack; threads as usize],
        }
    }

    /// The first `written` of any new bytes count as written.
    pub fn resize_stack(&mut self, thread: u32, bytes: usize, written: usize) {
        let stack = &mut self.stacks_written[thread as usize];
        stack.resize(stack.len() + written, true);
        stack.resize(bytes, false);
    }
}

/// For each word of an array, a bit for each of its bytes that was touched, under the last
/// instruction that did so.
struct Marks(Vec<u32>);

impl Marks {
    fn set(&mut self, offset: usize, pc: Pc) {
        let word = &mut self.0[offset / 4];
        *word = pc.raw() << 4 | *word & 0xf | 1 << (offset % 4);
    }

    fn get(&self, offset: usize) -> Option<Pc> {
        let word = self.0[offset / 4];
        (word >> (offset % 4) & 1 == 1).then(|| Pc::from_raw(word >> 4))
    }
}

struct Shadow {
    /// By any launch. None if the array came with contents.
    written: Option<FixedBitSet>,
    /// Of the present launch.
    writes: Marks,
    constant_reads: Marks,
}

pub struct GlobalChecker(Vec<Shadow>);

impl GlobalChecker {
    pub fn new(arrays: &[Array]) -> GlobalChecker {
        let shadow = |array: &Array| Shadow {
            written: array.is_unwritten.then(|| FixedBitSet::with_capacity(array.bytes.len())),
            writes: Marks(vec![]),
            constant_reads: Marks(vec![]),
        };
        GlobalChecker(arrays.iter().map(shadow).collect())
    }

    pub fn start_launch(&mut self, arrays: &[Array]) {
        for (shadow, array) in self.0.iter_mut().zip(arrays) {
            let marks = || Marks(vec![0; array.bytes.len().div_ceil(4)]);
            (shadow.writes, shadow.constant_reads) = (marks(), marks());
        }
    }

    fn find(&mut self, address: u64) -> (&mut Shadow, usize) {
        let (array, offset) = GLOBAL.find(address);
        (&mut self.0[array], offset as usize)
    }

    pub fn is_written(&mut self, address: u64) -> bool {
        let (shadow, offset) = self.find(address);
        shadow.written.as_ref().is_none_or(|written| written[offset])
    }

    /// Returns an instruction that has written the byte in this launch.
    pub fn read_as_constant(&mut self, address: u64, pc: Pc) -> Option<Pc> {
        let (shadow, offset) = self.find(address);
        shadow.constant_reads.set(offset, pc);
        shadow.writes.get(offset)
    }

    /// Returns an instruction that has read the byte as read-only in this launch.
    pub fn write(&mut self, address: u64, pc: Pc) -> Option<Pc> {
        let (shadow, offset) = self.find(address);
        if let Some(written) = &mut shadow.written {
            written.insert(offset);
        }
        shadow.writes.set(offset, pc);
        shadow.constant_reads.get(offset)
    }
}
