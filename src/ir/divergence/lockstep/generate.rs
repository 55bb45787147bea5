//! Seeded random kernels: nested loops with several exits and latches, side entries that make them
//! irreducible, wrapping arithmetic, memory and warp operations.

use index_vec::IndexVec;

use crate::effects::calls::Behaviour;
use crate::gpu::Space;
use crate::graph::{Block, Cfg, Flow};
use crate::ir::{
    Access, Binary, Call, Callee, Function, Offsets, Op, Passing, Relation, Slot, Type, Value,
    ValueData, Wraps,
};

const WORD: Type = Type::WORD;
const ACCESS: Access = Access {
    bytes: 4,
    align: 4,
    is_ordered: false,
    is_atomic: false,
    is_invariant: false,
    holds_bit: false,
};
/// A number, a global pointer, and then the constants.
const ARGUMENTS: usize = 2;
const CONSTANTS: [i64; 10] = [0, 1, 2, 3, 5, 31, 32, -1, 0x7fff_fff0, -32];

pub struct Program {
    pub function: Function,
    /// For a loop's header, its last block. All edges go forwards, or back to a header around them.
    pub loop_ends: IndexVec<Block, Option<Block>>,
}

pub fn program(seed: u64) -> Program {
    let mut rng = fastrand::Rng::with_seed(seed);
    let (cfg, loop_ends) = control_flow(&mut rng);
    let Flow { dominators, .. } = Flow::compute(&cfg);
    let mut builder =
        Builder { rng, values: IndexVec::new(), block: None, scope: vec![Value::new(0)] };
    builder.push(Op::Argument(Passing::Direct), WORD, &[]);
    builder.push(Op::Argument(Passing::Direct), Type::Pointer(Space::Generic), &[]);
    CONSTANTS.iter().for_each(|&number| _ = builder.push(Op::Integer(number), WORD, &[]));

    let (mut scopes, mut ranges) = (cfg.map(vec![]), IndexVec::new());
    let stack = builder.values.next_idx();
    for block in cfg.blocks() {
        let start = builder.values.len();
        builder.block = Some(block);
        if let Some(idom) = dominators.idom(block) {
            builder.scope.clone_from(&scopes[idom]);
            for _ in 0..builder.rng.usize(..3) {
                let phi = builder.push(Op::Phi(cfg.predecessors(block).to_vec()), WORD, &[]);
                builder.scope.push(phi);
            }
        } else {
            builder.push(
                Op::Alloca(Slot { bytes: None, align: 4 }),
                Type::Pointer(Space::Generic),
                &[],
            );
        }
        (0..builder.rng.usize(..6)).for_each(|_| builder.statement(stack));
        let targets = cfg.successors(block).to_vec();
        let condition: Vec<Value> =
            (targets.len() > 1).then(|| builder.condition()).into_iter().collect();
        let op = if targets.is_empty() {
            Op::Return
        } else {
            Op::Branch {
                targets,
                cases: vec![],
                loop_must_progress: false,
                has_fixed_unrolling: false,
                expected_trips: None,
            }
        };
        builder.push(op, Type::Void, &condition);
        scopes[block].clone_from(&builder.scope);
        ranges.push(start..builder.values.len());
    }
    for value in builder.values.indices() {
        if let Op::Phi(predecessors) = builder.values[value].op.clone() {
            for from in predecessors {
                builder.scope.clone_from(&scopes[from]);
                let operand = builder.operand();
                builder.values[value].operands.push(operand);
            }
        }
    }
    let function = Function {
        name: format!("seed {seed}"),
        is_kernel: true,
        must_progress: seed.is_multiple_of(5),
        is_private: false,
        block_shape: None,
        cfg,
        values: builder.values,
        blocks: ranges,
        variables: IndexVec::new(),
        parts: Default::default(),
        layouts: vec![],
        bounds: Default::default(),
        flushes_to_zero: false,
        has_short_pointers: false,
        has_fixed_arithmetic: false,
        restricted: vec![],
    };
    Program { function, loop_ends }
}

fn control_flow(rng: &mut fastrand::Rng) -> (Cfg, IndexVec<Block, Option<Block>>) {
    let count = rng.usize(3..14);
    let allows_side_entries = rng.u8(..4) == 0;
    let mut loops: Vec<(usize, usize)> = vec![];
    for header in 1..count - 1 {
        let limit = loops
            .iter()
            .map(|&(_, end)| end)
            .filter(|&end| end >= header)
            .min()
            .unwrap_or(count - 1);
        if rng.u8(..4) == 0 && header < limit {
            loops.push((header, rng.usize(header..limit)));
        }
    }
    let mut edges = vec![];
    for from in 0..count - 1 {
        let around: Vec<_> =
            loops.iter().filter(|&&(header, end)| header <= from && from <= end).collect();
        let forward = rng.usize(from + 1..count.min(from + 6));
        let is_side_entry =
            loops.iter().any(|&(header, end)| from < header && header < forward && forward <= end);
        let other = match around.last() {
            Some(&&(header, end)) if end == from => header,
            Some(_) if rng.u8(..5) == 0 => around[rng.usize(..around.len())].0,
            _ if is_side_entry && !allows_side_entries => from + 1,
            _ => forward,
        };
        edges.extend(if rng.bool() {
            [(from, from + 1), (from, other)]
        } else {
            [(from, other), (from, from + 1)]
        });
    }
    let end_of =
        |block| loops.iter().find(|&&(header, _)| header == block).map(|&(_, end)| Block::new(end));
    (Cfg::from_edges(count, &edges), (0..count).map(end_of).collect())
}

struct Builder {
    rng: fastrand::Rng,
    values: IndexVec<Value, ValueData>,
    block: Option<Block>,
    /// The 32-bit values that dominate the next instruction.
    scope: Vec<Value>,
}

impl Builder {
    fn push(&mut self, op: Op, ty: Type, operands: &[Value]) -> Value {
        let has_side_effects = matches!(op, Op::Store { .. });
        self.values.push(ValueData {
            operands: operands.into(),
            block: self.block,
            has_side_effects,
            ..ValueData::new(op, ty)
        })
    }

    fn constant(number: i64) -> Value {
        Value::new(ARGUMENTS + CONSTANTS.iter().position(|&known| known == number).unwrap())
    }

    fn operand(&mut self) -> Value {
        match self.rng.u8(..4) {
            0 => Builder::constant(self.rng.choice(CONSTANTS).unwrap()),
            1 => self.scope[self.rng.usize(..self.scope.len())],
            _ => self.scope[self.rng.usize(self.scope.len().saturating_sub(4)..self.scope.len())],
        }
    }

    fn call(&mut self, name: &str, operands: &[Value]) -> Value {
        let name = format!("llvm.nvvm.{name}");
        let call = Call {
            behaviour: Behaviour::of_intrinsic(&name),
            callee: Callee::Intrinsic(name).into(),
            align: 1,
            is_convergent: !operands.is_empty(),
            reads_memory: false,
            writes_memory: false,
            arguments: vec![],
            adds_no_divergence: false,
        };
        self.push(Op::Call(Box::new(call)), WORD, &[operands, &[Builder::constant(0)]].concat())
    }

    fn binary(&mut self, kind: Binary, left: Value, right: Value) -> Value {
        self.push(Op::Binary(kind, Wraps::default()), WORD, &[left, right])
    }

    /// Often a test of low bits, which goes both ways and lets loops end.
    fn condition(&mut self) -> Value {
        let (mut left, mut right, signed) = (self.operand(), self.operand(), self.rng.bool());
        let mut relation = self
            .rng
            .choice([Relation::Less { signed }, Relation::GreaterOrEqual { signed }])
            .unwrap();
        if self.rng.u8(..3) > 0 {
            let sum = self.binary(Binary::Add, left, right);
            (left, right) =
                (self.binary(Binary::And, sum, Builder::constant(3)), Builder::constant(1));
            relation = Relation::Greater { signed };
        }
        self.push(Op::Compare(relation), Type::Integer(1), &[left, right])
    }

    fn address(&mut self, stack: Value) -> Value {
        let (mut base, pointer) = (Value::new(1), Type::Pointer(Space::Generic));
        if self.rng.u8(..4) == 0 {
            let condition = self.condition();
            base = self.push(Op::Select, pointer, &[condition, stack, base]);
        }
        let (mut index, signed) = (self.operand(), self.rng.bool());
        if self.rng.bool() {
            index = self.push(Op::Extend { signed }, Type::Integer(64), &[index]);
        }
        self.push(Op::Derive(Offsets { scales: vec![4], fields: 0 }), pointer, &[base, index])
    }

    fn statement(&mut self, stack: Value) {
        use Binary::{Add, And, Divide, Multiply, Remainder, ShiftLeft, ShiftRight, Sub, Xor};
        let (a, b, signed, full) =
            (self.operand(), self.operand(), self.rng.bool(), Builder::constant(-1));
        let value = match self.rng.u8(..20) {
            0..4 => {
                let register = self
                    .rng
                    .choice(["tid.x", "tid.x", "tid.y", "laneid", "ctaid.x", "ntid.x"])
                    .unwrap();
                self.call(&format!("read.ptx.sreg.{register}"), &[])
            }
            4..13 => {
                let kind = self.rng.choice([Add, Add, Add, Add, Sub, Multiply, And, Xor]).unwrap();
                // The interpreter gives up on a program that breaks such a promise.
                let wraps = Wraps {
                    never_signed: self.rng.u8(..4) == 0,
                    never_unsigned: self.rng.u8(..12) == 0,
                };
                self.push(
                    Op::Binary(
                        kind,
                        if matches!(kind, And | Xor) { Wraps::default() } else { wraps },
                    ),
                    WORD,
                    &[a, b],
                )
            }
            13 | 14 => {
                let kinds = [
                    (ShiftLeft, 2),
                    (ShiftRight { signed }, 5),
                    (Divide { signed }, 32),
                    (Remainder { signed }, 32),
                ];
                let (kind, by) = self.rng.choice(kinds).unwrap();
                self.binary(kind, a, Builder::constant(by))
            }
            15 => {
                let condition = self.condition();
                self.push(Op::Select, WORD, &[condition, a, b])
            }
            16 | 17 => {
                let address = self.address(stack);
                self.push(Op::Load(ACCESS), WORD, &[address])
            }
            18 => {
                let address = self.address(stack);
                self.push(Op::Store(ACCESS), Type::Void, &[a, address]);
                return;
            }
            _ if signed => self.call("redux.sync.add", &[a, full]),
            _ => self.call("shfl.sync.idx.i32", &[full, a, b, Builder::constant(31)]),
        };
        self.scope.push(value);
    }
}
