//! Finds the address space of the generic pointers at which LLVM's own inference stops: those that
//! are loaded, made of an integer, passed in or returned.
//!
//! Each is cast to its space and back, and LLVM carries that on to the accesses. A generic access
//! costs a little more, and a generic atomic becomes a test of its address with a path for each space.

mod origins;

use super::Data;
use super::ir_stage::Member;
use crate::gpu::Space;
use crate::ir::{Computation, Function, Op, Passing, Reach, Type, Usage, Users, Value, spaces};

pub fn run(members: &mut [Member], data: &dyn Data) {
    let functions: Vec<&Function> = members.iter().map(|member| member.editor.function).collect();
    if !functions
        .iter()
        .any(|function| function.values.indices().any(|value| is_root(function, value)))
    {
        return;
    }
    let users: Vec<Users> = functions.iter().map(|function| function.users()).collect();
    let variables: Vec<_> = data.variables().into_iter().map(|(_, variable)| variable).collect();
    let solution = origins::solve(&functions, &users, &variables);

    for (index, Member { editor, job, .. }) in members.iter_mut().enumerate() {
        let function = functions[index];
        let (known, is_accessed) = (spaces(function), accessed(function));
        for root in function.values.indices().filter(|&value| {
            is_root(function, value) && is_accessed[value] && known[value] == Space::Generic
        }) {
            let (
                Some(space @ (Space::Global | Space::Shared | Space::Local | Space::Constant)),
                Some(next),
            ) = (solution.values[index][root].only(), function.after(root))
            else {
                let cause = match solution.leaks[index] {
                    _ if !function.is_kernel && !function.is_private => {
                        "not all the function's callers are known; make it static, or inline it"
                            .into()
                    }
                    Some((leaker, _)) if matches!(function[root].op, Op::Load(_)) => {
                        format!(
                            "'{}' may put a shared or local address into memory; keep such addresses in variables",
                            functions[leaker].name
                        )
                    }
                    _ => "it may point into several spaces; give each its own code".into(),
                };
                job.missed(
                    "Generic",
                    Some(root),
                    format!("accesses through this pointer stay generic, since {cause}"),
                );
                continue;
            };
            // PTX has no atomics on the stack or on constants, and LLVM does not mend them all.
            let is_atomic = || {
                Reach::of(function, &users[index], &[root])
                    .uses
                    .iter()
                    .any(|used| used.usage == Usage::Ordered)
            };
            if matches!(space, Space::Local | Space::Constant) && is_atomic() {
                continue;
            }
            editor.step(
                "Space",
                Some(root),
                format!("found that a pointer is {}", format!("{space:?}").to_lowercase()),
            );
            let mut code = editor.before(next);
            let narrow = code.reinterpret(root, Type::Pointer(space));
            let to = code.reinterpret(narrow, Type::GENERIC);
            editor.redirect(root, &users[index][root], to);
        }
    }
}

fn is_root(function: &Function, value: Value) -> bool {
    function[value].ty == Type::GENERIC
        && match function[value].op {
            Op::Argument(passing) => passing == Passing::Direct && !function.is_kernel,
            Op::Load(_)
            | Op::IntegerToPointer
            | Op::Call(_)
            | Op::Atomic(_)
            | Op::Compute(Computation::Extract) => true,
            _ => false,
        }
}

/// The pointers from which LLVM would carry a space on to an access.
fn accessed(function: &Function) -> index_vec::IndexVec<Value, bool> {
    let mut pending: Vec<Value> = vec![];
    for data in &function.values {
        match &data.op {
            Op::Load(_) | Op::Atomic(_) => pending.extend(data.operands.first()),
            Op::Store(_) => pending.push(data.operands[1]),
            Op::Call(call) if call.behaviour.memory.is_some() => {
                pending.extend(data.operands.iter().take(2))
            }
            _ => {}
        }
    }
    let mut is_accessed = function.map(false);
    while let Some(pointer) = pending.pop() {
        if !std::mem::replace(&mut is_accessed[pointer], true)
            && matches!(function[pointer].op, Op::Derive(_) | Op::Phi(_) | Op::Select)
        {
            pending.extend(&function[pointer].operands);
        }
    }
    is_accessed
}
