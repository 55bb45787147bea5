//! The types and operations of IR values.

use std::rc::Rc;

use index_vec::define_index_type;

use super::Layout;
use crate::effects::Format;
pub use crate::effects::atomics::{Combine, Scope};
use crate::effects::calls::Behaviour;
use crate::gpu::Space;
use crate::graph::Block;

define_index_type! {
    /// A global variable that a function names.
    pub struct Variable = u32;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Void,
    Integer(u32),
    Float(Format),
    Pointer(Space),
    Vector {
        lanes: u32,
        element: Element,
    },
    /// An array or a structure.
    Aggregate,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Integer(u32),
    Float(Format),
    Other,
}

impl Type {
    pub const BOOL: Type = Type::Integer(1);
    pub const WORD: Type = Type::Integer(32);
    pub const LONG: Type = Type::Integer(64);
    pub const GENERIC: Type = Type::Pointer(Space::Generic);

    /// Itself, or what each lane of a vector holds.
    pub fn scalar(self) -> Type {
        match self {
            Type::Vector { element: Element::Integer(bits), .. } => Type::Integer(bits),
            Type::Vector { element: Element::Float(format), .. } => Type::Float(format),
            Type::Vector { element: Element::Other, .. } => Type::Other,
            _ => self,
        }
    }

    /// Of a number, or a vector of numbers.
    pub fn bits(self) -> Option<u32> {
        let lanes = if let Type::Vector { lanes, .. } = self { lanes } else { 1 };
        lanes.checked_mul(match self.scalar() {
            Type::Integer(bits) => bits,
            Type::Float(Format::Half | Format::Brain) => 16,
            Type::Float(Format::Single) => 32,
            Type::Float(Format::Double) => 64,
            _ => return None,
        })
    }

    /// `scalar` in as many lanes as this has.
    pub fn with_scalar(self, scalar: Type) -> Type {
        let Type::Vector { lanes, .. } = self else { return scalar };
        scalar.times(lanes)
    }

    /// A vector of this.
    pub fn times(self, lanes: u32) -> Type {
        let element = match self {
            Type::Integer(bits) => Element::Integer(bits),
            Type::Float(format) => Element::Float(format),
            _ => Element::Other,
        };
        Type::Vector { lanes, element }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Equal,
    NotEqual,
    Less { signed: bool },
    LessOrEqual { signed: bool },
    Greater { signed: bool },
    GreaterOrEqual { signed: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    Multiply,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight { signed: bool },
    Divide { signed: bool },
    Remainder { signed: bool },
}

/// The ways in which a result is promised not to overflow. An `or disjoint` has both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Wraps {
    pub never_signed: bool,
    pub never_unsigned: bool,
}

/// How an argument is passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    Direct,
    /// `byval`: a pointer to the thread's own copy.
    Copy,
    /// `byval` and never written, so that a kernel reads it in place.
    ReadOnlyCopy,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Callee {
    /// By its full name, such as `llvm.umin.i32`.
    Intrinsic(String),
    /// It is ordered if it is marked `sideeffect` or clobbers memory.
    Asm {
        text: String,
        is_ordered: bool,
        /// How many of its operands are outputs.
        results: usize,
    },
    Function(String),
    Indirect,
}

/// What a call promises of an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handling {
    Unknown,
    /// It keeps no copy of the pointer.
    Borrowed,
    /// Nor does it write through it.
    Read,
    /// `byval`.
    Copied,
}

/// A call or an invoke. Its operands are the arguments, those of its bundles, and the callee.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    pub callee: Rc<Callee>,
    pub behaviour: Behaviour,
    /// Where it fills or copies memory, the least alignment of its pointers.
    pub align: u32,
    pub is_convergent: bool,
    pub reads_memory: bool,
    pub writes_memory: bool,
    /// How each argument is treated, if any is a pointer.
    pub arguments: Vec<Handling>,
    /// Marked `nodivergencesource`.
    pub adds_no_divergence: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Computation {
    FloatToInteger {
        signed: bool,
    },
    IntegerToFloat {
        signed: bool,
    },
    /// `fcmp` by `<` or by `>`, whatever it says of NaNs.
    FloatOrder {
        is_less: bool,
    },
    FloatRemainder,
    FloatMultiply,
    FloatDivide,
    FloatAdd,
    FloatSubtract,
    FloatNegate,
    FloatExtend,
    /// `extractelement` or `extractvalue`.
    Extract,
    /// `bitcast`.
    Reinterpret,
    Other,
}

/// Some of an instruction's fast-math flags.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FastMath {
    pub may_approximate: bool,
    pub may_contract: bool,
    pub may_reassociate: bool,
    pub may_use_reciprocal: bool,
    pub ignores_sign_of_zero: bool,
}

/// Of a load or a store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub bytes: u64,
    pub align: u32,
    /// Volatile or atomic.
    pub is_ordered: bool,
    pub is_atomic: bool,
    /// Marked `!invariant.load`.
    pub is_invariant: bool,
    /// It loads an aggregate with an `i1` in it.
    pub holds_bit: bool,
}

/// The parts of a vector or an aggregate that a value sets or reads, at the outermost level.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Parts {
    /// Into one of so many. None if the place is a variable, or lies deeper.
    Insert {
        at: Option<usize>,
        count: usize,
    },
    Extract(Option<usize>),
    /// Where each lane comes from, in two vectors of so many.
    Shuffle {
        lanes: Vec<Option<usize>>,
        count: usize,
    },
    /// Those that are undefined, or hold something that is.
    Constant(Vec<usize>),
}

/// What an `alloca` reserves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    /// None unless that is a constant, and the `alloca` is in the entry block.
    pub bytes: Option<u64>,
    pub align: u32,
}

/// A constant pointer into a global variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub variable: Variable,
    /// The variable's, which the pointer may have been cast from.
    pub space: Space,
    pub offset: Option<i64>,
}

/// What a `getelementptr` adds to its pointer.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Offsets {
    /// The bytes that each index counts in; 0 for a field's number.
    pub scales: Vec<i64>,
    /// The offsets of those fields, together.
    pub fields: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ordering {
    Relaxed,
    Acquire,
    Release,
    AcquireRelease,
    Sequential,
}

/// An `atomicrmw`, on the address in operand 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Update {
    pub combine: Combine,
    pub ordering: Ordering,
    pub scope: Scope,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Op {
    Argument(Passing),
    /// An integer of up to 64 bits, sign-extended.
    Integer(i64),
    /// A floating-point zero, or a vector that holds one; with which signs occur.
    Zero {
        has_plus: bool,
        has_minus: bool,
    },
    /// `undef` or `poison`.
    Undefined,
    Address(Address),
    Null,
    /// Any other, with the addresses that it holds, or the source of a `bitcast`, as its operands.
    /// An expression that casts an
    /// address to an integer or adds to one is described as an instruction is, but has no block.
    Constant,

    /// With the predecessor of each operand.
    Phi(Vec<Block>),
    /// Integer arithmetic.
    Binary(Binary, Wraps),
    Truncate,
    /// `sext`, or a `zext` that is marked `nneg`; otherwise `zext`.
    Extend {
        signed: bool,
    },
    Compare(Relation),
    Select,
    Freeze,
    /// `getelementptr` or `addrspacecast`: a pointer into the same object as operand 0.
    Derive(Offsets),
    PointerToInteger,
    IntegerToPointer,
    /// `insertelement`, `insertvalue` or `shufflevector`, which may start from an undefined value.
    Assemble,
    /// Any other function of the operands alone.
    Compute(Computation),
    Alloca(Slot),
    Load(Access),
    /// Of operand 0, to operand 1.
    Store(Access),
    /// `atomicrmw`, or else `cmpxchg` or `fence`.
    Atomic(Option<Update>),
    Call(Box<Call>),
    /// `br` or `switch`, with its targets in LLVM's order. Operand 0 is the condition, if any.
    Branch {
        targets: Vec<Block>,
        /// Of a `switch` on up to 64 bits: the number that leads to each target but the first.
        cases: Vec<i64>,
        loop_must_progress: bool,
        /// It is the latch of a loop that has been unrolled, or whose author said how to.
        has_fixed_unrolling: bool,
        /// What a latch says of its loop's mean trips. It proves nothing.
        expected_trips: Option<u32>,
    },
    Return,
    /// `va_arg`.
    NextArgument(Layout),
    /// `unreachable`, exception handling.
    Other,
}
