//! Integers that depend only on the thread's place in its block, worked out for every thread.
//!
//! This needs the block's shape. It then settles `tid.x / 32`, comparisons on warp boundaries and
//! swizzles alike, without a rule for any of them.

use std::rc::Rc;

use index_vec::IndexVec;

use crate::gpu::{BlockShape, Coordinate, Level};
use crate::graph::Flow;
use crate::ir::{Binary, Function, Op, Relation, Type, Value};
use crate::options::limits;

pub const WARP: usize = 32;

/// The low `bits` of a number, as a signed or an unsigned one.
pub fn read(number: i64, bits: u32, signed: bool) -> i128 {
    let high = number << (64 - bits);
    if signed { (high >> (64 - bits)).into() } else { (high as u64 >> (64 - bits)).into() }
}

pub struct Threads {
    pub shape: Option<BlockShape>,
    /// There is a shape, but the tables would be too large.
    pub is_shape_ignored: bool,
    /// By linear thread index, sign-extended.
    tables: IndexVec<Value, Option<Rc<[i64]>>>,
}

impl Threads {
    pub fn compute(function: &Function, flow: &Flow, shape: Option<BlockShape>) -> Threads {
        let is_shape_ignored = shape.is_some_and(|shape| {
            shape.threads() * function.values.len() > limits::THREAD_TABLE_ENTRIES
        });
        let shape = shape.filter(|_| !is_shape_ignored);
        let mut threads = Threads { shape, is_shape_ignored, tables: function.map(None) };
        if let Some(shape) = shape {
            for value in flow.dfs.reverse_postorder().flat_map(|block| function.instructions(block))
            {
                threads.tables[value] = threads.tabulate(function, shape, value);
            }
        }
        threads
    }

    pub fn table(&self, value: Value) -> Option<&Rc<[i64]>> {
        self.tables[value].as_ref()
    }

    pub fn level(&self, value: Value) -> Option<Level> {
        let table = self.table(value)?;
        let agree =
            |size| table.chunks(size).all(|group| group.iter().all(|&entry| entry == group[0]));
        Some(match (agree(table.len()), agree(WARP)) {
            (true, _) => Level::Grid,
            (_, true) => Level::Warp,
            _ => Level::Divergent,
        })
    }

    fn tabulate(&self, function: &Function, shape: BlockShape, value: Value) -> Option<Rc<[i64]>> {
        let data = &function[value];
        let width = |value: Value| {
            if let Type::Integer(bits @ ..=64) = function[value].ty { Some(bits) } else { None }
        };
        let (bits, sizes) = (width(value)?, shape.0.map(i128::from));
        let coordinate = function.behaviour(value).coordinate;
        let entry = |thread: usize| {
            let operand = |index: usize, signed: bool| {
                let operand = data.operands[index];
                let number =
                    function.integer(operand).or_else(|| Some(self.table(operand)?[thread]))?;
                Some(read(number, width(operand)?, signed))
            };
            let number = match (coordinate, &data.op) {
                (Some(Coordinate::Thread(axis)), _) => {
                    thread as i128 / sizes[..axis].iter().product::<i128>() % sizes[axis]
                }
                (Some(Coordinate::Size(axis)), _) => sizes[axis],
                (Some(Coordinate::Lane), _) => (thread % WARP) as i128,
                (_, &Op::Binary(kind, _)) => binary(kind, bits, operand)?,
                (_, &Op::Compare(relation)) => compare(relation, operand)?.into(),
                (_, Op::Select) => operand(if operand(0, false)? != 0 { 1 } else { 2 }, true)?,
                (_, &Op::Extend { signed }) => operand(0, signed)?,
                (_, Op::Truncate | Op::Freeze) => operand(0, true)?,
                _ => return None,
            };
            Some(read(number as i64, bits, true) as i64)
        };
        (0..shape.threads()).map(entry).collect()
    }
}

/// None where the result is poison or undefined.
pub fn binary(
    kind: Binary,
    bits: u32,
    operand: impl Fn(usize, bool) -> Option<i128>,
) -> Option<i128> {
    let signed = matches!(
        kind,
        Binary::ShiftRight { signed: true }
            | Binary::Divide { signed: true }
            | Binary::Remainder { signed: true }
    );
    let (a, b) = (operand(0, signed)?, operand(1, signed)?);
    let shift = (0..i128::from(bits)).contains(&b).then_some(b);
    match kind {
        Binary::Add => Some(a + b),
        Binary::Sub => Some(a - b),
        Binary::Multiply => Some(a.wrapping_mul(b)),
        Binary::And => Some(a & b),
        Binary::Or => Some(a | b),
        Binary::Xor => Some(a ^ b),
        Binary::ShiftLeft => Some(a << shift?),
        Binary::ShiftRight { .. } => Some(a >> shift?),
        Binary::Divide { .. } => a.checked_div(b),
        Binary::Remainder { .. } => a.checked_rem(b),
    }
}

pub fn compare(relation: Relation, operand: impl Fn(usize, bool) -> Option<i128>) -> Option<bool> {
    let order = |signed| Some(operand(0, signed)?.cmp(&operand(1, signed)?));
    Some(match relation {
        Relation::Equal => order(false)?.is_eq(),
        Relation::NotEqual => order(false)?.is_ne(),
        Relation::Less { signed } => order(signed)?.is_lt(),
        Relation::LessOrEqual { signed } => order(signed)?.is_le(),
        Relation::Greater { signed } => order(signed)?.is_gt(),
        Relation::GreaterOrEqual { signed } => order(signed)?.is_ge(),
    })
}
