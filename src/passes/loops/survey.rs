//! What the passes on loops need to know of a function: its loops, and its plain accesses.

use std::cell::OnceCell;

use index_vec::IndexVec;
use rustc_hash::FxHashSet;

use crate::effects::calls::{Variation, register_read_by};
use crate::gpu::{Space, special_register};
use crate::graph::{Block, Flow, Loop};
use crate::ir::{
    Access, AccessKind, Aliasing, Binary, Effect, ExitTest, Function, Op, Passing, Place, Relation,
    Trips, Type, Users, Value, trips,
};
use crate::options::limits;
use crate::passes::floats::fences::combines;

/// The blocks that are searched between two that may always run together.
const MAX_BETWEEN: usize = 64;
/// The masks with which LLVM takes the remainder of a count.
const REMAINDER_MASKS: [i64; 3] = [1, 3, 7];

pub struct Survey<'a> {
    pub function: &'a Function,
    pub flow: Flow,
    pub users: Users,
    aliasing: Aliasing<'a>,
    /// The headers of the loops that may never end.
    endless: OnceCell<FxHashSet<Block>>,
    equivalents: IndexVec<Block, OnceCell<Option<Block>>>,
}

/// A loop with one way in and one latch.
pub struct Body {
    pub id: Loop,
    /// In reverse postorder, with those of inner loops.
    pub blocks: Vec<Block>,
    /// The block outside that leads to the header.
    pub entry: Block,
    pub latch: Block,
    pub is_innermost: bool,
    /// The latch, and nothing else, leaves it.
    pub has_one_exit: bool,
}

impl Body {
    pub fn header(&self) -> Block {
        self.blocks[0]
    }
}

/// A plain load or store.
#[derive(Clone, Copy)]
pub struct Touch {
    pub at: Value,
    pub pointer: Value,
    pub space: Space,
    pub access: Access,
    /// Of what it loads or stores.
    pub ty: Type,
    pub is_store: bool,
}

impl Touch {
    /// Whether it is a load that may take hundreds of cycles.
    pub fn is_slow_load(&self) -> bool {
        !self.is_store && matches!(self.space, Space::Global | Space::Generic)
    }

    /// The registers that its value takes.
    pub fn words(&self) -> u32 {
        self.access.bytes.div_ceil(4).try_into().unwrap_or(u32::MAX)
    }
}

impl<'a> Survey<'a> {
    pub fn new(function: &'a Function) -> Survey<'a> {
        let (flow, users) = (Flow::compute(&function.cfg), function.users());
        let (endless, equivalents) = (OnceCell::new(), function.cfg.map(OnceCell::new()));
        Survey { function, flow, users, aliasing: Aliasing::new(function), endless, equivalents }
    }

    /// None if the function has no loop.
    pub fn of_loops(function: &'a Function) -> Option<Survey<'a>> {
        function.has_loop().then(|| Survey::new(function))
    }

    /// The later loops come first, so that what is made for one is in place before an earlier one, whose
    /// results it may read, is copied.
    pub fn bodies(&self) -> Vec<Body> {
        let order: Vec<Block> = self.flow.dfs.reverse_postorder().collect();
        let loops = order
            .iter()
            .enumerate()
            .rev()
            .filter_map(|(at, &block)| Some((at, self.flow.loops.headed_by(block)?)));
        loops
            .take(limits::MEMORY_LOOPS)
            .filter_map(|(at, id)| self.body(id, &order[at..]))
            .collect()
    }

    fn body(&self, id: Loop, from_header: &[Block]) -> Option<Body> {
        let (cfg, loops) = (&self.function.cfg, &self.flow.loops);
        let is_inside = |block: &Block| loops.contains(id, *block);
        let blocks: Vec<Block> = from_header.iter().copied().filter(is_inside).collect();
        let (&[latch], &[a, b]) = (&loops[id].latches[..], cfg.predecessors(blocks[0])) else {
            return None;
        };
        let leaves = |block: &&Block| !cfg.successors(**block).iter().all(is_inside);
        // A block that never runs may jump into the middle.
        let is_plain =
            blocks[1..].iter().all(|&block| cfg.predecessors(block).iter().all(is_inside))
                && blocks.iter().all(|&block| self.flow.acyclic.cycle_of(block).is_none())
                && self.instructions(&blocks).count() <= limits::LOOP_INSTRUCTIONS;
        is_plain.then(|| Body {
            id,
            entry: if a == latch { b } else { a },
            latch,
            is_innermost: blocks[1..].iter().all(|&block| loops.headed_by(block).is_none()),
            has_one_exit: blocks.iter().filter(leaves).eq([&latch]),
            blocks,
        })
    }

    /// The most trips of a loop that makes those which are left after LLVM has unrolled another. It is no proof.
    pub fn remainder_trips(&self, body: &Body) -> Option<u32> {
        let function = self.function;
        let test = ExitTest::find(function, &self.flow, body.id, body.latch)?;
        let bound = &function[test.right];
        let mask = function
            .integer(*bound.operands.get(1)?)
            .filter(|mask| REMAINDER_MASKS.contains(mask))?;
        (test.relation == Relation::NotEqual && matches!(bound.op, Op::Binary(Binary::And, _)))
            .then_some(mask as u32)
    }

    /// Whether its latch tests a counter that moves by a constant.
    pub fn has_constant_step(&self, body: &Body) -> bool {
        let test = ExitTest::find(self.function, &self.flow, body.id, body.latch);
        test.is_some_and(|test| {
            self.function[test.left].operands.iter().any(|&it| self.function.integer(it).is_some())
        })
    }

    /// Whether it may not be unrolled, though LLVM has not unrolled it either: its counter moves by one.
    pub fn is_rolled_by_author(&self, blocks: &[Block]) -> bool {
        let function = self.function;
        let branch = &function[function.terminator(blocks[blocks.len() - 1])];
        let counts_by_one = |phi: Value| {
            function[phi].operands.iter().any(|&next| {
                function[next].operands.iter().any(|&it| function.integer(it) == Some(1))
            })
        };
        matches!(branch.op, Op::Branch { has_fixed_unrolling: true, .. })
            && function.phis(blocks[0]).any(counts_by_one)
    }

    /// Whether a block heads a loop that may never end, or is in a cycle that is no loop.
    pub fn may_stay_in(&self, block: Block) -> bool {
        let Survey { function, flow, .. } = self;
        let endless = self.endless.get_or_init(|| {
            let exiting = flow.loops.exiting(&function.cfg, &flow.dfs);
            let endless = flow
                .loops
                .ids()
                .filter(|&id| trips(function, flow, id, &exiting[id]) == Trips::Unknown);
            endless.map(|id| flow.loops[id].header).collect()
        });
        endless.contains(&block) || flow.acyclic.cycle_of(block).is_some()
    }

    /// A block's nearest dominator in the same loop, if that is sure to lead to it.
    pub fn equivalent_above(&self, end: Block) -> Option<Block> {
        *self.equivalents[end].get_or_init(|| {
            let Survey { function, flow, .. } = self;
            let own_loop = |block| flow.loops.around(block).next();
            let dominators = std::iter::successors(flow.dominators.idom(end), |&block| {
                flow.dominators.idom(block)
            });
            let start =
                dominators.take(MAX_BETWEEN).find(|&block| own_loop(block) == own_loop(end))?;
            let (mut seen, mut pending) =
                (FxHashSet::from_iter([end]), function.cfg.successors(start).to_vec());
            while let Some(block) = pending.pop() {
                if !seen.insert(block) {
                    continue;
                }
                let successors = function.cfg.successors(block);
                let may_stray = block == start
                    || successors.is_empty()
                    || self.may_stay_in(block)
                    || !flow.dominators.dominates(start, block);
                if may_stray || seen.len() > MAX_BETWEEN {
                    return None;
                }
                pending.extend(successors);
            }
            flow.acyclic.cycle_of(end).is_none().then_some(start)
        })
    }

    pub fn static_work(&self) -> f64 {
        self.function.static_work(&self.flow)
    }

    pub fn spaces(&self) -> &IndexVec<Value, Space> {
        &self.aliasing.spaces
    }

    pub fn is_pure(&self, at: Value) -> bool {
        self.function.effect(at) == Effect::None
    }

    /// Whether it gives the same result wherever it runs, and cannot trap.
    pub fn may_speculate(&self, at: Value) -> bool {
        let (function, data) = (self.function, &self.function[at]);
        match &data.op {
            _ if combines(function, at) => false,
            Op::Binary(Binary::Divide { .. } | Binary::Remainder { .. }, _) => {
                function.integer(data.operands[1]).is_some_and(|divisor| divisor > 0)
            }
            Op::Select => !matches!(data.ty.scalar(), Type::Float(_)),
            Op::Call(call) => {
                function.intrinsic(at).is_some_and(|name| match register_read_by(name) {
                    Some(register) => special_register(register).is_some(),
                    None => call.behaviour.variation == Variation::Arithmetic && self.is_pure(at),
                })
            }
            Op::Binary(..)
            | Op::Truncate
            | Op::Extend { .. }
            | Op::Compare(_)
            | Op::Derive(_)
            | Op::Compute(_) => true,
            Op::PointerToInteger | Op::IntegerToPointer | Op::Freeze => true,
            _ => false,
        }
    }

    /// Whether it loads a field of a kernel's parameter, which it may do anywhere.
    pub fn is_parameter(&self, at: Value) -> bool {
        let function = self.function;
        let Op::Load(Access { bytes, align, is_ordered: false, .. }) = function[at].op else {
            return false;
        };
        let place = Place::of(function, function[at].operands[0]);
        function.is_kernel
            && function[place.base].op == Op::Argument(Passing::ReadOnlyCopy)
            && place.terms.is_empty()
            && (function.layouts[place.base.index()].zip(u64::try_from(place.constant).ok()))
                .is_some_and(|(layout, offset)| {
                    offset + bytes <= layout.bytes
                        && align <= layout.align
                        && offset.is_multiple_of(align.into())
                })
    }

    pub fn is_in(&self, id: Loop, value: Value) -> bool {
        self.function[value].block.is_some_and(|block| self.flow.loops.contains(id, block))
    }

    pub fn instructions(&self, blocks: &[Block]) -> impl Iterator<Item = Value> {
        blocks.iter().flat_map(|&block| self.function.instructions(block))
    }

    /// Whether the order of two accesses may matter, for all that is known without a test.
    pub fn may_conflict(&self, a: &Touch, b: &Touch) -> bool {
        let target = |touch: &Touch| self.aliasing.target(touch.pointer);
        (a.is_store || b.is_store)
            && !a.access.is_invariant
            && !b.access.is_invariant
            && self.aliasing.may_meet(&target(a), &target(b))
    }

    /// Whether a load may run before an instruction that it followed.
    pub fn may_pass(&self, load: &Touch, other: Value) -> bool {
        match (self.function.effect(other), self.touch(other)) {
            (_, Some(other)) => !self.may_conflict(load, &other),
            (Effect::None | Effect::Hint, _) => true,
            (Effect::Lifetime, _) => load.space == Space::Global,
            (Effect::Access(access), _) => {
                access.kind == AccessKind::Update && load.access.is_invariant
            }
            (Effect::Wait, _) => load.access.is_invariant,
            _ => false,
        }
    }

    pub fn touch(&self, at: Value) -> Option<Touch> {
        let (function, data) = (self.function, &self.function[at]);
        let (Effect::Access(plain), &(Op::Load(access) | Op::Store(access))) =
            (function.effect(at), &data.op)
        else {
            return None;
        };
        let (pointer, is_store) = (plain.pointer, plain.writes());
        let ty = if is_store { function[data.operands[0]].ty } else { data.ty };
        let space = self.aliasing.spaces[pointer];
        plain.is_plain().then_some(Touch { at, pointer, space, access, ty, is_store })
    }
}
