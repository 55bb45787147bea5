//! LLVM IR functions as plain data, holding just what Heddle's analyses ask about.

mod aliasing;
pub mod divergence;
mod edit;
mod editor;
mod effects;
mod escape;
pub mod folding;
pub mod indices;
mod op;
mod pointers;
mod pressure;
pub mod rehearsal;
mod reshape;
mod slots;
mod spaces;
mod trip_count;

pub use aliasing::Aliasing;
pub use edit::{Cast, Edit, Jump, Mechanism, Promise, Recipe, Sweep, Trial};
pub use editor::{Builder, Editor, Remark, Step};
pub use effects::{AccessKind, Atomicity, Effect, MemoryAccess};
pub use escape::{Reach, Usage};
pub use op::*;
pub use pointers::Place;
pub use pressure::{least_words, peak_words, words_across_calls};
pub use reshape::Reshape;
pub use slots::{Slots, Use};
pub use spaces::spaces;
pub use trip_count::{ExitTest, TripBound, Trips, strides_by_grid, trips};

use std::ops::Range;

use index_vec::{IndexVec, define_index_type};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::effects::calls::Behaviour;
use crate::gpu::{BlockShape, LaunchBounds, Location, Space, static_runs};
use crate::graph::{Block, Cfg, Flow, Loop};

define_index_type! {
    /// An argument, an instruction or a constant, numbered in that order.
    pub struct Value = u32;
}

pub type Users = IndexVec<Value, SmallVec<[Value; 2]>>;

#[derive(Clone, Debug)]
pub struct ValueData {
    pub op: Op,
    pub ty: Type,
    pub operands: SmallVec<[Value; 3]>,
    /// The block of an instruction.
    pub block: Option<Block>,
    /// Writes memory, may unwind or may not return.
    pub has_side_effects: bool,
    pub math: FastMath,
    /// The size of an instruction's result, if that is an array or a structure.
    pub aggregate_bytes: u32,
}

impl ValueData {
    /// One with no operands, that is in no block.
    pub fn new(op: Op, ty: Type) -> ValueData {
        ValueData {
            op,
            ty,
            operands: SmallVec::new(),
            block: None,
            has_side_effects: false,
            math: FastMath::default(),
            aggregate_bytes: 0,
        }
    }
}

/// How a `byval` or a variable argument lies in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub bytes: u64,
    pub align: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct VariableData {
    pub ty: Type,
    pub space: Space,
    pub bytes: u64,
    /// What LLVM's passes take it to have.
    pub align: u32,
    /// What the PTX gives it.
    pub declared_align: u32,
    pub is_declaration: bool,
    /// Nothing names it, here or in another module.
    pub is_dead: bool,
    /// No kernel writes it.
    pub is_constant: bool,
    /// Nor does the host or another module: its initial value is all that anything ever reads.
    pub is_fixed: bool,
    /// No other module needs it, and nothing writes it.
    pub is_private_constant: bool,
    /// Its initial value holds the address of a shared variable.
    pub holds_shared_address: bool,
    /// The same for a variable in the constant space, or another module gives that value.
    pub holds_constant_address: bool,
    /// It holds part of an address, or other arithmetic on one than adding a constant.
    pub holds_computed_address: bool,
    /// It holds a sum or a `bitcast` that is not worked out.
    pub holds_expression: bool,
    /// Some of its initial value is neither zero nor undefined.
    pub has_value: bool,
    /// That, and it has an integer or a vector that does not fill the bytes set aside for it.
    pub has_padded_part: bool,
    /// The same for a floating-point type of over 64 bits.
    pub has_wide_float: bool,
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
    /// Without its shared memory.
    pub bounds: LaunchBounds,
    /// It takes subnormal `float` numbers for zero.
    pub flushes_to_zero: bool,
    /// Pointers to shared, constant and local memory have 32 bits.
    pub has_short_pointers: bool,
    /// It has had [`Edit::FixArithmetic`].
    pub has_fixed_arithmetic: bool,
    pub cfg: Cfg,
    pub values: IndexVec<Value, ValueData>,
    /// Each block's instructions, as numbers of values.
    pub blocks: IndexVec<Block, Range<usize>>,
    pub variables: IndexVec<Variable, VariableData>,
    /// For the values that build up or take apart a vector or an aggregate.
    pub parts: FxHashMap<Value, Parts>,
    /// Of each argument that is `byval`.
    pub layouts: Vec<Option<Layout>>,
    /// The arguments that are marked `noalias`.
    pub restricted: Vec<Value>,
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

    /// The condition of a `br`, and where it leads if that is true and if it is false. None for a `switch`.
    pub fn two_way_branch(&self, block: Block) -> Option<(Value, [Block; 2])> {
        let branch = &self[self.terminator(block)];
        let Op::Branch { targets, cases, .. } = &branch.op else { return None };
        let condition = *branch.operands.first()?;
        let targets = targets[..].try_into().ok()?;
        (self[condition].ty == Type::BOOL && cases.is_empty()).then_some((condition, targets))
    }

    /// A phi's operands, each with the predecessor that it comes from; nothing for other values.
    pub fn incoming(&self, phi: Value) -> impl Iterator<Item = (Value, Block)> {
        let blocks = if let Op::Phi(blocks) = &self[phi].op { &blocks[..] } else { &[] };
        self[phi].operands.iter().copied().zip(blocks.iter().copied())
    }

    /// The full name of the intrinsic that an instruction calls.
    pub fn intrinsic(&self, value: Value) -> Option<&str> {
        let Op::Call(call) = &self[value].op else { return None };
        if let Callee::Intrinsic(name) = &*call.callee { Some(name) } else { None }
    }

    /// The name of the function, other than an intrinsic, that an instruction calls.
    pub fn callee(&self, value: Value) -> Option<&str> {
        let Op::Call(call) = &self[value].op else { return None };
        if let Callee::Function(name) = &*call.callee { Some(name) } else { None }
    }

    /// The first instruction, before which values for the whole function can go.
    pub fn start(&self) -> Value {
        Value::new(self.blocks[Cfg::ENTRY].start)
    }

    pub fn instruction_count(&self) -> usize {
        self.blocks.iter().map(Range::len).sum()
    }

    /// A quick test, which a block that merely stands before its predecessor passes too.
    pub fn has_loop(&self) -> bool {
        let goes_back = |block: Block| self.cfg.successors(block).iter().any(|&next| next <= block);
        self.cfg.blocks().any(goes_back)
    }

    /// The mean trips of a loop, where a launch has shown them.
    pub fn expected_trips(&self, flow: &Flow, id: Loop) -> Option<u32> {
        flow.loops[id].latches.iter().find_map(|&latch| match self[self.terminator(latch)].op {
            Op::Branch { expected_trips, .. } => expected_trips,
            _ => None,
        })
    }

    /// By a launch's count, or else because it strides by the grid, which often covers it.
    pub fn seldom_repeats(&self, flow: &Flow, id: Loop) -> bool {
        let guess = || strides_by_grid(self, flow.loops[id].header);
        self.expected_trips(flow, id).map_or_else(guess, |trips| trips <= 1)
    }

    /// How often a thread may be expected to run a block. A loop that nothing is known of makes the static cost's trips.
    pub fn runs(&self, flow: &Flow, block: Block) -> f64 {
        const MAX_DEPTH: usize = 8;
        let around = flow.loops.around(block).take(MAX_DEPTH);
        let (known, product) = (around.filter_map(|id| self.expected_trips(flow, id)))
            .fold((0, 1.0), |(known, product), trips| (known + 1, product * f64::from(trips)));
        product * static_runs(flow.loops.depth(block) - known)
    }

    /// The instructions of one thread, by [`Function::runs`].
    pub fn static_work(&self, flow: &Flow) -> f64 {
        self.cfg
            .blocks()
            .map(|block| self.blocks[block].len() as f64 * self.runs(flow, block))
            .sum()
    }

    /// The first place at which an argument or an instruction can be read.
    pub fn after(&self, value: Value) -> Option<Value> {
        let Some(block) = self[value].block else { return Some(self.start()) };
        self.instructions(block)
            .skip(value.index() + 1 - self.blocks[block].start)
            .find(|&next| !matches!(self[next].op, Op::Phi(_)))
    }

    /// A branch that is passed on every way into a loop, and is in no loop beside it.
    pub fn place_before(&self, flow: &Flow, id: Loop) -> Option<Value> {
        let header = flow.loops[id].header;
        let block = flow.dominators.idom(header)?;
        let is_outside = flow.loops.around(block).all(|other| flow.loops.contains(other, header));
        let branch = self.terminator(block);
        (is_outside && matches!(self[branch].op, Op::Branch { .. })).then_some(branch)
    }

    /// A kernel's own shape, or else the assumed one if it can be launched with that.
    pub fn shape_given(&self, assumed: Option<BlockShape>) -> Option<BlockShape> {
        let fits = |shape: &BlockShape| {
            self.bounds.threads.is_none_or(|most| shape.threads() <= most as usize)
        };
        self.block_shape.or(assumed.filter(fits))
    }

    /// What is known of a call; nothing, of any other value.
    pub fn behaviour(&self, value: Value) -> Behaviour {
        if let Op::Call(call) = &self[value].op { call.behaviour } else { Behaviour::default() }
    }

    /// Of a call that fills or copies memory.
    pub fn is_volatile_call(&self, call: Value) -> bool {
        self.integer(self[call].operands[3]) != Some(0)
    }

    /// Whether a mask surely names every lane of a warp.
    pub fn is_full_mask(&self, mask: Value) -> bool {
        self.integer(mask) == Some(-1)
    }

    /// Each value's users, once for each use.
    pub fn users(&self) -> Users {
        let mut users = self.map(SmallVec::new());
        for (user, data) in self.values.iter_enumerated() {
            for &operand in &data.operands {
                users[operand].push(user);
            }
        }
        users
    }

    /// Whether it calls the intrinsic of this name, for any types.
    pub fn calls(&self, value: Value, intrinsic: &str) -> bool {
        let types = self.intrinsic(value).and_then(|name| name.strip_prefix(intrinsic));
        types.is_some_and(|types| types.is_empty() || types.starts_with('.'))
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
    /// Without their scopes.
    pub variables: IndexVec<Variable, String>,
    /// The constants of type `double`.
    pub doubles: FxHashMap<Value, f64>,
    /// Each `alloca` that debug info names.
    pub slots: FxHashMap<Value, String>,
    /// For each instruction with debug info, its place in `frames`.
    pub sites: IndexVec<Value, Option<usize>>,
    pub frames: Vec<Frame>,
    /// The function as its source names it.
    pub demangled: String,
}

pub struct Frame {
    /// None for code that has no one line.
    pub location: Option<Location>,
    /// The call that it was inlined at.
    pub caller: Option<usize>,
}

impl Names {
    /// From the instruction's own line out to the one in its function.
    pub fn inlined_at(&self, value: Value) -> impl Iterator<Item = &Location> {
        let chain = std::iter::successors(self.sites[value], |&at| self.frames[at].caller);
        chain.filter_map(|at| self.frames[at].location.as_ref())
    }

    pub fn location(&self, value: Value) -> Option<&Location> {
        self.frames[self.sites[value]?].location.as_ref()
    }
}
