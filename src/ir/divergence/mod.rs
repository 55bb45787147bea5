//! The IR half of the divergence analysis: where variation comes from, how it crosses calls, and
//! how a value differs from lane to lane. [`crate::graph::Divergence`] spreads it.

mod analysis;
#[cfg(test)]
pub mod lockstep;
mod sources;
mod strides;
mod threads;

pub use analysis::{Analysis, Assumptions};
pub use threads::WARP;
