//! Sends a kernel's loads through the read-only path, where no thread writes their memory during the launch.
//!
//! Every write of the kernel must be apart from the load: in another space, by a `noalias` parameter,
//! or by the alias scopes that inlining left. A scope speaks of one call in one thread. It counts only
//! if that call runs once, and if threads never wait for each other, so that another's write would be a race.

use index_vec::IndexVec;

use crate::gpu::Space;
use crate::graph::Flow;
use crate::ir::{AccessKind, Aliasing, Edit, Editor, Effect, Function, MemoryAccess, Op, Value};
use crate::options::limits;
use crate::passes::ir_job::Job;
use crate::passes::registers::Budget;

const SCOPE: &str = "llvm.experimental.noalias.scope.decl";
const WRITTEN: &str = "loads stay off the read-only path, since this may write what they read; mark the kernel's pointers __restrict__";
/// The registers that ptxas may spend on such loads, once it is free to issue them early.
const EARLY_WORDS: u32 = 2;

/// What a kernel does that may change global memory.
#[derive(Default)]
struct Effects {
    /// Each instruction, with what it writes.
    writes: Vec<(Value, MemoryAccess)>,
    has_cooperation: bool,
}

pub fn run(editor: &mut Editor, job: &mut Job) {
    let function = editor.function;
    if !function.is_kernel {
        return;
    }
    let aliasing = Aliasing::new(function);
    let spaces = &aliasing.spaces;
    let is_candidate = |&load: &Value| {
        matches!(function[load].op, Op::Load(access) if !access.is_ordered && !access.is_invariant)
            && spaces[function[load].operands[0]] == Space::Global
    };
    let loads: Vec<Value> = function.values.indices().filter(is_candidate).collect();
    let Some(Effects { mut writes, has_cooperation }) = effects(function) else { return };
    writes.retain(|(_, write)| spaces[write.pointer].overlaps(Space::Global));
    if loads.len() * writes.len() > limits::ALIAS_QUESTIONS {
        return job.missed(
            "TooLarge",
            None,
            "the kernel has too many loads and stores to tell which are apart",
        );
    }
    let trusts_scopes = !has_cooperation && scopes_open_once(function);
    let written: Vec<_> = writes.iter().map(|(_, write)| aliasing.target(write.pointer)).collect();
    let (mut obstacle, mut budget) = (None, None);
    for load in loads {
        let read = aliasing.target(function[load].operands[0]);
        let may_overlap = |&index: &usize| {
            aliasing.may_meet(&read, &written[index])
                && !(trusts_scopes && job.are_scoped_apart(load, writes[index].0))
        };
        if let Some(index) = (0..writes.len()).find(may_overlap) {
            if read != written[index] {
                obstacle.get_or_insert(writes[index].0);
            }
            continue;
        }
        // LLVM finds the loads of a `noalias` parameter by itself, only later.
        let is_news = !aliasing.is_restricted(&read);
        let budget = budget.get_or_insert_with(|| Budget::of(function, job));
        let Some(cap) = budget.spend_briefly(if is_news { EARLY_WORDS } else { 0 }) else {
            let message =
                format!("a load stays off the read-only path, since {}", budget.shortage());
            job.missed("Registers", Some(load), message);
            continue;
        };
        editor.step("ReadOnly", Some(load), "found that nothing writes what a load reads");
        editor.edits(cap);
        editor.edit(Edit::MarkInvariant(load));
    }
    if obstacle.is_some() {
        job.missed("Written", obstacle, WRITTEN);
    }
}

/// All that can change what a kernel's loads of global memory see. None if that is not known.
pub fn global_writes(
    function: &Function,
    spaces: &IndexVec<Value, Space>,
) -> Option<Vec<(Value, MemoryAccess)>> {
    let writes = effects(function)?.writes.into_iter();
    Some(writes.filter(|(_, write)| spaces[write.pointer].overlaps(Space::Global)).collect())
}

/// None if it may write anywhere, or may come to see what another kernel or the host has written.
fn effects(function: &Function) -> Option<Effects> {
    let (mut effects, users) = (Effects::default(), function.users());
    for value in function.values.indices() {
        match function.effect(value) {
            Effect::None | Effect::Hint | Effect::Lifetime | Effect::Allocation => {}
            effect @ (Effect::Access(_) | Effect::Bytes { .. }) => {
                for access in effect.accesses() {
                    let may_learn = match access.kind {
                        AccessKind::Read => !access.is_plain(),
                        AccessKind::Write => false,
                        // An atomic whose result nothing reads tells its thread nothing.
                        AccessKind::Update => !users[value].is_empty(),
                    };
                    if may_learn {
                        return None;
                    }
                    effects.writes.extend(access.writes().then_some((value, access)));
                }
            }
            Effect::Wait | Effect::Collective => effects.has_cooperation = true,
            Effect::Read { is_convergent } => effects.has_cooperation |= is_convergent,
            Effect::Fence | Effect::External | Effect::Unknown => return None,
        }
    }
    Some(effects)
}

fn scopes_open_once(function: &Function) -> bool {
    let mut openings =
        function.values.indices().filter(|&value| function.calls(value, SCOPE)).peekable();
    if openings.peek().is_none() {
        return false;
    }
    let flow = Flow::compute(&function.cfg);
    openings
        .filter_map(|value| function[value].block)
        .all(|block| flow.loops.depth(block) == 0 && flow.acyclic.cycle_of(block).is_none())
}
