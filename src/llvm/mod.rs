//! Everything that touches LLVM: snapshots in, edits out, and the entry points that hosts call.
//!
//! This is the only module with `unsafe` code, and no LLVM type leaves it.

#![allow(unsafe_code)]

mod bridge;
mod driver;
mod handle;
mod host;
mod ir;
mod machine;
mod remarks;

pub use driver::{
    Context, Module, Target, exit_on_fatal_errors, known_gpus, known_ptx_versions, set_llvm_flags,
    short_name,
};
