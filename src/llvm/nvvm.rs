//! Turns the intrinsics of NVVM IR that LLVM lacks into LLVM's own. Numba writes them.
//!
//! NVVM IR has one shuffle and one vote, whose second operand is the mode.

use inkwell::builder::{Builder, BuilderError};
use inkwell::intrinsics::Intrinsic;
use inkwell::module::Module;
use inkwell::types::BasicMetadataTypeEnum;
use inkwell::values::{AnyValue, AsValueRef, BasicValue, BasicValueEnum, InstructionValue};
use llvm_sys::core::LLVMReplaceAllUsesWith;

use super::handle::calls_of;
use super::math::arguments;

/// Each with its counterparts, by mode.
const BY_MODE: [(&str, [&str; 4]); 2] = [
    (
        "shfl.sync.i32",
        ["shfl.sync.idx.i32p", "shfl.sync.up.i32p", "shfl.sync.down.i32p", "shfl.sync.bfly.i32p"],
    ),
    ("vote.sync", ["vote.all.sync", "vote.any.sync", "vote.uni.sync", "vote.ballot.sync"]),
];

/// A call whose mode is no constant stays, and is refused later.
pub fn upgrade(module: &Module) {
    let builder = module.get_context().create_builder();
    for (name, counterparts) in BY_MODE {
        let Some(old) = module.get_function(&format!("llvm.nvvm.{name}")) else { continue };
        for call in Vec::from_iter(calls_of(old)) {
            if let Some(new) = replacement(module, &builder, call, &counterparts) {
                // SAFETY: the replacement has the call's type, and stands just before it.
                unsafe { LLVMReplaceAllUsesWith(call.as_value_ref(), new.as_value_ref()) };
                call.erase_from_basic_block();
            }
        }
        if old.as_global_value().as_pointer_value().get_first_use().is_none() {
            // SAFETY: nothing uses it.
            unsafe { old.delete() };
        }
    }
}

fn replacement<'c>(
    module: &Module<'c>,
    builder: &Builder<'c>,
    call: InstructionValue<'c>,
    counterparts: &[&str],
) -> Option<BasicValueEnum<'c>> {
    let (mut operands, context) = (arguments(call), module.get_context());
    let BasicValueEnum::IntValue(mode) = *operands.get(1)? else { return None };
    let name = counterparts.get(mode.get_zero_extended_constant()? as usize)?;
    let new = Intrinsic::find(&format!("llvm.nvvm.{name}"))?.get_declaration(module, &[])?;
    let pair = context.struct_type(&[context.i32_type().into(), context.bool_type().into()], false);
    operands.remove(1);
    let types = operands.iter().map(|operand| BasicMetadataTypeEnum::from(operand.get_type()));
    if call.as_any_value_enum().get_type() != pair.into()
        || !types.eq(new.get_type().get_param_types())
    {
        return None;
    }
    builder.position_before(&call);
    let build = || -> Result<BasicValueEnum, BuilderError> {
        let operands = Vec::from_iter(operands.iter().map(|&operand| operand.into()));
        let result = builder.build_call(new, &operands, "")?.try_as_basic_value().unwrap_basic();
        let BasicValueEnum::IntValue(part) = result else { return Ok(result) };
        let index = u32::from(part.get_type() == context.bool_type());
        Ok(builder
            .build_insert_value(pair.const_zero(), part, index, "")?
            .into_struct_value()
            .into())
    };
    build().ok()
}
