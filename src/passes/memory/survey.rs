//! What the passes on memory need to know of a function: its loops, and what each instruction does to memory.

use index_vec::IndexVec;

use crate::gpu::{Space, asm};
use crate::graph::{Block, Flow, Loop};
use crate::ir::{Access, Callee, Function, Op, Type, Users, Value, spaces};
use crate::options::limits;

pub struct Survey<'a> {
    pub function: &'a Function,
    pub flow: Flow,
    pub users: Users,
    spaces: IndexVec<Value, Space>,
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

pub enum Conduct {
    /// It may be copied, and any access may pass it.
    Harmless,
    Plain(Touch),
    /// An `atomicrmw`.
    Update,
    /// A barrier, a fence, a volatile access, anything that threads do together, or anything unknown.
    Ordered,
}

impl Touch {
    /// Whether it is a load that may take hundreds of cycles.
    pub fn is_slow_load(&self) -> bool {
        !self.is_store && matches!(self.space, Space::Global | Space::Generic)
    }

    /// Whether the order of the two may matter, for all that their kinds say.
    pub fn may_conflict(&self, other: &Touch) -> bool {
        (self.is_store || other.is_store)
            && self.space.overlaps(other.space)
            && !self.access.is_invariant
            && !other.access.is_invariant
    }

    /// The registers that its value takes.
    pub fn words(&self) -> u32 {
        self.access.bytes.div_ceil(4).try_into().unwrap_or(u32::MAX)
    }

    /// Whether this load may run before an instruction that it followed.
    pub fn may_pass(&self, other: &Conduct) -> bool {
        match other {
            Conduct::Harmless => true,
            Conduct::Plain(other) => !self.may_conflict(other),
            Conduct::Update => self.access.is_invariant,
            Conduct::Ordered => false,
        }
    }
}

impl<'a> Survey<'a> {
    pub fn new(function: &'a Function) -> Survey<'a> {
        let (flow, users) = (Flow::compute(&function.cfg), function.users());
        Survey { function, flow, users, spaces: spaces(function) }
    }

    /// None if the function has no loop.
    pub fn of_loops(function: &'a Function) -> Option<Survey<'a>> {
        let cfg = &function.cfg;
        let goes_back = |block: Block| cfg.successors(block).iter().any(|&next| next <= block);
        cfg.blocks().any(goes_back).then(|| Survey::new(function))
    }

    /// The innermost loops that have one way in and one latch, which alone leaves them. Each has its blocks
    /// from the header to the latch. The later loops come first, so that what is made for one is in place
    /// before an earlier one, whose results it may read, is copied.
    pub fn simple_loops(&self) -> Vec<(Loop, Vec<Block>)> {
        let (cfg, loops) = (&self.function.cfg, &self.flow.loops);
        let order: Vec<Block> = self.flow.dfs.reverse_postorder().collect();
        let mut bodies = loops.map(Some(vec![]));
        for parent in loops.ids().filter_map(|id| loops[id].parent) {
            bodies[parent] = None;
        }
        for &block in &order {
            if let Some(body) = loops.around(block).next().and_then(|id| bodies[id].as_mut()) {
                body.push(block);
            }
        }
        let is_simple = |(id, body): &(Loop, Vec<Block>)| {
            let stays = |&block: &Block| {
                cfg.successors(block).iter().all(|&next| loops.contains(*id, next))
            };
            let (rest, latch) = body.split_at(body.len() - 1);
            cfg.predecessors(body[0]).len() == 2
                && loops[*id].latches == latch
                && rest.iter().all(stays)
                && !latch.iter().all(stays)
                && body.iter().all(|&block| self.flow.acyclic.cycle_of(block).is_none())
        };
        let ids = order.iter().rev().filter_map(|&block| loops.headed_by(block));
        let innermost = ids.filter_map(|id| Some((id, bodies[id].take()?)));
        innermost.filter(is_simple).take(limits::MEMORY_LOOPS).collect()
    }

    pub fn is_in(&self, id: Loop, value: Value) -> bool {
        self.function[value].block.is_some_and(|block| self.flow.loops.contains(id, block))
    }

    pub fn instructions(&self, blocks: &[Block]) -> impl Iterator<Item = Value> {
        blocks.iter().flat_map(|&block| self.function.instructions(block))
    }

    pub fn conduct(&self, at: Value) -> Conduct {
        let data = &self.function[at];
        let plain = |access, pointer, ty, is_store| {
            Conduct::Plain(Touch { at, pointer, space: self.spaces[pointer], access, ty, is_store })
        };
        match &data.op {
            Op::Load(access) if !access.is_ordered => {
                plain(*access, data.operands[0], data.ty, false)
            }
            Op::Store(access) if !access.is_ordered => {
                plain(*access, data.operands[1], self.function[data.operands[0]].ty, true)
            }
            Op::Call(call) => {
                let is_unique = match &*call.callee {
                    Callee::Asm { text, .. } => !asm::may_be_repeated(text),
                    _ => false,
                };
                let is_ordered = data.has_side_effects
                    || call.reads_memory
                    || call.is_convergent
                    || call.behaviour.hides_accesses;
                if is_ordered || is_unique { Conduct::Ordered } else { Conduct::Harmless }
            }
            Op::Atomic(Some(_)) => Conduct::Update,
            Op::Load(_)
            | Op::Store(_)
            | Op::Atomic(None)
            | Op::Alloca(_)
            | Op::NextArgument
            | Op::Other => Conduct::Ordered,
            _ => Conduct::Harmless,
        }
    }
}
