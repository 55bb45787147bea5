//! LLVM IR functions as plain data, holding just what Heddle's analyses ask about.

pub mod divergence;
mod edit;
mod recurrence;
mod slots;
mod spaces;
mod trip_count;

pub use edit::Sweep;
pub use recurrence::{Chain, slow_recurrences};
pub use slots::{Access, Slots};
pub use spaces::spaces;
pub use trip_count::{Trips, trips};

use std::ops::Range;

use index_vec::{IndexVec, define_index_type};
use smallvec::SmallVec;

use crate::gpu::{BlockShape, Location, Space};
use crate::graph::{Block, Cfg};

define_index_type! {
    /// An argument, an instruction or a constant, numbered in that order.
    pub struct Value = u32;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Void,
    Integer(u32),
    Pointer(Space),
    /// A vector, array or structure.
    Aggregate,
    Other,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    Asm {
        text: String,
        results: usize,
    },
    Function(String),
    Indirect,
}

/// A call or an invoke. Its operands are the arguments, those of its bundles, and the callee.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    pub callee: Callee,
    pub is_convergent: bool,
    pub reads_memory: bool,
    /// Marked `nodivergencesource`.
    pub adds_no_divergence: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Op {
    Argument(Passing),
    /// An integer of up to 64 bits, sign-extended.
    Integer(i64),
    /// `undef` or `poison`.
    Undefined,
    /// A global's address, or a constant expression over one; with the global's space.
    Address(Space),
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
    /// `getelementptr` or `addrspacecast`: a pointer into the same object as operand 0. With the
    /// bytes that each further operand counts in; 0 for a field's number.
    Derive(Vec<i64>),
    /// `insertelement`, `insertvalue` or `shufflevector`, which may start from an undefined value.
    Assemble,
    /// Any other function of the operands alone.
    Compute,
    Alloca,
    Load {
        is_ordered: bool,
        bytes: u32,
    },
    /// Of operand 0, to operand 1.
    Store {
        is_ordered: bool,
        bytes: u32,
    },
    /// `atomicrmw`, `cmpxchg` or `fence`.
    Atomic,
    Call(Box<Call>),
    /// `br` or `switch`, with its targets in LLVM's order. Operand 0 is the condition, if any.
    Branch {
        targets: Vec<Block>,
        loop_must_progress: bool,
    },
    Return,
    /// `unreachable`, `va_arg`, exception handling.
    Other,
}

#[derive(Clone, Debug)]
pub struct ValueData {
    pub op: Op,
    pub ty: Type,
    pub operands: SmallVec<[Value; 3]>,
    /// The block of an instruction.
    pub block: Option<Block>,
    /// Writes memory, may unwind or may not return.
    pub has_side_effects: bool,
}

pub struct Function {
    /// As in the IR, without the `@`.
    pub name: String,
    pub is_kernel: bool,
    /// `mustprogress` or `willreturn`: a loop without side effects may be assumed to end.
    pub must_progress: bool,
    /// Internal, with an exact definition, and called only by name from within the module.
    pub is_private: bool,
    /// From `reqntid`.
    pub block_shape: Option<BlockShape>,
    pub cfg: Cfg,
    pub values: IndexVec<Value, ValueData>,
    /// Each block's instructions, as numbers of values.
    pub blocks: IndexVec<Block, Range<usize>>,
}

impl Function {
    pub fn instructions(&self, block: Block) -> impl DoubleEndedIterator<Item = Value> + use<> {
        self.blocks[block].clone().map(Value::new)
    }

    pub fn phis(&self, block: Block) -> impl Iterator<Item = Value> {
        self.instructions(block).take_while(|&value| matches!(self[value].op, Op::Phi(_)))
    }

    pub fn terminator(&self, block: Block) -> Value {
        Value::new(self.blocks[block].end - 1)
    }

    /// Whether the block ends in a conditional `br` or a `switch`.
    pub fn has_conditional_branch(&self, block: Block) -> bool {
        let terminator = &self[self.terminator(block)];
        matches!(terminator.op, Op::Branch { .. }) && !terminator.operands.is_empty()
    }

    /// A phi's operands, each with the predecessor that it comes from; nothing for other values.
    pub fn incoming(&self, phi: Value) -> impl Iterator<Item = (Value, Block)> {
        let blocks = if let Op::Phi(blocks) = &self[phi].op { &blocks[..] } else { &[] };
        self[phi].operands.iter().copied().zip(blocks.iter().copied())
    }

    /// The full name of the intrinsic that an instruction calls.
    pub fn intrinsic(&self, value: Value) -> Option<&str> {
        let Op::Call(call) = &self[value].op else { return None };
        if let Callee::Intrinsic(name) = &call.callee { Some(name) } else { None }
    }

    pub fn integer(&self, value: Value) -> Option<i64> {
        if let Op::Integer(number) = self[value].op { Some(number) } else { None }
    }

    /// A dense map that gives every value a copy of `fill`.
    pub fn map<T: Clone>(&self, fill: T) -> IndexVec<Value, T> {
        IndexVec::from_vec(vec![fill; self.values.len()])
    }
}

impl std::ops::Index<Value> for Function {
    type Output = ValueData;

    fn index(&self, value: Value) -> &ValueData {
        &self.values[value]
    }
}

/// Values and blocks as the IR prints them, with their `%`. Only reports need these.
pub struct Names {
    /// For arguments, and for instructions with a result.
    pub values: IndexVec<Value, Option<String>>,
    pub blocks: IndexVec<Block, String>,
    pub locations: IndexVec<Value, Option<Location>>,
    /// The function as its source names it.
    pub demangled: String,
}
