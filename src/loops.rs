//! The natural loops of LLVM IR functions, as plain data. Blocks are named as in the IR, with `%`.
//!
//! ```
//! let ir = b"define void @f(i32 %n) {
//! entry:
//!   br label %loop
//! loop:
//!   %i = phi i32 [ 0, %entry ], [ %next, %loop ]
//!   %next = add i32 %i, 1
//!   %more = icmp ult i32 %next, %n
//!   br i1 %more, label %loop, label %done
//! done:
//!   ret void
//! }";
//! let functions = heddle::loops::analyze(ir)?;
//! let found = functions[0].innermost("%loop").expect("it is in a loop");
//! assert_eq!(found.preheader.as_deref(), Some("%entry"));
//! assert_eq!(found.symbolic_trip_count.as_deref(), Some("umax(%n, 1)"));
//! assert!(found.exits[0].divergent); // Only a kernel's arguments are uniform.
//! assert_eq!(functions[0].depth("%done"), 0);
//! # Ok::<(), heddle::loops::Error>(())
//! ```

pub use crate::explain::{Exit, Loop};

use crate::explain::Explainer;
use crate::ir::divergence::{Analysis, Assumptions};
use crate::llvm::Context;

/// The IR does not parse or verify.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// The loops of one function.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LoopInfo {
    /// The function's name, without the `@`.
    pub function: String,
    /// Each loop is followed by those inside it. Irreducible cycles are not loops.
    pub loops: Vec<Loop>,
}

/// Finds the loops of every function that a module, as text or bitcode, defines.
pub fn analyze(ir: &[u8]) -> Result<Vec<LoopInfo>, Error> {
    let (functions, names) = Context::new().parse(ir, "<input>").map_err(Error)?.functions();
    let analyses = Analysis::together(&functions, Assumptions::default());
    let info = |(analysis, names): (&Analysis, _)| LoopInfo {
        function: analysis.function.name.clone(),
        loops: Explainer { analysis, names }.loops(),
    };
    Ok(analyses.iter().zip(&names).map(info).collect())
}

impl LoopInfo {
    /// The deepest loop that a block is in.
    pub fn innermost(&self, block: &str) -> Option<&Loop> {
        self.loops.iter().rfind(|found| found.contains(block))
    }

    /// How many loops a block is in.
    pub fn depth(&self, block: &str) -> u32 {
        self.innermost(block).map_or(0, |found| found.depth)
    }
}
