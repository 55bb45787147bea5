//! What Heddle knows about each GPU: its resources, latencies and rates.

/// Cycles from an instruction's issue until its result can be used.
#[derive(Clone, Copy, Debug)]
pub struct Latencies {
    pub arithmetic: u32,
    pub double: u32,
    pub special_function: u32,
    pub divide: u32,
    pub shared_load: u32,
    pub l1_hit: u32,
    pub l2_hit: u32,
    pub dram: u32,
    pub mma: u32,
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

/// The share of DRAM's nominal rate that a copy reaches: 3.0 of an H100's 3.35 TB/s.
const DRAM_EFFICIENCY: f64 = 0.9;

/// An execution unit of one of a multiprocessor's four schedulers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Integer,
    /// The part of the floating-point unit that also multiplies integers.
    Multiply,
    Float,
    Double,
    Special,
    Memory,
    Tensor,
}

impl Unit {
    pub const COUNT: usize = Unit::Tensor as usize + 1;
}

/// The product that stands for an architecture, with its nominal figures.
#[derive(Clone, Copy, Debug)]
pub struct Card {
    pub name: &'static str,
    pub multiprocessors: u32,
    /// The boost clock.
    pub megahertz: u32,
    dram_gigabytes_a_second: u32,
    l2_kib: u32,
    /// Of one multiprocessor. Shared memory is taken out of it.
    l1_kib: u32,
}

const fn card(name: &'static str, count: u32, mhz: u32, dram: u32, l2: u32, l1: u32) -> Card {
    Card {
        name,
        multiprocessors: count,
        megahertz: mhz,
        dram_gigabytes_a_second: dram,
        l2_kib: l2,
        l1_kib: l1,
    }
}

const V100: Card = card("V100", 80, 1530, 900, 6 << 10, 128);
const XAVIER: Card = card("Jetson AGX Xavier", 8, 1377, 137, 512, 128);
const T4: Card = card("T4", 40, 1590, 320, 4 << 10, 96);
const A100: Card = card("A100 80GB", 108, 1410, 2039, 40 << 10, 192);
const RTX_3090: Card = card("RTX 3090", 82, 1695, 936, 6 << 10, 128);
const ORIN: Card = card("Jetson AGX Orin", 16, 1300, 205, 4 << 10, 192);
const RTX_4090: Card = card("RTX 4090", 128, 2520, 1008, 72 << 10, 128);
const H100: Card = card("H100 SXM", 132, 1980, 3350, 50 << 10, 256);
const B200: Card = card("B200", 148, 1965, 8000, 126 << 10, 256);
const THOR: Card = card("Jetson AGX Thor", 20, 1575, 273, 32 << 10, 256);
const RTX_5090: Card = card("RTX 5090", 170, 2410, 1792, 96 << 10, 128);
const GB10: Card = card("GB10", 48, 2400, 273, 24 << 10, 128);

impl Card {
    /// What the whole card sustains.
    pub fn dram_bytes_a_cycle(&self) -> f64 {
        DRAM_EFFICIENCY * 1000.0 * f64::from(self.dram_gigabytes_a_second)
            / f64::from(self.megahertz)
    }

    pub fn l2_bytes(&self) -> u64 {
        u64::from(self.l2_kib) << 10
    }

    pub fn l1_bytes(&self) -> u64 {
        u64::from(self.l1_kib) << 10
    }
}

/// One architecture. The resources are those of a multiprocessor.
#[derive(Clone, Copy, Debug)]
pub struct Gpu {
    /// The compute capability, such as 90 for `sm_90a`.
    sm: u32,
    pub max_warps: u32,
    pub max_blocks: u32,
    pub shared_bytes: u32,
    has_fast_double: bool,
    pub latencies: Latencies,
    pub card: Card,
    /// False for a GPU that is not in the table, and has the figures of the nearest.
    pub is_known: bool,
}

const fn gpu(
    sm: u32,
    warps: u32,
    blocks: u32,
    kib: u32,
    fast_double: bool,
    table: Latencies,
    card: Card,
) -> Gpu {
    Gpu {
        sm,
        max_warps: warps,
        max_blocks: blocks,
        shared_bytes: kib * 1024,
        has_fast_double: fast_double,
        latencies: if fast_double { table } else { Latencies { double: SLOW_DOUBLE, ..table } },
        card,
        is_known: true,
    }
}

/// Resident warps, resident blocks, KiB of shared memory, and whether fp64 is fast. A test holds
/// the occupancy that follows from them against `cuda_occupancy.h`.
const GPUS: [Gpu; 15] = [
    gpu(70, 64, 32, 96, true, VOLTA, V100),
    gpu(72, 64, 32, 96, false, VOLTA, XAVIER),
    gpu(75, 32, 16, 64, false, VOLTA, T4),
    gpu(80, 64, 32, 164, true, AMPERE, A100),
    gpu(86, 48, 16, 100, false, AMPERE, RTX_3090),
    gpu(87, 48, 16, 164, false, AMPERE, ORIN),
    gpu(88, 48, 16, 100, false, AMPERE, RTX_3090),
    gpu(89, 48, 24, 100, false, AMPERE, RTX_4090),
    gpu(90, 64, 32, 228, true, HOPPER, H100),
    gpu(100, 64, 32, 228, true, HOPPER, B200),
    gpu(101, 48, 24, 228, false, HOPPER, THOR),
    gpu(103, 64, 32, 228, false, HOPPER, B200),
    gpu(110, 48, 24, 228, false, HOPPER, THOR),
    gpu(120, 48, 24, 100, false, HOPPER, RTX_5090),
    gpu(121, 48, 24, 100, false, HOPPER, GB10),
];

/// 90 for `sm_90a`, and 0 for a name without a number.
pub fn sm_number(name: &str) -> u32 {
    name.trim_matches(|c: char| !c.is_ascii_digit()).parse().unwrap_or(0)
}

impl Gpu {
    /// The model for a name such as `sm_90a`.
    pub fn named(name: &str) -> Gpu {
        Gpu::numbered(sm_number(name))
    }

    pub fn numbered(sm: u32) -> Gpu {
        let nearest = GPUS.into_iter().min_by_key(|gpu| gpu.sm.abs_diff(sm)).unwrap_or(GPUS[0]);
        Gpu { is_known: nearest.sm == sm, ..nearest }
    }

    /// Shared memory that the driver keeps for itself in each block.
    pub fn reserved_shared_bytes(&self) -> u32 {
        if self.sm >= 80 { 1024 } else { 0 }
    }

    /// Shared memory is handed out in multiples of this.
    pub fn shared_granule(&self) -> u32 {
        if self.sm >= 80 { 128 } else { 256 }
    }

    /// The cycles for which a warp's instruction takes a unit: 32 lanes over the unit's width. For
    /// `Tensor` the instruction is `mma.m16n8k16` on f16. All schedulers share one `Memory` unit.
    pub fn cycles_on(&self, unit: Unit) -> u32 {
        let is_large = self.has_fast_double || self.sm == 103;
        match unit {
            Unit::Float if self.sm > 80 => 1,
            Unit::Integer | Unit::Multiply | Unit::Float => 2,
            Unit::Double if !self.has_fast_double => 64,
            Unit::Double if self.sm >= 90 => 2,
            Unit::Double | Unit::Memory => 4,
            Unit::Special => 8,
            Unit::Tensor if is_large && self.sm >= 90 => 4,
            Unit::Tensor if is_large && self.sm >= 80 => 8,
            Unit::Tensor => 16,
        }
    }
}
