//! The state space that each pointer points into, traced through generic pointers.

use index_vec::IndexVec;

use super::{Address, Function, Op, Passing, Type, Value};
use crate::gpu::Space;

/// Generic where the space is unknown, or is not always the same.
pub fn spaces(function: &Function) -> IndexVec<Value, Space> {
    let mut dependents = function.map(vec![]);
    let mut pending = vec![];
    for (value, data) in function.values.iter_enumerated() {
        let Type::Pointer(space) = data.ty else { continue };
        let space = match data.op {
            Op::Argument(Passing::ReadOnlyCopy) if function.is_kernel => Space::Param,
            _ if space != Space::Generic => space,
            Op::Alloca(_) | Op::Argument(Passing::Copy) => Space::Local,
            // The host has no other addresses to pass, and a global without a space ends up there.
            Op::Argument(Passing::Direct) if function.is_kernel => Space::Global,
            Op::Address(Address { space: Space::Generic, .. }) => Space::Global,
            Op::Address(address) => address.space,
            Op::Derive(_) | Op::Phi(_) | Op::Select | Op::Freeze | Op::Load(_) => {
                data.operands.iter().for_each(|&operand| dependents[operand].push(value));
                continue;
            }
            _ => Space::Generic,
        };
        pending.push((value, space));
    }
    let mut spaces: IndexVec<Value, Option<Space>> = function.map(None);
    while let Some((value, space)) = pending.pop() {
        let space =
            if spaces[value].is_none_or(|known| known == space) { space } else { Space::Generic };
        if spaces[value].replace(space) != Some(space) {
            pending.extend(dependents[value].iter().map(|&user| match function[user].op {
                // A pointer among a kernel's parameters came from the host too.
                Op::Load(_) if space == Space::Param && function.is_kernel => (user, Space::Global),
                Op::Load(_) => (user, Space::Generic),
                _ => (user, space),
            }));
        }
    }
    spaces.into_iter().map(|space| space.unwrap_or(Space::Generic)).collect()
}
