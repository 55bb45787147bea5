//! What Heddle knows about each GPU: its resources, latencies and issue rates.

use super::{Class, Space};

/// Cycles from an instruction's issue until its result can be used.
#[derive(Clone, Copy, Debug)]
struct Latencies {
    arithmetic: u32,
    double: u32,
    special_function: u32,
    divide: u32,
    shared_load: u32,
    l1_hit: u32,
    l2_hit: u32,
    dram: u32,
    mma: u32,
}

/// Every figure is an estimate.
const VOLTA: Latencies = Latencies {
    arithmetic: 4,
    double: 8,
    special_function: 18,
    divide: 60,
    shared_load: 20,
    l1_hit: 30,
    l2_hit: 200,
    dram: 400,
    mma: 30,
};

/// The figures given here are Luo et al.'s for the A100 (arXiv 2402.13499); the rest are estimates.
const AMPERE: Latencies =
    Latencies { shared_load: 29, l1_hit: 38, l2_hit: 262, dram: 466, mma: 25, ..VOLTA };

/// The same paper's, for Hopper. For Blackwell they are estimates.
const HOPPER: Latencies =
    Latencies { shared_load: 29, l1_hit: 41, l2_hit: 263, dram: 479, mma: 24, ..VOLTA };

/// An estimate for the GPUs that have only two fp64 units in a multiprocessor.
const SLOW_DOUBLE: u32 = 48;

/// An execution unit of one of a multiprocessor's four schedulers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Integer,
    Float,
    Double,
    Special,
    Memory,
    Tensor,
}

impl Unit {
    pub const COUNT: usize = Unit::Tensor as usize + 1;
}

/// How one instruction uses the machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timing {
    /// Cycles until its result can be used. 0 if ptxas emits nothing for it.
    pub latency: u32,
    /// The unit that it takes, and for how many cycles.
    pub reservation: Option<(Unit, u32)>,
}

impl Timing {
    pub const fn unreserved(latency: u32) -> Timing {
        Timing { latency, reservation: None }
    }
}

/// One multiprocessor.
#[derive(Clone, Copy, Debug)]
pub struct Gpu {
    /// The compute capability, such as 90 for `sm_90a`.
    sm: u32,
    pub max_warps: u32,
    pub max_blocks: u32,
    pub shared_bytes: u32,
    has_fast_double: bool,
    /// None for a GPU that is not in the table.
    latencies: Option<Latencies>,
}

const fn gpu(
    sm: u32,
    warps: u32,
    blocks: u32,
    kib: u32,
    fast_double: bool,
    table: Latencies,
) -> Gpu {
    let latencies =
        Some(if fast_double { table } else { Latencies { double: SLOW_DOUBLE, ..table } });
    Gpu {
        sm,
        max_warps: warps,
        max_blocks: blocks,
        shared_bytes: kib * 1024,
        has_fast_double: fast_double,
        latencies,
    }
}

/// Resident warps, resident blocks, KiB of shared memory, and whether fp64 is fast. A test holds
/// the occupancy that follows from them against `cuda_occupancy.h`.
const GPUS: [Gpu; 15] = [
    gpu(70, 64, 32, 96, true, VOLTA),
    gpu(72, 64, 32, 96, false, VOLTA),
    gpu(75, 32, 16, 64, false, VOLTA),
    gpu(80, 64, 32, 164, true, AMPERE),
    gpu(86, 48, 16, 100, false, AMPERE),
    gpu(87, 48, 16, 164, false, AMPERE),
    gpu(88, 48, 16, 100, false, AMPERE),
    gpu(89, 48, 24, 100, false, AMPERE),
    gpu(90, 64, 32, 228, true, HOPPER),
    gpu(100, 64, 32, 228, true, HOPPER),
    gpu(101, 48, 24, 228, false, HOPPER),
    gpu(103, 64, 32, 228, false, HOPPER),
    gpu(110, 48, 24, 228, false, HOPPER),
    gpu(120, 48, 24, 100, false, HOPPER),
    gpu(121, 48, 24, 100, false, HOPPER),
];

/// 90 for `sm_90a`, and 0 for a name without a number.
pub fn sm_number(name: &str) -> u32 {
    name.trim_matches(|c: char| !c.is_ascii_digit()).parse().unwrap_or(0)
}

impl Gpu {
    /// The model for a name such as `sm_90a`. An unknown GPU gets the nearest one's resources, and
    /// no latencies.
    pub fn named(name: &str) -> Gpu {
        let sm = sm_number(name);
        let nearest = GPUS.into_iter().min_by_key(|gpu| gpu.sm.abs_diff(sm)).unwrap_or(GPUS[0]);
        Gpu { latencies: nearest.latencies.filter(|_| nearest.sm == sm), ..nearest }
    }

    /// Shared memory that the driver keeps for itself in each block.
    pub fn reserved_shared_bytes(&self) -> u32 {
        if self.sm >= 80 { 1024 } else { 0 }
    }

    /// Shared memory is handed out in multiples of this.
    pub fn shared_granule(&self) -> u32 {
        if self.sm >= 80 { 128 } else { 256 }
    }

    pub fn dram_latency(&self) -> Option<u32> {
        Some(self.latencies?.dram)
    }

    /// None for an unknown GPU. A unit's cycles are estimates: a warp's 32 lanes over its width.
    pub fn timing(&self, class: Class) -> Option<Timing> {
        let table = self.latencies?;
        let (latency, unit, cycles) = match class {
            Class::Phi | Class::Undefined | Class::Copy | Class::Constant => {
                return Some(Timing::unreserved(0));
            }
            Class::Terminator | Class::RegisterBudget | Class::Other => {
                return Some(Timing::unreserved(1));
            }
            Class::Parameter => return Some(Timing::unreserved(table.arithmetic)),
            Class::Integer | Class::Multiply => (table.arithmetic, Unit::Integer, 2),
            Class::Float => (table.arithmetic, Unit::Float, if self.sm > 80 { 1 } else { 2 }),
            Class::Double => {
                (table.double, Unit::Double, if self.has_fast_double { 4 } else { 64 })
            }
            Class::Identity(_) | Class::Convert | Class::Transcendental => {
                (table.special_function, Unit::Special, 8)
            }
            Class::Divide => (table.divide, Unit::Special, 8),
            Class::Store => (1, Unit::Memory, 4),
            Class::Load(Space::Shared) | Class::Shuffle => (table.shared_load, Unit::Memory, 4),
            Class::Load(Space::Constant | Space::Local | Space::Param) => {
                (table.l1_hit, Unit::Memory, 4)
            }
            // Between an L1 hit and a trip to DRAM; the model cannot tell which it will be.
            Class::Load(Space::Global | Space::Generic) | Class::Atomic => {
                (table.l2_hit, Unit::Memory, 4)
            }
            Class::Matrix => (table.mma, Unit::Tensor, 8),
        };
        Some(Timing { latency, reservation: Some((unit, cycles)) })
    }
}

/// The timing without a table: `high` cycles for what is known to be slow, and 1 for the rest.
pub fn rough_timing(class: Class, high: u16) -> Timing {
    let is_slow = matches!(
        class,
        Class::Load(_) | Class::Atomic | Class::Divide | Class::Transcendental | Class::Matrix
    );
    Timing::unreserved(if is_slow { high.max(1).into() } else { 1 })
}
