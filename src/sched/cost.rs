//! The one measure by which orders of a region are ranked.

use super::dag::Node;
use super::region::Region;
use crate::machine::REGISTER;

const PER_CYCLE: f64 = 1.0;
/// A busy unit holds up every other warp too; waiting for a result does not.
const PER_UNIT_STALL: f64 = 3.0;
const PER_REGISTER_TOO_MANY: f64 = 64.0;
const SCALE: f64 = 100.0;

/// Lower is better.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Cost(pub f64);

impl Cost {
    /// `limit` is the most pressure that costs no warps.
    pub fn of(region: &Region, order: &[Node], limit: u32) -> Cost {
        let clock = region.run(order);
        let too_many = f64::from(region.peak(order).saturating_sub(limit)) / f64::from(REGISTER);
        let total = PER_CYCLE * f64::from(clock.finish)
            + PER_UNIT_STALL * f64::from(clock.unit_stalls)
            + PER_REGISTER_TOO_MANY * too_many;
        Cost(total / SCALE)
    }
}
