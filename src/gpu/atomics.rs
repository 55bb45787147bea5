//! What atomic operations do, and for whom.

/// The threads that an atomic operation is ordered with. A name that NVPTX lacks counts as `System`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Thread,
    Block,
    Cluster,
    Device,
    System,
}

/// What an `atomicrmw` does with the value in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Combine {
    Exchange,
    /// Of integers or of floats.
    Add,
    /// Of integers.
    Sub,
    And,
    Or,
    Xor,
    Min {
        signed: bool,
    },
    Max {
        signed: bool,
    },
    Increment,
    Decrement,
    /// One that PTX has no `atom` for.
    Other,
}

/// The operation and the scope of one of the intrinsics behind `atomicAdd_block`, `atomicOr_system`
/// and their kin, which take a generic address and one value.
pub fn scoped_intrinsic(name: &str) -> Option<(Combine, Scope)> {
    let words: Vec<&str> = name.strip_prefix("llvm.nvvm.atomic.")?.split('.').collect();
    let [operation, "gen", "i" | "f", scope, ..] = words[..] else { return None };
    let combine = match operation {
        "exch" => Combine::Exchange,
        "add" => Combine::Add,
        "and" => Combine::And,
        "or" => Combine::Or,
        "xor" => Combine::Xor,
        // The back end takes both as signed.
        "min" => Combine::Min { signed: true },
        "max" => Combine::Max { signed: true },
        "inc" => Combine::Increment,
        "dec" => Combine::Decrement,
        _ => return None,
    };
    Some((combine, if scope == "cta" { Scope::Block } else { Scope::System }))
}
