//! The loop optimiser: fewer and wider accesses, and fewer waits for those that remain.
//!
//! Its passes run in this order, each on what the one before has left. They share one view of the
//! function ([`survey`]), one answer to what may run ahead of its place ([`lookahead`]), and one budget of registers.
//!
//! | Pass | Decides |
//! | --- | --- |
//! | [`kernel`] | one guard for a fast version of the whole kernel |
//! | [`versioning`], [`full`] | a fast version of one loop |
//! | [`strided`], [`short`] | how many trips a loop makes at a time |
//! | [`offer`] | whether ptxas gets more registers |
//! | [`ahead`] | which loads run a trip ahead |
//! | [`early`] | which loads are issued together, across branches |
//! | [`indexing`] | whether addresses come of indices, or of pointers that LLVM steps |

pub mod ahead;
mod alignment;
mod cells;
mod counted;
pub mod early;
pub mod full;
pub mod indexing;
pub mod kernel;
mod lifting;
mod lookahead;
pub mod offer;
mod polynomial;
mod ranges;
pub mod short;
mod slice;
mod streams;
pub mod strided;
pub(super) mod survey;
mod trip;
pub mod versioning;
