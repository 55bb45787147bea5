//! Gives `atomicrmw` the order that LLVM 22's back end drops.
//!
//! The back end prints every `atomicrmw` as a relaxed `atom`, so a lock built from them protects
//! nothing. A fence before a release and after an acquire restores the order. `seq_cst` is left
//! alone: clang uses it for CUDA's `atomicAdd` and its kin, which are relaxed by definition.

use super::ir_stage::Job;
use crate::ir::{Edit, Editor, Op, Ordering, Recipe, Scope};

pub fn add_fences(editor: &mut Editor, _: &mut Job) {
    for (atomic, data) in editor.function.values.iter_enumerated() {
        let Op::Atomic(Some(update)) = data.op else { continue };
        let (before, after) = match update.ordering {
            // Within one thread, program order is enough.
            _ if update.scope == Scope::Thread => continue,
            Ordering::Relaxed | Ordering::Sequential => continue,
            Ordering::Acquire => (None, Some(Ordering::Acquire)),
            Ordering::Release => (Some(Ordering::Release), None),
            Ordering::AcquireRelease => (Some(Ordering::Release), Some(Ordering::Acquire)),
        };
        let scope = if update.scope == Scope::Cluster { Scope::System } else { update.scope };
        editor.step(
            "Fenced",
            Some(atomic),
            "put fences around an ordered atomic, which LLVM prints as relaxed",
        );
        for (place, ordering) in [(atomic, before), (atomic + 1, after)] {
            if let Some(ordering) = ordering {
                editor.before(place).make(Recipe::Fence(ordering, scope));
            }
        }
        editor.edit(Edit::SetOrdering(atomic, Ordering::Relaxed));
    }
}
