//! The bytes of a launch's arguments.

use super::contents::encode;
use super::{Number, Type, Value};
use crate::ptx::{Function, Variable};

/// The bytes of each of a kernel's parameters. An error starts with the name of the launch's field.
pub fn arguments(
    kernel: &Function,
    arguments: &[Value],
    address_of: &dyn Fn(&str) -> u64,
) -> Result<Vec<Vec<u8>>, String> {
    let Function { name, parameters, .. } = kernel;
    if arguments.len() != parameters.len() {
        let (wanted, given) = (parameters.len(), arguments.len());
        return Err(format!("arguments: {name} takes {wanted} arguments, and {given} are given"));
    }
    let mut parts = vec![];
    for (index, (argument, parameter)) in arguments.iter().zip(parameters).enumerate() {
        let argument = match *argument {
            Value::Untyped(number) => &with_type_of(parameter, number)
                .map_err(|problem| format!("arguments[{index}]: {problem}"))?,
            _ => argument,
        };
        let (mut data, wanted) = (encode(argument, address_of), parameter.bytes() as usize);
        // A structure may leave out the padding at its end, and an empty one has a byte of it.
        let padded = data.len().max(1).next_multiple_of(parameter.align as usize);
        if wanted != data.len() && !(matches!(argument, Value::Struct { .. }) && wanted == padded) {
            let given = data.len();
            return Err(format!(
                "arguments[{index}]: this has {given} bytes, and {} has {wanted}",
                parameter.name
            ));
        }
        data.resize(wanted, 0);
        parts.push(data);
    }
    Ok(parts)
}

fn with_type_of(parameter: &Variable, number: Number) -> Result<Value, String> {
    let Variable { name, element, length, .. } = *parameter;
    let kind = match (element, length) {
        ("u8" | "s8", 1) => Type::U8,
        ("u16" | "s16", 1) => Type::U16,
        ("u32" | "s32", 1) => Type::U32,
        ("u64" | "s64", 1) => Type::U64,
        ("f32", 1) => Type::F32,
        ("f64", 1) => Type::F64,
        _ => return Err(format!("the PTX has no type for {name}, so the number needs one")),
    };
    typed(number, kind, name)
}

/// A number for a parameter of an unsigned or a floating-point type. Neither PTX nor the IR says whether an
/// integer has a sign, so it may be in either range.
pub fn typed(number: Number, kind: Type, name: &str) -> Result<Value, String> {
    match (number, kind.integers()) {
        (Number::Integer(integer), None) => Ok(Value::Number(kind, Number::Float(integer as f64))),
        (Number::Float(float), None) if !kind.holds(number) => {
            Err(format!("{float:e} does not fit {name}, which is an {kind}"))
        }
        (Number::Integer(integer), Some(all)) if !(-all.end / 2..all.end).contains(&integer) => {
            Err(format!("{integer} does not fit the {} bits of {name}", 8 * kind.bytes()))
        }
        (Number::Float(float), Some(_)) => Err(format!("{name} is an integer, and not {float:?}")),
        _ => Ok(Value::Number(kind, number)),
    }
}
