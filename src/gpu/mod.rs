//! The vocabulary that everything else shares: PTX and what its instructions do, the kinds of
//! memory, the groups of threads, and what each GPU can do.

pub mod asm;
pub mod atomics;
pub mod calls;
pub mod collectives;
mod cost;
pub mod libdevice;
mod location;
pub mod mnemonics;
mod model;
mod occupancy;
mod operation;
pub mod ptx;
mod space;
pub mod symbol;
mod threads;
pub mod video;

pub use cost::{Bound, Crowd, Work, static_runs};
pub use location::Location;
pub use model::{Gpu, Unit, sm_number};
pub use occupancy::{BlockHint, LaunchBounds, Occupancy};
pub use operation::{Class, Effect, Format, Operation};
pub use space::Space;
pub use threads::{BlockShape, Coordinate, Level, special_register};

/// The threads of a warp.
pub const WARP: u32 = 32;
/// A multiprocessor has this many schedulers, each with its own warps, registers and units.
pub const SCHEDULERS: u32 = 4;
/// Global memory moves in sectors of this many bytes.
pub const SECTOR: u64 = 32;
