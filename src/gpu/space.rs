//! The kinds of memory.

/// A PTX state space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Generic,
    Global,
    /// The block's own shared memory, or that of its cluster.
    Shared,
    Constant,
    Local,
    Param,
}

impl Space {
    /// LLVM's number for the shared memory of a cluster.
    pub const CLUSTER_NUMBER: u32 = 7;
    /// From LLVM's number for it. An unknown space may be anything.
    pub fn from_number(number: u32) -> Space {
        match number {
            1 => Space::Global,
            3 | Space::CLUSTER_NUMBER => Space::Shared,
            4 => Space::Constant,
            5 => Space::Local,
            101 => Space::Param,
            _ => Space::Generic,
        }
    }

    /// LLVM's number for it; for shared memory, the block's own.
    pub fn number(self) -> u32 {
        match self {
            Space::Generic => 0,
            Space::Global => 1,
            Space::Shared => 3,
            Space::Constant => 4,
            Space::Local => 5,
            Space::Param => 101,
        }
    }

    /// From PTX's word for it, without the dot.
    pub fn from_name(name: &str) -> Option<Space> {
        Some(match name {
            "global" => Space::Global,
            "shared" | "shared::cta" => Space::Shared,
            "const" => Space::Constant,
            "local" => Space::Local,
            "param" | "param::entry" | "param::func" => Space::Param,
            _ => return None,
        })
    }

    pub fn overlaps(self, other: Space) -> bool {
        self == other || self == Space::Generic || other == Space::Generic
    }
}
