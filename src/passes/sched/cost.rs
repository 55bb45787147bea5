//! The static cost of an order of a region.

use super::dag::Node;
use super::region::Region;
use crate::gpu::Work;
use crate::machine::{Function, cost};

/// A multiprocessor's cycles for each warp. Pressure up to `limit` costs no warps.
pub fn cycles(function: &Function, region: &Region, order: &[Node], limit: u32) -> f64 {
    let work = cost::work(function, region.insts.iter().copied());
    let work = Work { latency: region.length(order).into(), ..work };
    cost::cycles(function, &work, region.peak(order).max(limit))
}
