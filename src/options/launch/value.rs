//! Arguments: numbers, addresses of arrays, and structures of those.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IntoDeserializer;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Type {
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F16,
    Bf16,
    F32,
    F64,
}

impl Type {
    pub const ALL: [Type; 12] = {
        use Type::*;
        [I8, I16, I32, I64, U8, U16, U32, U64, F16, Bf16, F32, F64]
    };

    pub fn bytes(self) -> usize {
        match self {
            Type::I8 | Type::U8 => 1,
            Type::I16 | Type::U16 | Type::F16 | Type::Bf16 => 2,
            Type::I32 | Type::U32 | Type::F32 => 4,
            Type::I64 | Type::U64 | Type::F64 => 8,
        }
    }

    /// None for a floating-point type.
    pub fn integers(self) -> Option<std::ops::Range<i128>> {
        let count = 1 << (8 * self.bytes());
        match self {
            Type::I8 | Type::I16 | Type::I32 | Type::I64 => Some(-count / 2..count / 2),
            Type::U8 | Type::U16 | Type::U32 | Type::U64 => Some(0..count),
            Type::F16 | Type::Bf16 | Type::F32 | Type::F64 => None,
        }
    }

    /// A number of this kind. An integer may still be out of its range.
    pub(super) fn read(self, json: &serde_json::Value) -> Result<Number, String> {
        if self.integers().is_some() {
            let integer = json.as_number().and_then(serde_json::Number::as_i128);
            return integer.map(Number::Integer).ok_or(format!("{json} is not an integer"));
        }
        let named = json.as_str().filter(|word| ["inf", "-inf", "nan"].contains(word));
        let float = json.as_f64().or_else(|| named?.parse().ok());
        float.map(Number::Float).ok_or(format!("{json} is not a number"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Number {
    Integer(i128),
    Float(f64),
}

/// JSON's reader bounds how deep structures nest.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Fields")]
pub enum Value {
    Number(Type, Number),
    /// It takes the type of its parameter, so it is only ever a whole argument.
    Untyped(Number),
    Address {
        array: String,
        offset: i64,
    },
    Struct {
        members: Vec<Value>,
        align: usize,
    },
}

impl Value {
    /// The arrays whose addresses it holds.
    pub fn arrays(&self) -> Box<dyn Iterator<Item = &str> + '_> {
        match self {
            Value::Number(..) | Value::Untyped(_) => Box::new(std::iter::empty()),
            Value::Address { array, .. } => Box::new(std::iter::once(array.as_str())),
            Value::Struct { members, .. } => Box::new(members.iter().flat_map(Value::arrays)),
        }
    }

    pub(super) fn require_type(&self) -> Result<(), String> {
        match self {
            Value::Untyped(_) => {
                Err("only a whole argument may be a \"number\"; give its type".into())
            }
            _ => Ok(()),
        }
    }

    pub fn align(&self) -> usize {
        match self {
            Value::Number(kind, _) => kind.bytes(),
            Value::Untyped(_) | Value::Address { .. } => 8,
            Value::Struct { align, .. } => *align,
        }
    }
}

#[derive(Deserialize)]
#[serde(expecting = "an object such as {\"i32\": 7} or {\"array\": \"x\"}")]
struct Fields {
    array: Option<String>,
    offset: Option<i64>,
    r#struct: Option<Vec<Value>>,
    align: Option<u16>,
    #[serde(flatten)]
    others: BTreeMap<String, serde_json::Value>,
}

impl TryFrom<Fields> for Value {
    type Error = String;

    fn try_from(mut fields: Fields) -> Result<Value, String> {
        let number = fields.others.pop_first().map(number).transpose()?;
        fields.others.pop_first().map(self::number).transpose()?.map_or(Ok(()), |_| Err(MIXED))?;
        match (number, fields) {
            (
                Some(value),
                Fields { array: None, offset: None, r#struct: None, align: None, .. },
            ) => Ok(value),
            (None, Fields { array: Some(array), offset, r#struct: None, align: None, .. }) => {
                Ok(Value::Address { array, offset: offset.unwrap_or(0) })
            }
            (None, Fields { array: None, offset: None, r#struct: Some(members), align, .. }) => {
                members.iter().try_for_each(Value::require_type)?;
                let align = usize::from(align.unwrap_or(1));
                if !align.is_power_of_two() {
                    return Err(format!("align: {align} is not a power of two"));
                }
                let align = members.iter().map(Value::align).fold(align, usize::max);
                Ok(Value::Struct { members, align })
            }
            _ => Err(MIXED.into()),
        }
    }
}

const MIXED: &str = "expected one number such as \"i32\", or an \"array\" and perhaps its \"offset\", \
    or a \"struct\" and perhaps its \"align\"";

fn number((key, json): (String, serde_json::Value)) -> Result<Value, String> {
    if key == "number" {
        let number = Type::I64.read(&json).or_else(|_| Type::F64.read(&json));
        return number.map(Value::Untyped).map_err(|problem| format!("{key}: {problem}"));
    }
    let kind = Type::deserialize(key.as_str().into_deserializer()).map_err(
        |_: serde::de::value::Error| {
            format!(
                "unknown field {key:?}; the types are i8 to i64, u8 to u64, f16, bf16, f32 and f64"
            )
        },
    )?;
    match kind.read(&json).map_err(|problem| format!("{key}: {problem}"))? {
        Number::Integer(integer) if kind.integers().is_some_and(|all| !all.contains(&integer)) => {
            Err(format!("{key}: {integer} does not fit"))
        }
        number => Ok(Value::Number(kind, number)),
    }
}
