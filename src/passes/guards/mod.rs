//! The required passes. Each steers round code that LLVM 22's back end gets wrong;
//! `docs/llvm-faults.md` lists the faults, with LLVM's own numbers for them.

pub mod accesses;
pub mod atomics;
pub mod copies;
pub mod floats;
pub mod indices;
pub mod parameters;
pub mod shifts;
pub mod tables;
pub mod variables;
