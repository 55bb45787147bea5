//! How many warps fit on a multiprocessor, as a function of the registers that a thread uses.

use serde::{Deserialize, Serialize};

use super::{Gpu, SCHEDULERS, WARP};

const REGISTERS_PER_LANE: u32 = 512;
const GRANULE: u32 = 8;
const MAX_REGISTERS: u32 = 255;
const MAX_THREADS: u32 = 1024;
/// The block size assumed for a kernel that declares none.
const USUAL_BLOCK: u32 = 128;

/// What a function declares about its launches.
#[derive(Clone, Copy, Debug, Default)]
pub struct LaunchBounds {
    /// `reqntid` or `maxntid`, as a number of threads.
    pub threads: Option<u32>,
    /// `minnctapersm`.
    pub min_blocks: Option<u32>,
    /// `maxnreg`.
    pub max_registers: Option<u32>,
    pub static_shared_bytes: u32,
}

/// How a kernel is said to be started. It guides choices, and proves nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BlockHint {
    pub threads: u32,
    pub dynamic_shared_bytes: u32,
}

/// The occupancy steps of one kernel on one GPU.
#[derive(Clone, Copy)]
pub struct Occupancy {
    pub gpu: Gpu,
    pub bounds: LaunchBounds,
    pub hint: Option<BlockHint>,
}

impl Occupancy {
    pub fn warps_per_block(&self) -> u32 {
        let threads = self.hint.map(|hint| hint.threads).or(self.bounds.threads);
        threads.unwrap_or(USUAL_BLOCK).div_ceil(WARP).max(1)
    }

    /// Of one block, static and dynamic.
    pub fn shared_bytes(&self) -> u32 {
        let dynamic = self.hint.map_or(0, |hint| hint.dynamic_shared_bytes);
        self.bounds.static_shared_bytes.saturating_add(dynamic)
    }

    /// Resident warps, in whole blocks.
    pub fn warps(&self, registers: u32) -> u32 {
        let fitting = REGISTERS_PER_LANE / registers.max(1).next_multiple_of(GRANULE) * SCHEDULERS;
        let shared = (self.shared_bytes().min(self.gpu.shared_bytes)
            + self.gpu.reserved_shared_bytes())
        .next_multiple_of(self.gpu.shared_granule());
        let blocks = (fitting.min(self.gpu.max_warps) / self.warps_per_block())
            .min(self.gpu.max_blocks)
            .min(self.gpu.shared_bytes.checked_div(shared).unwrap_or(u32::MAX));
        blocks * self.warps_per_block()
    }

    /// `minnctapersm`, unless ptxas ignores it: without a block size, or if so many cannot fit.
    pub fn min_blocks(&self) -> Option<u32> {
        let (threads, blocks) = self.bounds.threads.zip(self.bounds.min_blocks)?;
        let warps = threads.div_ceil(WARP).saturating_mul(blocks);
        (warps <= self.gpu.max_warps && blocks <= self.gpu.max_blocks).then_some(blocks)
    }

    /// The most registers that ptxas will use; beyond it, it spills.
    pub fn register_cap(&self) -> u32 {
        let warps = self.bounds.threads.map_or(0, |threads| threads.div_ceil(WARP));
        let needed = warps.saturating_mul(self.min_blocks().unwrap_or(1));
        let fitting = REGISTERS_PER_LANE / needed.div_ceil(SCHEDULERS).max(1) / GRANULE * GRANULE;
        fitting.min(self.bounds.max_registers.unwrap_or(u32::MAX)).clamp(2 * GRANULE, MAX_REGISTERS)
    }

    /// The threads of the largest block that can be launched with so many registers.
    pub fn largest_block(gpu: Gpu, registers: u32) -> u32 {
        let fitting = REGISTERS_PER_LANE / registers.max(1).next_multiple_of(GRANULE) * SCHEDULERS;
        (fitting.min(gpu.max_warps) * WARP).min(MAX_THREADS)
    }

    /// The most registers of each step, rising. The last is the cap.
    pub fn steps(&self) -> Vec<u32> {
        let cap = self.register_cap();
        let is_edge = |&registers: &u32| self.warps(registers) > self.warps(registers + 1);
        (GRANULE..cap).step_by(GRANULE as usize).filter(is_edge).chain([cap]).collect()
    }

    /// The most registers that give the same occupancy as `registers`, without spilling more.
    pub fn ceiling(&self, registers: u32) -> u32 {
        self.steps().into_iter().find(|&step| step >= registers).unwrap_or(registers)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hopper(bounds: LaunchBounds) -> Occupancy {
        Occupancy { gpu: Gpu::named("sm_90a"), bounds, hint: None }
    }

    #[test]
    fn steps_without_bounds_are_the_hardware_s() {
        let occupancy = hopper(LaunchBounds::default());
        let steps = occupancy.steps();
        assert_eq!(steps, [32, 40, 48, 56, 64, 72, 80, 96, 128, 168, 255]);
        let warps: Vec<u32> = steps.iter().map(|&registers| occupancy.warps(registers)).collect();
        assert_eq!(warps, [64, 48, 40, 36, 32, 28, 24, 20, 16, 12, 8]);
    }

    #[test]
    fn launch_bounds_merge_steps_and_cap_them() {
        let bounds = LaunchBounds { threads: Some(512), ..LaunchBounds::default() };
        assert_eq!(hopper(bounds).steps(), [32, 40, 64, 128]);
        assert_eq!(hopper(LaunchBounds { min_blocks: Some(2), ..bounds }).steps(), [32, 40, 64]);
        assert_eq!(
            hopper(LaunchBounds { max_registers: Some(50), ..bounds }).steps(),
            [32, 40, 50]
        );
    }

    #[test]
    #[ignore = "needs cuda_occupancy.h, which scripts/test installs before it runs this"]
    fn warps_equal_those_of_nvidia_s_calculator() {
        use std::process::Command;

        let folder = tempfile::tempdir().unwrap();
        let (mut questions, mut ours) = (String::new(), vec![]);
        for sm in [70, 72, 75, 80, 86, 87, 88, 89, 90, 100, 101, 103, 110, 120, 121] {
            let gpu = Gpu::named(&format!("sm_{sm}"));
            for threads in [1, 32, 64, 96, 128, 224, 256, 384, 512, 640, 1024] {
                for static_shared_bytes in [0, 1, 5000, 16 * 1024, 33_000, 48 * 1024] {
                    let bounds = LaunchBounds {
                        threads: Some(threads),
                        static_shared_bytes,
                        ..LaunchBounds::default()
                    };
                    let occupancy = Occupancy { gpu, bounds, hint: None };
                    for registers in 1..=MAX_REGISTERS {
                        let Gpu { max_warps, shared_bytes, .. } = gpu;
                        questions += &format!(
                            "{sm} {max_warps} {shared_bytes} {threads} {registers} {static_shared_bytes}\n"
                        );
                        ours.push(occupancy.warps(registers) / occupancy.warps_per_block());
                    }
                }
            }
        }
        std::fs::write(folder.path().join("questions"), &questions).unwrap();
        let script = "c++ -I target/venv/lib/python3*/site-packages/nvidia/cu13/include \
                      tests/occupancy_oracle.cpp -o $0/oracle && $0/oracle < $0/questions";
        let done = Command::new("sh").args(["-c", script]).arg(folder.path()).output().unwrap();
        assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
        let answers = String::from_utf8(done.stdout).unwrap();
        assert_eq!(answers.lines().count(), ours.len());
        for ((answer, ours), question) in answers.lines().zip(ours).zip(questions.lines()) {
            assert_eq!(answer, ours.to_string(), "{question}");
        }
    }

    #[test]
    fn shared_memory_makes_low_steps_worthless() {
        let bounds = LaunchBounds { static_shared_bytes: 48 * 1024, ..LaunchBounds::default() };
        assert_eq!(hopper(bounds).steps(), [128, 168, 255]);
    }
}
