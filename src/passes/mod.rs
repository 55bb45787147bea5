//! Everything that changes code: the one table of passes, the drivers that read it, and a file or a
//! folder for each pass. `docs/architecture.md` shows how to add one.

mod adce;
mod arithmetic;
mod bounds;
mod code;
mod constant_tables;
mod floats;
mod guards;
mod ir_job;
pub mod ir_stage;
pub mod launches;
mod loops;
mod machine_job;
pub mod machine_stage;
pub mod panics;
mod pass;
pub mod pipeline;
mod pressure;
mod read_only;
mod reassociate;
mod registers;
mod replay;
mod requests;
mod sched;
pub mod selected_stage;
mod session;
mod spaces;
mod spare_lanes;
mod specialise;
mod stack;
mod stats;
mod steps;
pub mod substitution;
mod table;
mod threading;
mod video;
mod widening;

pub use code::{Code, Data, Mend, Passed, RemarkKind, Target, Unit, Way};
pub use panics::lock;
pub use pass::Stage;
pub use session::Session;
pub use table::{Candidates, candidates};
