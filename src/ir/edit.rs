//! The edits that the IR stages may make.

use super::Value;
use crate::graph::Block;

/// The edits that remove a function's dead code. Blocks that they cut off go too.
pub struct Sweep {
    /// In an order in which users come before their operands, as far as loops allow.
    pub dead: Vec<Value>,
    /// Dead branches: each block, and the one block that it now always goes to.
    pub jumps: Vec<(Block, Block)>,
}

impl Sweep {
    pub fn is_empty(&self) -> bool {
        self.dead.is_empty() && self.jumps.is_empty()
    }
}
