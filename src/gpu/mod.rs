//! The vocabulary that everything else shares: PTX, the kinds of memory, and what each GPU can do.

mod cost;
mod model;
mod occupancy;
pub mod ptx;
mod space;

pub use cost::{Bound, Crowd, Work, static_runs};
pub use model::{Gpu, Unit, sm_number};
pub use occupancy::{BlockHint, LaunchBounds, Occupancy};
pub use space::Space;

/// The threads of a warp.
pub const WARP: u32 = 32;
/// A multiprocessor has this many schedulers, each with its own warps, registers and units.
pub const SCHEDULERS: u32 = 4;
/// Global memory moves in sectors of this many bytes.
pub const SECTOR: u64 = 32;
