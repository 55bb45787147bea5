//! Runs two blocks of threads in lock step, with the most reconvergence there can be: the threads
//! that are furthest behind go next, and those that go round a loop wait for the rest at its end.

use std::collections::BTreeMap;

use index_vec::IndexVec;

use super::generate::Program;
use crate::graph::{Block, Cfg};
use crate::ir::{Binary, Function, Op, Relation, Sweep, Type, Value};

const MAX_STEPS: usize = 150;
const STACK: i64 = 1 << 50;
const DONE: usize = usize::MAX;

#[derive(Clone, Copy)]
pub struct Thread {
    pub block: u32,
    pub index: u32,
}

type Observer<'a> = &'a mut dyn FnMut(Value, &[(Thread, i64)]);

struct State {
    id: Thread,
    /// Twice the next block's number; or odd, just past a loop's last block.
    turn: usize,
    edge: (Block, Block),
    values: IndexVec<Value, i64>,
    /// Addresses and values, in order.
    stores: Vec<(i64, i64)>,
}

pub fn wrap(number: i64, bits: u32) -> i64 {
    number << (64 - bits) >> (64 - bits)
}

/// `observe` sees each value that threads compute together. Returns each thread's stores, unless
/// the program runs too long or overflows where it promised not to.
pub fn run(
    program: &Program,
    shape: [u32; 3],
    seed: u64,
    sweep: Option<&Sweep>,
    observe: Observer,
) -> Option<Vec<Vec<(i64, i64)>>> {
    let function = &program.function;
    let start = function.values.indices().map(|value| {
        function.integer(value).unwrap_or((seed % 7 + 1024 * value.index() as u64) as i64)
    });
    let start: IndexVec<Value, i64> = start.collect();
    let ids = (0..2)
        .flat_map(|block| (0..shape.iter().product()).map(move |index| Thread { block, index }));
    let mut threads: Vec<State> = ids
        .map(|id| State {
            id,
            turn: 0,
            edge: (Cfg::ENTRY, Cfg::ENTRY),
            values: start.clone(),
            stores: vec![],
        })
        .collect();
    for _ in 0..MAX_STEPS {
        let turn = threads.iter().map(|thread| thread.turn).min()?;
        let mut active: Vec<&mut State> =
            threads.iter_mut().filter(|thread| thread.turn == turn).collect();
        if turn == DONE {
            return Some(threads.into_iter().map(|thread| thread.stores).collect());
        } else if turn % 2 == 1 {
            active.iter_mut().for_each(|thread| thread.turn = 2 * thread.edge.1.index());
            continue;
        }
        let block = Block::new(turn / 2);
        // A block's phis all read before any of them writes.
        let mut results: BTreeMap<Value, Vec<(Thread, i64)>> = BTreeMap::new();
        for value in function
            .instructions(block)
            .filter(|value| sweep.is_none_or(|s| !s.dead.contains(value)))
        {
            if !matches!(function[value].op, Op::Phi(_)) {
                commit(&mut active, &mut results, observe);
            }
            let computed = active.iter().map(|thread| {
                Some((thread.id, evaluate(function, value, thread, &active, shape)?))
            });
            results.insert(value, computed.collect::<Option<_>>()?);
            if let (Op::Store { .. }, &[stored, address]) =
                (&function[value].op, &function[value].operands[..])
            {
                active.iter_mut().for_each(|thread| {
                    thread.stores.push((thread.values[address], thread.values[stored]))
                });
            }
        }
        commit(&mut active, &mut results, observe);
        let jump = sweep.and_then(|sweep| sweep.jumps.iter().find(|jump| jump.0 == block));
        for thread in active {
            let taken = function
                .cfg
                .successors(block)
                .get(thread.values[function.terminator(block)] as usize);
            thread.turn = match jump.map(|jump| jump.1).or(taken.copied()) {
                None => DONE,
                Some(next) => {
                    thread.edge = (block, next);
                    program.loop_ends[next]
                        .filter(|_| next <= block)
                        .map_or(2 * next.index(), |end| 2 * end.index() + 1)
                }
            };
        }
    }
    None
}

fn commit(
    active: &mut [&mut State],
    results: &mut BTreeMap<Value, Vec<(Thread, i64)>>,
    observe: Observer,
) {
    for (value, numbers) in std::mem::take(results) {
        observe(value, &numbers);
        active
            .iter_mut()
            .zip(numbers)
            .for_each(|(thread, (_, number))| thread.values[value] = number);
    }
}

/// A branch's value is the index of the successor that it takes.
fn evaluate(
    function: &Function,
    value: Value,
    thread: &State,
    active: &[&mut State],
    shape: [u32; 3],
) -> Option<i64> {
    let data = &function[value];
    let signed = |index: usize| thread.values[data.operands[index]];
    let read = |index: usize, is_signed: bool| {
        i128::from(if is_signed { signed(index) } else { signed(index) & 0xffff_ffff })
    };
    let Thread { block, index } = thread.id;
    let warp = || {
        active.iter().filter(|other| other.id.block == block && other.id.index / 32 == index / 32)
    };
    let number = match data.op {
        Op::Phi(_) => {
            thread.values[function.incoming(value).find(|&(_, from)| from == thread.edge.0)?.0]
        }
        Op::Binary(kind, wraps) => {
            let exact = |is_signed| match kind {
                Binary::Add => read(0, is_signed) + read(1, is_signed),
                Binary::Sub => read(0, is_signed) - read(1, is_signed),
                Binary::Multiply => read(0, is_signed) * read(1, is_signed),
                Binary::And => read(0, false) & read(1, false),
                Binary::Or => read(0, false) | read(1, false),
                Binary::Xor => read(0, false) ^ read(1, false),
                Binary::ShiftLeft => read(0, false) << signed(1),
                Binary::ShiftRight { signed } => read(0, signed) >> read(1, signed),
                Binary::Divide { signed } => read(0, signed) / read(1, signed),
                Binary::Remainder { signed } => read(0, signed) % read(1, signed),
            };
            let overflows = wraps.never_signed && i32::try_from(exact(true)).is_err()
                || wraps.never_unsigned && u32::try_from(exact(false)).is_err();
            (!overflows).then_some(exact(true) as i64)?
        }
        Op::Compare(Relation::Less { signed }) => (read(0, signed) < read(1, signed)).into(),
        Op::Compare(Relation::Greater { signed }) => (read(0, signed) > read(1, signed)).into(),
        Op::Compare(Relation::GreaterOrEqual { signed }) => {
            (read(0, signed) >= read(1, signed)).into()
        }
        Op::Select => signed(if signed(0) != 0 { 1 } else { 2 }),
        Op::Extend { signed } => read(0, signed) as i64,
        Op::Derive(_) => signed(0) + 4 * signed(1),
        Op::Alloca(_) => STACK,
        // A stack holds the thread's own data. Global memory is as another warp may have left it.
        Op::Load { .. } if signed(0) > STACK / 2 => {
            i64::from(index) * 3 + thread.stores.len() as i64
        }
        Op::Load { .. } => signed(0) / 4 % 11 + i64::from(index / 32 + block),
        Op::Branch { .. } => data.operands.first().map_or(0, |_| (signed(0) == 0).into()),
        Op::Call(_) => match function
            .intrinsic(value)?
            .rsplit_once("sreg.")
            .map_or("", |(_, register)| register)
        {
            "tid.x" => (index % shape[0]).into(),
            "tid.y" => (index / shape[0] % shape[1]).into(),
            "laneid" => (index % 32).into(),
            "ctaid.x" => block.into(),
            "ntid.x" => shape[0].into(),
            // The missing lanes of a partial warp would make these undefined; they count as 0.
            _ if data.operands.len() == 3 => {
                warp().map(|other| other.values[data.operands[0]]).sum()
            }
            _ => warp()
                .find(|other| i64::from(other.id.index % 32) == signed(2) & 31)
                .map_or(0, |other| other.values[data.operands[1]]),
        },
        _ => 0,
    };
    Some(if let Type::Integer(bits) = data.ty { wrap(number, bits) } else { number })
}
