//! What Heddle knows about each GPU: its resources and its latencies.

use super::{Class, Space};

/// Cycles from an instruction's issue until its result can be used.
#[derive(Debug)]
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

/// Memory and mma are from Luo et al., arXiv 2402.13499. The rest are estimates.
const AMPERE: Latencies = Latencies {
    arithmetic: 4,
    double: 8,
    special_function: 18,
    divide: 60,
    shared_load: 29,
    l1_hit: 38,
    l2_hit: 262,
    dram: 466,
    mma: 25,
};

/// From the same paper.
const HOPPER: Latencies = Latencies { l1_hit: 41, l2_hit: 263, dram: 479, mma: 24, ..AMPERE };

/// One multiprocessor. The limits are the CUDA programming guide's.
#[derive(Clone, Copy, Debug)]
pub struct Gpu {
    /// The compute capability, such as 90 for `sm_90a`.
    sm: u32,
    pub max_warps: u32,
    pub max_blocks: u32,
    pub shared_bytes: u32,
    latencies: &'static Latencies,
}

const fn gpu(sm: u32, warps: u32, blocks: u32, kib: u32, latencies: &'static Latencies) -> Gpu {
    Gpu { sm, max_warps: warps, max_blocks: blocks, shared_bytes: kib * 1024, latencies }
}

const GPUS: [Gpu; 10] = [
    gpu(70, 64, 32, 96, &AMPERE),
    gpu(75, 32, 16, 64, &AMPERE),
    gpu(80, 64, 32, 164, &AMPERE),
    gpu(86, 48, 16, 100, &AMPERE),
    gpu(87, 48, 16, 164, &AMPERE),
    gpu(89, 48, 24, 100, &AMPERE),
    gpu(90, 64, 32, 228, &HOPPER),
    gpu(100, 64, 32, 228, &HOPPER),
    gpu(110, 48, 24, 228, &HOPPER),
    gpu(120, 48, 24, 100, &HOPPER),
];

impl Gpu {
    /// The model for a name such as `sm_90a`, or else for the nearest older GPU.
    pub fn named(name: &str) -> Gpu {
        let sm = name.trim_matches(|c: char| !c.is_ascii_digit()).parse().unwrap_or(0);
        *GPUS.iter().rfind(|gpu| gpu.sm <= sm).unwrap_or(&GPUS[0])
    }

    /// Shared memory that the driver keeps for itself in each block.
    pub fn reserved_shared_bytes(&self) -> u32 {
        if self.sm >= 80 { 1024 } else { 0 }
    }

    /// Shared memory is handed out in multiples of this.
    pub fn shared_granule(&self) -> u32 {
        if self.sm >= 80 { 128 } else { 256 }
    }

    pub fn dram_latency(&self) -> u32 {
        self.latencies.dram
    }

    pub fn latency(&self, class: Class) -> u32 {
        let table = self.latencies;
        match class {
            Class::Phi | Class::Undefined | Class::Copy | Class::Constant => 0,
            Class::Terminator | Class::Store | Class::Other => 1,
            Class::Parameter | Class::Integer | Class::Multiply | Class::Float => table.arithmetic,
            Class::Double => table.double,
            Class::Identity(_) | Class::Convert | Class::Transcendental => table.special_function,
            Class::Divide => table.divide,
            Class::Load(Space::Shared) | Class::Shuffle => table.shared_load,
            Class::Load(Space::Constant | Space::Local | Space::Param) => table.l1_hit,
            // Between an L1 hit and a trip to DRAM; the model cannot tell which it will be.
            Class::Load(Space::Global | Space::Generic) | Class::Atomic => table.l2_hit,
            Class::Matrix => table.mma,
        }
    }
}
