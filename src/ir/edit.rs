//! The edits that the IR stages may make. `src/llvm/ir/apply.rs` carries them out.
//!
//! They name values and blocks by their numbers in the snapshot that the pass was given.

use super::{
    Binary, Computation, Function, Ordering, Relation, Reshape, Scope, Type, Update, Value,
    Variable,
};
use crate::gpu::{BlockShape, Level};
use crate::graph::Block;

#[derive(Clone, Debug)]
pub enum Edit {
    /// Makes a value, which takes the next free number. An instruction goes before the one given.
    Make {
        before: Value,
        recipe: Recipe,
    },
    /// Gives the uses of a value to another, but for that one's own. Later edits get the new one too.
    Replace {
        old: Value,
        new: Value,
    },
    SetOperand {
        user: Value,
        index: usize,
        to: Value,
    },
    /// It stays as a place to make values before, until the last edit or a final one.
    Erase(Value),
    /// Takes `nsw`, `nuw`, `!invariant.load` and such promises off an instruction.
    DropFlags(Value),
    /// Takes off the promises that may not hold now that it runs, or reads, where it did not: `noundef`, `!invariant.load` and their kin.
    Speculate(Value),
    /// Takes off the fast-math flags, but for `afn` and those that `pow` needs, and keeps
    /// `-fp-contract=fast` away from the function.
    FixArithmetic,
    /// Gives a call of inline asm another text, for the same operands.
    SetAsmText(Value, String),
    SetOrdering(Value, Ordering),
    /// Says that an atomic stands for PTX's own: `seq_cst` means relaxed, and a sum may flush a subnormal.
    MarkNative(Value),
    /// Makes a `cmpxchg` relaxed, and for the device.
    Relax(Value),
    SetScope(Value, Scope),
    /// Makes a load and a store of an `atomicrmw` or a `cmpxchg`: always, or where a condition holds.
    /// That splits its block. No later edit may name it.
    MakePlain {
        atomic: Value,
        condition: Option<Value>,
    },
    /// Gives the function a string attribute.
    SetAttribute(&'static str, &'static str),
    /// Of a stack slot, an atomic, a load or a store, masked or not.
    SetAlignment(Value, u32),
    /// Promises that nothing writes what a load reads while the kernel runs.
    MarkInvariant(Value),
    /// Makes ptxas keep a kernel within so many registers.
    CapRegisters(u32),
    /// Makes a launch of a kernel with any other block fail.
    RequireBlock(BlockShape),
    /// Keeps LLVM's loop strength reduction away from the function.
    SkipStrengthReduction,
    /// Says how many trips to expect of the loop that a branch closes.
    ExpectTrips(Value, u32),
    /// Of an argument, a load or a call.
    Promise(Value, Promise),
    /// Makes a copy a function of the module, with the attributes [`Edit::KERNEL`] and [`Edit::GUARD`].
    KeepVersion {
        trial: Trial,
        guard: String,
    },
    /// Where the condition holds, the body of the named version runs in place of all from `start` on. That must be no
    /// `alloca`, and only guards may come before it. The two share the stack slots that are alike.
    JoinVersion {
        name: String,
        start: Value,
        condition: Value,
    },
    /// Forbids unrolling the loop that a branch closes.
    KeepRolled(Value),
    /// Lets a kernel hand out the address of a `byval` parameter that nothing writes.
    KeepInPlace(usize),
    /// Records a level as metadata; a call that is not divergent becomes `nodivergencesource`.
    Annotate(Value, Level),
    /// After the last edit, fills a variable with zeros if nothing in the module refers to it.
    ClearIfUnused(Variable),
    /// Gives a loop a copy, which runs unless the condition holds. That must be known before the
    /// loop. Later edits name the original, and so refine it for the case that the condition describes.
    /// The loop must have one exit edge. This takes two numbers, as places to make values before: where
    /// the original alone is entered, and where it alone is left.
    CloneLoop {
        header: Block,
        condition: Value,
    },
    /// The same for all that runs from an instruction of the entry block on, which must be no `alloca`.
    /// Later edits must not name the start of that block.
    CloneBody {
        start: Value,
        condition: Value,
    },
    Reshape(Reshape),
    /// Puts instructions, in this order, before another.
    Move {
        instructions: Vec<Value>,
        before: Value,
    },

    // The final edits: after one, the numbers mean nothing, and only `Run` may follow.
    Sweep(Sweep),
    /// Each loop by its header, inner ones first, with how many copies of its body to make. A loop
    /// that is known to run no more often is gone afterwards; in any other, each copy keeps its exits.
    Unroll(Vec<(Block, u32)>),
    /// Each call by the body of its function.
    Inline(Vec<Value>),
    /// Leads each edge past a block that holds only phis and a branch. Blocks that this cuts off go.
    Thread(Vec<Jump>),
    /// Makes the function what a copy of it has become.
    Adopt(Trial),
    Run(Mechanism),
    /// Deletes the function, which nothing may name. It is the only edit.
    Discard,
}

impl Edit {
    /// The attributes of a version: its kernel's name, and what it assumes.
    pub const KERNEL: &str = "heddle-version-of";
    pub const GUARD: &str = "heddle-assumes";

    /// Makes sure that edits name only what exists when each is made, so that none can fail halfway.
    pub fn check(edits: &[Edit], function: &Function) -> Result<(), &'static str> {
        let (mut values, mut is_final) = (function.values.len(), false);
        let mut blocks = function.blocks.len();
        for edit in edits {
            if is_final && !matches!(edit, Edit::Run(_)) {
                return Err("an edit follows a final one");
            }
            let (instructions, others) = edit.values();
            let is_instruction =
                |value: &Value| function.values.get(*value).is_none_or(|data| data.block.is_some());
            if !instructions.iter().all(is_instruction)
                || instructions.iter().chain(&others).any(|value| value.index() >= values)
            {
                return Err("an edit names a value that does not exist, or is no instruction");
            }
            if let Edit::Make {
                recipe: Recipe::Integer(ty, _) | Recipe::Cast(_, _, ty) | Recipe::Asm { ty, .. },
                ..
            } = edit
                && matches!(ty.scalar(), Type::Aggregate | Type::Other)
            {
                return Err("an edit names a type that the snapshot does not describe");
            }
            if let Edit::Reshape(reshape) = edit {
                if reshape.blocks().iter().any(|block| block.index() >= blocks) {
                    return Err("an edit names a block that does not exist");
                }
                blocks += reshape.new_blocks();
            }
            values += match edit {
                Edit::Make { .. } => 1,
                Edit::CloneLoop { .. } => 2,
                Edit::Reshape(reshape) => reshape.new_values(),
                _ => 0,
            };
            is_final = matches!(
                edit,
                Edit::Sweep(_)
                    | Edit::Unroll(_)
                    | Edit::Inline(_)
                    | Edit::Thread(_)
                    | Edit::Adopt(_)
                    | Edit::Run(_)
            );
        }
        Ok(())
    }

    /// The instructions that it changes or is placed at, and the other values that it names.
    fn values(&self) -> (Vec<Value>, Vec<Value>) {
        match *self {
            Edit::Make { before, recipe: Recipe::Copy(original) } => {
                (vec![before, original], vec![])
            }
            Edit::Make { before, recipe: Recipe::Incoming { phi, from } } => {
                (vec![before, phi, from], vec![])
            }
            Edit::Make { before, ref recipe } => (vec![before], recipe.operands()),
            Edit::Replace { old, new } => (vec![], vec![old, new]),
            Edit::SetOperand { user, to, .. } => (vec![user], vec![to]),
            Edit::Erase(value)
            | Edit::DropFlags(value)
            | Edit::Speculate(value)
            | Edit::MarkInvariant(value)
            | Edit::MarkNative(value)
            | Edit::Relax(value)
            | Edit::KeepRolled(value)
            | Edit::ExpectTrips(value, _)
            | Edit::SetAsmText(value, _)
            | Edit::SetOrdering(value, _)
            | Edit::SetScope(value, _)
            | Edit::SetAlignment(value, _)
            | Edit::Annotate(value, _) => (vec![value], vec![]),
            Edit::MakePlain { atomic, condition } => (vec![atomic], Vec::from_iter(condition)),
            Edit::CloneLoop { condition: value, .. } | Edit::Promise(value, _) => {
                (vec![], vec![value])
            }
            Edit::CloneBody { start, condition } | Edit::JoinVersion { start, condition, .. } => {
                (vec![start], vec![condition])
            }
            Edit::Inline(ref calls) => (calls.clone(), vec![]),
            Edit::Reshape(ref reshape) => reshape.values(),
            Edit::Move { ref instructions, before } => {
                ([&[before], &instructions[..]].concat(), vec![])
            }
            Edit::Sweep(ref sweep) => (sweep.dead.clone(), vec![]),
            Edit::CapRegisters(_)
            | Edit::SetAttribute(..)
            | Edit::FixArithmetic
            | Edit::RequireBlock(_)
            | Edit::SkipStrengthReduction
            | Edit::KeepVersion { .. }
            | Edit::Discard
            | Edit::KeepInPlace(_)
            | Edit::ClearIfUnused(_)
            | Edit::Unroll(_)
            | Edit::Thread(_)
            | Edit::Adopt(_)
            | Edit::Run(_) => (vec![], vec![]),
        }
    }
}

/// The way from one block through a second, which then always goes to a third.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Jump {
    pub from: Block,
    pub via: Block,
    pub to: Block,
}

/// Some of LLVM's passes, on the whole function.
#[derive(Clone, Copy, Debug)]
pub enum Mechanism {
    /// Folds constants and drops what is then unused.
    Simplify,
    /// Computes equal values once.
    Share,
    /// Keeps in registers the stack slots whose accesses all have constant offsets.
    Sroa,
    /// Carries constants and ranges through the code, folds the branches that they decide, and finds the alignments.
    Propagate,
    /// Takes out of loops what they do not change, but speculates nothing.
    Hoist,
    /// Shares and merges addresses as the back end will. That is only right after the guards, so the code is just for counting.
    PreviewAddresses,
}

/// What LLVM may take for granted of a value. It is poison where that does not hold.
#[derive(Clone, Copy, Debug)]
pub enum Promise {
    /// Signed and inclusive, and not all the numbers of its type.
    Range(i64, i64),
    Aligned(u32),
    NotNull,
}

/// A copy of the function, on which a pass may try edits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trial(pub usize);

/// How to make a value. LLVM folds one whose operands are constants.
#[derive(Clone, Debug)]
pub enum Recipe {
    /// In every lane of a vector.
    Integer(Type, i64),
    Float(Type, f64),
    Poison(Type),
    /// Of another value's type, which may be one that the snapshot does not describe.
    PoisonLike(Value),
    ZeroLike(Value),
    /// A variable's initial value, whole.
    Initial(Variable),
    /// The address of a constant variable's twin in global memory, which is made when first asked for.
    GlobalCopy(Variable),
    /// What a load would read at an offset into a constant variable.
    Contents {
        variable: Variable,
        offset: u64,
        load: Value,
    },
    /// Another instruction like this one, but for its alias scopes, which may hold only where it is.
    Copy(Value),
    /// What a phi takes by now from the block that a branch ends. No instruction is made.
    Incoming {
        phi: Value,
        from: Value,
    },
    Binary(Binary, Value, Value),
    Compare(Relation, Value, Value),
    Select {
        condition: Value,
        if_true: Value,
        if_false: Value,
    },
    Cast(Cast, Value, Type),
    Freeze(Value),
    /// A `freeze` that goes again once the back end's passes on addresses have run.
    Screen(Value),
    /// `fneg`.
    Negate(Value),
    /// `fadd`, `fsub`, `fmul` or `fdiv`, with the fast-math flags of another instruction.
    Arithmetic {
        kind: Computation,
        like: Value,
        of: [Value; 2],
    },
    /// A pointer plus some bytes.
    Offset(Value, Value),
    /// A stack slot. It goes at the start of the function.
    Slot {
        bytes: u64,
        align: u32,
    },
    Load {
        ty: Type,
        address: Value,
        align: u32,
    },
    /// With the order and the metadata of another load or a `va_arg`, and with its type unless one is given.
    LoadLike {
        model: Value,
        ty: Option<Type>,
        address: Value,
        align: u32,
    },
    Store {
        value: Value,
        address: Value,
        align: u32,
    },
    /// A loop that stores a value so many times, one after another.
    Fill {
        to: Value,
        value: Value,
        count: Value,
        align: u32,
    },
    /// `memmove`, or else `memcpy`.
    Move {
        to: Value,
        from: Value,
        bytes: Value,
        align: u32,
        may_overlap: bool,
        is_volatile: bool,
    },
    Fence(Ordering, Scope),
    /// `atomicrmw`.
    Update {
        update: Update,
        address: Value,
        value: Value,
    },
    /// Inline asm with one result. It has side effects if its constraints clobber memory, and else none.
    Asm {
        text: String,
        constraints: String,
        operands: Vec<Value>,
        ty: Type,
    },
    /// By its name without types, and with the types that choose among its overloads.
    Intrinsic {
        name: &'static str,
        overloads: Vec<Type>,
        operands: Vec<Value>,
        ty: Type,
    },
    Lane(Value, u32),
    WithLane {
        vector: Value,
        lane: u32,
        value: Value,
    },
}

impl Recipe {
    fn operands(&self) -> Vec<Value> {
        match *self {
            Recipe::Integer(..)
            | Recipe::Float(..)
            | Recipe::Poison(_)
            | Recipe::Initial(_)
            | Recipe::GlobalCopy(_)
            | Recipe::Slot { .. }
            | Recipe::Fence(..) => {
                vec![]
            }
            Recipe::Contents { load: a, .. }
            | Recipe::Cast(_, a, _)
            | Recipe::Load { address: a, .. }
            | Recipe::Copy(a)
            | Recipe::PoisonLike(a)
            | Recipe::ZeroLike(a)
            | Recipe::Freeze(a)
            | Recipe::Screen(a)
            | Recipe::Negate(a)
            | Recipe::Lane(a, _) => vec![a],
            Recipe::Binary(_, a, b)
            | Recipe::Compare(_, a, b)
            | Recipe::Offset(a, b)
            | Recipe::Incoming { phi: a, from: b }
            | Recipe::LoadLike { model: a, address: b, .. }
            | Recipe::Store { value: a, address: b, .. }
            | Recipe::Update { value: a, address: b, .. }
            | Recipe::WithLane { vector: a, value: b, .. } => vec![a, b],
            Recipe::Arithmetic { like, of: [a, b], .. } => vec![like, a, b],
            Recipe::Fill { to, value, count, .. } => vec![to, value, count],
            Recipe::Move { to, from, bytes, .. } => vec![to, from, bytes],
            Recipe::Select { condition, if_true, if_false } => vec![condition, if_true, if_false],
            Recipe::Asm { ref operands, .. } | Recipe::Intrinsic { ref operands, .. } => {
                operands.clone()
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cast {
    /// Between integers, of any two widths.
    Resize { signed: bool },
    /// From an integer to a float, or back, or between floats.
    Convert { signed: bool },
    /// Between types of one size, or between a pointer and an integer, or between address spaces.
    Reinterpret,
}

/// Removes a function's dead code. Blocks that this cuts off go too.
#[derive(Clone, Debug)]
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
