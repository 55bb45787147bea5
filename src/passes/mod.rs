//! Everything that changes code.

pub mod adce;
pub mod machine_stage;
mod pressure;
mod sched;
mod session;

pub use session::{Session, lock};
