//! Heddle makes LLVM's NVPTX back end produce better kernels, and says what it knows about them.
//!
//! The crate builds the `heddle` command and `libheddle.so`, a plugin for opt, llc and clang. Those
//! are its interface, with [`loops`] for Rust programs; `docs/architecture.md` is the way into the source.

mod adce;
mod check;
mod cli;
mod divergence;
mod emulator;
mod explain;
#[cfg(any(test, feature = "fuzz"))]
#[doc(hidden)]
pub mod fuzz;
mod gpu;
mod graph;
mod html;
mod input;
mod ir;
mod limits;
mod llvm;
pub mod loops;
mod machine;
mod measure;
mod options;
mod panics;
mod pressure;
mod sched;
mod session;
mod sources;
mod stage;
mod symbol;
mod tune;
mod verify;

/// The `heddle` command. It is public only so that the binary can call it.
#[doc(hidden)]
pub use cli::main;

/// Logs to standard error as `HEDDLE_LOG` asks. Later calls change nothing.
fn start_logging() {
    _ = env_logger::Builder::from_env("HEDDLE_LOG").format_timestamp(None).try_init();
}
