//! The names and source locations of a snapshot's values, which only explanations need.

use std::ffi::c_char;
use std::fmt::Write;

use index_vec::IndexVec;
use llvm_sys::core::*;
use llvm_sys::prelude::LLVMValueRef;

use super::snapshot::{Objects, bytes};
use crate::gpu::Location;
use crate::graph::Cfg;
use crate::ir::{Function, Names, Type, Value};
use crate::llvm::bridge;

impl Objects {
    /// Numbers what has no name as the IR printer does: arguments, then each block and its values.
    ///
    /// # Safety
    /// The function must not have been edited since the snapshot.
    pub unsafe fn names(&self, function: &Function) -> Names {
        let mut unnamed = 0..;
        let mut spell = |value: LLVMValueRef| {
            // SAFETY: by the caller's promise.
            let name = unsafe { bytes(|length| LLVMGetValueName2(value, length)) };
            if name.is_empty() { format!("%{}", unnamed.next().unwrap_or(0)) } else { quote(name) }
        };
        let mut names = Names {
            values: function.map(None),
            blocks: IndexVec::new(),
            // SAFETY: as above.
            locations: self.values.iter().map(|&value| unsafe { location(value) }).collect(),
            demangled: bridge::short_name(&function.name),
        };
        for argument in (0..function.blocks[Cfg::ENTRY].start).map(Value::new) {
            names.values[argument] = Some(spell(self.values[argument]));
        }
        for (block, &raw) in self.blocks.iter_enumerated() {
            // SAFETY: as above.
            names.blocks.push(spell(unsafe { LLVMBasicBlockAsValue(raw) }));
            for value in function.instructions(block).filter(|&v| function[v].ty != Type::Void) {
                names.values[value] = Some(spell(self.values[value]));
            }
        }
        names
    }
}

/// # Safety
/// `value` must be live.
unsafe fn location(value: LLVMValueRef) -> Option<Location> {
    type Getter = unsafe extern "C" fn(LLVMValueRef, *mut u32) -> *const c_char;
    // SAFETY: these take any instruction, and the strings are copied at once.
    unsafe {
        let text = |get: Getter| {
            let mut length = 0;
            let start = get(value, &mut length);
            let name = bytes(|size| {
                *size = length as usize;
                start
            });
            String::from_utf8_lossy(name).into_owned()
        };
        (!LLVMIsAInstruction(value).is_null() && LLVMGetDebugLocLine(value) != 0).then(|| {
            Location {
                file: text(LLVMGetDebugLocFilename),
                directory: text(LLVMGetDebugLocDirectory),
                line: LLVMGetDebugLocLine(value),
                column: LLVMGetDebugLocColumn(value),
            }
        })
    }
}

fn quote(name: &[u8]) -> String {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"-._".contains(byte);
    if name.iter().all(is_plain) && !name[0].is_ascii_digit() {
        return format!("%{}", String::from_utf8_lossy(name));
    }
    let mut text = String::from("%\"");
    for &byte in name {
        match byte {
            b'\\' => text += "\\\\",
            b' '..=b'~' if byte != b'"' => text.push(byte.into()),
            _ => _ = write!(text, "\\{byte:02X}"),
        }
    }
    text + "\""
}
