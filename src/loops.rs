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

use serde::Serialize;

use crate::divergence::{Analysis, Assumptions};
use crate::explain::Explainer;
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

/// A natural loop.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Loop {
    /// The block through which the loop is entered, which also names it.
    pub header: String,
    /// 1 for an outermost loop.
    pub depth: u32,
    /// All of its blocks, the header first.
    pub blocks: Vec<String>,
    /// How often the header runs each time that the loop is entered, if that is a constant.
    pub trip_count: Option<u64>,
    /// The same as a formula, for a counter that moves by one between values that are not constants.
    pub symbolic_trip_count: Option<String>,
    /// The header of the loop around it.
    pub parent: Option<String>,
    /// The headers of the loops directly inside it.
    pub inner_loops: Vec<String>,
    /// The header's only predecessor outside the loop, if that has no other successor.
    pub preheader: Option<String>,
    /// Its blocks that branch to the header.
    pub latches: Vec<String>,
    /// The edges that leave it.
    pub exits: Vec<Exit>,
}

/// An edge that leaves a loop.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Exit {
    /// The block inside.
    pub from: String,
    /// The block outside.
    pub to: String,
    /// Whether some threads of a warp may take it while others stay.
    pub divergent: bool,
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

impl Loop {
    /// Whether a block is in this loop. A loop is, if its header is.
    pub fn contains(&self, block: &str) -> bool {
        self.blocks.iter().any(|own| own == block)
    }
}
