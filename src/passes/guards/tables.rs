//! Does without constant tables of shared addresses.
//!
//! LLVM makes such a table of a `switch` that picks a buffer, and clang of a local array of
//! pointers. PTX cannot initialise one, since each kernel lays its shared memory out anew. A load
//! from a short table becomes a chain of selects, through which LLVM still sees the address space.
//! Any other use gets a copy on the stack. The table is cleared when its last use has gone.

use crate::gpu::calls::MemoryCall;
use crate::graph::Cfg;
use crate::ir::{
    Address, Binary, Edit, Editor, Function, Op, Place, Recipe, Relation, Type, Users, Value,
    Variable,
};
use crate::passes::ir_stage::Job;

/// The longest chain of selects.
const MAX_ENTRIES: u64 = 16;

/// What a function does with a table.
#[derive(Default)]
struct Uses {
    /// The constants that point into it, and their offsets.
    roots: Vec<(Value, i64)>,
    /// The instructions that compute a pointer into it.
    pointers: Vec<Value>,
    loads: Vec<Value>,
    /// It does more than load at offsets that `Place` can follow.
    is_irregular: bool,
    /// Its address may still be held when the function has returned.
    may_outlive: bool,
}

pub fn run(editor: &mut Editor, job: &mut Job) {
    let function = editor.function;
    for (table, data) in
        function.variables.iter_enumerated().filter(|(_, data)| data.holds_shared_address)
    {
        let users = function.users();
        let uses = Uses::find(function, &users, table);
        let is_short = |&load: &Value| data.bytes / step_of(function, load) <= MAX_ENTRIES;
        let is_generic = |&(root, _): &(Value, i64)| function[root].ty == Type::GENERIC;
        if data.is_private_constant && !uses.is_irregular && uses.loads.iter().all(is_short) {
            editor.step(
                "Selected",
                uses.loads.first().copied(),
                "picked a shared address in code, and not from a table",
            );
            for &load in &uses.loads {
                select_entry(editor, table, load);
            }
            for &pointer in &uses.pointers {
                editor.edit(Edit::Erase(pointer));
            }
        } else if data.is_private_constant && !uses.may_outlive && uses.roots.iter().all(is_generic)
        {
            editor.step("Copied", None, "built a table of shared addresses on the stack");
            let (mut code, align) =
                (editor.before(Value::new(function.blocks[Cfg::ENTRY].start)), data.align);
            let (address, value) = (
                code.make(Recipe::Slot { bytes: data.bytes, align }),
                code.make(Recipe::Initial(table)),
            );
            code.make(Recipe::Store { value, address, align });
            let copies: Vec<Value> =
                uses.roots.iter().map(|&(_, offset)| code.offset(address, offset)).collect();
            for (&(root, _), to) in uses.roots.iter().zip(copies) {
                editor.redirect(root, &users[root], to);
            }
        } else {
            job.warn("a variable starts with the address of shared memory, which ptxas will refuse; fill it in the kernel, or make it a local constant");
            continue;
        }
        editor.edit(Edit::ClearIfUnused(table));
    }
}

impl Uses {
    fn find(function: &Function, users: &Users, table: Variable) -> Uses {
        let mut uses = Uses::default();
        for (value, data) in function.values.iter_enumerated() {
            if let Op::Address(Address { variable, offset, .. }) = data.op
                && variable == table
            {
                uses.roots.push((value, offset.unwrap_or(0)));
                uses.is_irregular |= offset.is_none();
                uses.may_outlive |= offset.is_none();
            }
        }
        let (mut is_seen, mut pending) =
            (function.map(false), uses.roots.iter().map(|&(root, _)| root).collect::<Vec<_>>());
        while let Some(pointer) = pending.pop() {
            for &user in
                users[pointer].iter().filter(|&&user| !std::mem::replace(&mut is_seen[user], true))
            {
                let data = &function[user];
                match data.op {
                    Op::Load(_) => {
                        let base = &function[Place::of(function, pointer).base];
                        uses.is_irregular |= !matches!(base.op, Op::Address(_))
                            || matches!(data.ty, Type::Aggregate | Type::Vector { .. });
                        uses.loads.push(user);
                    }
                    Op::Derive(_) | Op::Phi(_) | Op::Select | Op::Freeze => {
                        uses.is_irregular |= !matches!(data.op, Op::Derive(_));
                        uses.pointers.push(user);
                        pending.push(user);
                    }
                    _ => {
                        let is_copied = matches!(
                            function.behaviour(user).memory,
                            Some(MemoryCall::Copy { .. })
                        );
                        // A kernel's stack lasts as long as all that it calls.
                        let is_lent = function.is_kernel && matches!(data.op, Op::Call(_));
                        uses.is_irregular = true;
                        uses.may_outlive |=
                            !(is_copied || is_lent || matches!(data.op, Op::Compare(_)));
                    }
                }
            }
        }
        uses
    }
}

/// The bytes between the offsets that a load may have.
fn step_of(function: &Function, load: Value) -> u64 {
    let scales = Place::of(function, function[load].operands[0])
        .terms
        .into_iter()
        .map(|(_, scale)| scale.unsigned_abs());
    let common = |mut a: u64, mut b: u64| {
        while b != 0 {
            (a, b) = (b, a % b);
        }
        a
    };
    match scales.fold(0, common) {
        0 => u64::MAX,
        step => step,
    }
}

fn select_entry(editor: &mut Editor, variable: Variable, load: Value) {
    let function = editor.function;
    let (place, step) = (Place::of(function, function[load].operands[0]), step_of(function, load));
    let first = i128::from(place.constant).rem_euclid(step.into()) as u64;
    let mut code = editor.before(load);
    // An offset within the table fits 32 bits, whatever its parts do.
    let mut offset = code.integer(Type::WORD, place.constant);
    for &(index, scale) in &place.terms {
        let index = code.resize(index, Type::WORD, true);
        let bytes = code.binary_with(Binary::Multiply, index, scale);
        offset = code.binary(Binary::Add, offset, bytes);
    }
    let mut chosen = code.make(Recipe::Contents { variable, offset: first, load });
    for candidate in (first..function.variables[variable].bytes).step_by(step as usize).skip(1) {
        let (entry, number) = (
            code.make(Recipe::Contents { variable, offset: candidate, load }),
            code.integer(Type::WORD, candidate as i64),
        );
        let is_here = code.compare(Relation::Equal, offset, number);
        chosen = code.select(is_here, entry, chosen);
    }
    editor.replace(load, chosen);
}
