//! Gives `atomicrmw` the order and the scope that the back end drops.
//!
//! It prints each as a relaxed `atom` for the device, so a lock built from them protects nothing,
//! and the host or another GPU can tear one. Fences restore the order, early, so that they also
//! surround the loops into which LLVM expands some operations. Those loops keep their scope. What
//! is still an `atomicrmw` in the late stage becomes inline asm that names it.

use crate::gpu::{Format, Space};
use crate::ir::{Binary, Combine, Edit, Editor, Op, Ordering, Recipe, Scope, Type, Update};
use crate::options::Sequential;
use crate::passes::ir_stage::Job;

/// The first GPUs with scoped atomics, with clusters, and with `atom` on `half` and on `bfloat`.
const SCOPES_SM: u32 = 60;
const CLUSTERS_SM: u32 = 90;
const HALF_SM: u32 = 70;
const BRAIN_SM: u32 = 90;

/// clang spells CUDA's `atomicAdd` and its kin `seq_cst`, though they are relaxed and for the device.
fn is_cuda_s_own(update: Update, job: &Job) -> bool {
    update.ordering == Ordering::Sequential
        && match job.options.seq_cst {
            Sequential::Auto => job.target.is_cuda,
            Sequential::Ordered => false,
            Sequential::Relaxed => true,
        }
}

/// A GPU without clusters has the device as the next scope.
fn scope_on(update: Update, job: &Job) -> Scope {
    if update.scope == Scope::Cluster && job.target.sm < CLUSTERS_SM {
        Scope::Device
    } else {
        update.scope
    }
}

pub fn add_fences(editor: &mut Editor, job: &mut Job) {
    for (atomic, data) in editor.function.values.iter_enumerated() {
        let Op::Atomic(Some(update)) = data.op else { continue };
        if is_cuda_s_own(update, job) {
            continue;
        }
        let (before, after) = match update.ordering {
            Ordering::Relaxed => continue,
            // Within one thread, program order is enough.
            _ if update.scope == Scope::Thread => (None, None),
            Ordering::Acquire => (None, Some(Ordering::Acquire)),
            Ordering::Release => (Some(Ordering::Release), None),
            Ordering::AcquireRelease => (Some(Ordering::Release), Some(Ordering::Acquire)),
            Ordering::Sequential => (Some(Ordering::Sequential), Some(Ordering::Acquire)),
        };
        editor.step(
            "Fenced",
            Some(atomic),
            "put fences around an ordered atomic, which LLVM prints as relaxed",
        );
        for (place, ordering) in [(atomic, before), (atomic + 1, after)] {
            if let Some(ordering) = ordering {
                editor.before(place).make(Recipe::Fence(ordering, scope_on(update, job)));
            }
        }
        editor.edit(Edit::SetOrdering(atomic, Ordering::Relaxed));
    }
}

pub fn add_scopes(editor: &mut Editor, job: &mut Job) {
    let function = editor.function;
    for (atomic, data) in function.values.iter_enumerated() {
        let Op::Atomic(Some(update)) = data.op else { continue };
        if job.target.sm < SCOPES_SM || is_cuda_s_own(update, job) {
            continue;
        }
        let scope = match scope_on(update, job) {
            Scope::Device => continue,
            Scope::Thread | Scope::Block => "cta",
            Scope::Cluster => "cluster",
            Scope::System => "sys",
        };
        let [address, operand] = data.operands[..] else { continue };
        let space = match function[address].ty {
            Type::Pointer(Space::Generic) => "",
            Type::Pointer(Space::Global) => ".global",
            Type::Pointer(Space::Shared) if update.is_in_cluster => ".shared::cluster",
            Type::Pointer(Space::Shared) => ".shared",
            _ => continue,
        };
        let Some((operation, bits)) = operation(update.combine, data.ty, job.target.sm) else {
            continue;
        };

        editor.step("Scoped", Some(atomic), format!("gave an atomic its scope, .{scope}"));
        let (mut code, word) = (editor.before(atomic), Type::Integer(bits));
        let (address, mut operand) =
            (code.reinterpret(address, Type::LONG), code.reinterpret(operand, word));
        if update.combine == Combine::Sub {
            let zero = code.integer(word, 0);
            operand = code.binary(Binary::Sub, zero, operand);
        }
        let register = match bits {
            16 => 'h',
            32 => 'r',
            _ => 'l',
        };
        let old = code.make(Recipe::Asm {
            text: format!("atom.{scope}{space}.{operation} $0, [$1], $2;"),
            constraints: format!("={register},l,{register},~{{memory}}"),
            operands: vec![address, operand],
            ty: word,
        });
        let old = code.reinterpret(old, data.ty);
        editor.replace(atomic, old);
    }
}

/// How `atom` spells an operation, and the bits of its registers. None for one that it lacks, and for
/// the 128-bit exchange, which LLVM prints whole.
fn operation(combine: Combine, ty: Type, sm: u32) -> Option<(String, u32)> {
    let bits = match (combine, ty) {
        (Combine::Add, Type::Float(Format::Half)) if sm >= HALF_SM => {
            return Some(("add.noftz.f16".into(), 16));
        }
        (Combine::Add, Type::Float(Format::Brain)) if sm >= BRAIN_SM => {
            return Some(("add.noftz.bf16".into(), 16));
        }
        (_, Type::Integer(32) | Type::Float(Format::Single)) => 32,
        (Combine::Increment | Combine::Decrement, _) => return None,
        (_, Type::Integer(64) | Type::Float(Format::Double) | Type::Pointer(_)) => 64,
        _ => return None,
    };
    let name = match combine {
        Combine::Exchange => "exch.b",
        Combine::Add if matches!(ty, Type::Float(_)) => "add.f",
        Combine::Add | Combine::Sub => "add.u",
        Combine::And => "and.b",
        Combine::Or => "or.b",
        Combine::Xor => "xor.b",
        Combine::Min { signed: true } => "min.s",
        Combine::Min { signed: false } => "min.u",
        Combine::Max { signed: true } => "max.s",
        Combine::Max { signed: false } => "max.u",
        Combine::Increment => "inc.u",
        Combine::Decrement => "dec.u",
        Combine::Other => return None,
    };
    Some((format!("{name}{bits}"), bits))
}
