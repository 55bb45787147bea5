//! Everything that changes code: the one table of passes, the drivers that read it, and a file or a
//! folder for each pass. `docs/architecture.md` shows how to add one.

mod adce;
mod atomics;
mod code;
pub mod ir_stage;
pub mod machine_stage;
pub mod panics;
pub mod pipeline;
mod pressure;
mod reassociate;
mod sched;
mod session;
mod table;

pub use code::{Code, RemarkKind, Target};
pub use session::{Session, lock};
pub use table::{Pass, Stage, candidates};

table::passes! {
    /// Removes code and branches that nothing live depends on.
    "adce", Ir, Optional, [adce], adce::run, [];
    /// Removes the stack slots that nothing live reads.
    "dead-slots", Ir, Optional, [dead_slots], adce::run_on_slots, [];
    /// Gives each `atomicrmw` its order, by fences.
    "atomic-fences", Ir, Required, [atomic_fences], atomics::add_fences, [];

    /// Shortens integer recurrences.
    "reassociate", LateIr, Optional, [reassociate], reassociate::run, [];

    /// Moves and recomputes cheap values to lower the peak of register pressure.
    "lower-peak", PreRa, Optional, [rematerialize, hoist], pressure::lower_peak, pressure::CANDIDATES;
    /// Reorders the instructions of each region.
    "schedule", PreRa, Listing, [reorder_for_pressure, batch_loads], sched::run, [];
    /// Stops ptxas from unrolling a loop into registers that buy nothing.
    "limit-unrolling", PreRa, Optional, [limit_unrolling], pressure::limit_unrolling, [];

    /// Reorders them again, once registers are reused.
    "reschedule", PostRa, Listing, [reorder_for_pressure, batch_loads], sched::run, [];
}
