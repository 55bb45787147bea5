//! Which blocks stand for a launch that is too large to run whole.

/// Neighbours share data in the L2 cache, so blocks are taken in runs of this many.
const RUN: u64 = 4;
/// A launch whose results a later one needs is run whole up to this many warp instructions.
const WHOLE_INSTRUCTIONS: u64 = 100_000_000;

#[derive(Clone, Copy)]
pub struct Sampling {
    /// None to choose by the work of the first and last blocks.
    pub blocks: Option<u64>,
    pub feeds_later_launch: bool,
}

impl Sampling {
    /// How many of the blocks to run. The steps are coarse, so that two builds of a kernel mostly get
    /// the same sample.
    pub fn size(self, blocks: u64, block_instructions: u64) -> u64 {
        let size = self.blocks.unwrap_or(match block_instructions {
            ..2000 => 2048,
            2000..30_000 => 256,
            30_000..500_000 => 64,
            _ => 16,
        });
        let is_cheap = blocks.saturating_mul(block_instructions) <= WHOLE_INSTRUCTIONS;
        if self.feeds_later_launch && is_cheap { blocks } else { size.min(blocks) }
    }
}

/// One run from each of equal parts of the grid. Its place in the part follows the golden ratio, so
/// that it does not fall in step with the grid's rows.
pub fn spread(blocks: u64, size: u64) -> impl Iterator<Item = u64> {
    let runs = size.div_ceil(RUN);
    (0..runs).flat_map(move |run| {
        let (part, place) = (blocks / runs, (0.5 + run as f64 * 0.618_033_988_75).fract());
        let start = (u128::from(run) * u128::from(blocks) / u128::from(runs)) as u64;
        let start = start + (place * part.saturating_sub(RUN - 1) as f64) as u64;
        start..start + RUN
    })
}
