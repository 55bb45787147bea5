//! Where a kernel reads each quantity of its launch.

use crate::effects::calls::register_read_by;
use crate::gpu::Space;
use crate::ir::{Builder, Function, Op, Passing, Place, Recipe, Type, Value};
use crate::options::guards::{Claim, Fact, Quantity};

const BLOCK: [&str; 3] = [
    "llvm.nvvm.read.ptx.sreg.ntid.x",
    "llvm.nvvm.read.ptx.sreg.ntid.y",
    "llvm.nvvm.read.ptx.sreg.ntid.z",
];
const GRID: [&str; 3] = [
    "llvm.nvvm.read.ptx.sreg.nctaid.x",
    "llvm.nvvm.read.ptx.sreg.nctaid.y",
    "llvm.nvvm.read.ptx.sreg.nctaid.z",
];
const SHARED: &str = "llvm.nvvm.read.ptx.sreg.dynamic_smem_size";

/// What a value has to do with a quantity.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    Itself,
    /// It counts from 0 to below it, as a thread's index does.
    Index,
}

pub fn read_by(function: &Function, value: Value) -> Option<(Quantity, Reading)> {
    bits_of(function[value].ty)?;
    let quantity = match function[value].op {
        Op::Argument(Passing::Direct) => Quantity::Argument(value.index()),
        Op::Load(access) if !access.is_ordered && function[value].ty != Type::BOOL => {
            let Place { base, constant, terms } = Place::of(function, function[value].operands[0]);
            let is_field = function[base].op == Op::Argument(Passing::ReadOnlyCopy);
            let (argument, bytes) = (base.index(), access.bytes as u8);
            let field = Quantity::Field { argument, offset: constant.try_into().ok()?, bytes };
            Some(field)
                .filter(|&it| is_field && terms.is_empty() && width(function, it).is_some())?
        }
        Op::Call(_) if function.calls(value, SHARED) => Quantity::Shared,
        Op::Call(_) => {
            let (name, axis) = register_read_by(function.intrinsic(value)?)?.split_once('.')?;
            let axis = ["x", "y", "z"].iter().position(|&it| it == axis)?;
            return match name {
                "ntid" => Some((Quantity::Block(axis), Reading::Itself)),
                "tid" => Some((Quantity::Block(axis), Reading::Index)),
                "nctaid" => Some((Quantity::Grid(axis), Reading::Itself)),
                "ctaid" => Some((Quantity::Grid(axis), Reading::Index)),
                _ => None,
            };
        }
        _ => return None,
    };
    Some((quantity, Reading::Itself))
}

fn bits_of(ty: Type) -> Option<u32> {
    match ty {
        Type::BOOL => Some(8),
        Type::Integer(bits @ (8 | 16 | 32 | 64)) => Some(bits),
        Type::Pointer(Space::Generic | Space::Global) => Some(64),
        _ => None,
    }
}

/// In bits. None if the kernel has no such quantity.
pub fn width(function: &Function, quantity: Quantity) -> Option<u32> {
    match quantity {
        Quantity::Argument(index) => {
            let data = function.values.raw[..function.layouts.len()].get(index)?;
            bits_of(data.ty).filter(|_| data.op == Op::Argument(Passing::Direct))
        }
        Quantity::Field { argument, offset, bytes } => {
            let layout = (*function.layouts.get(argument)?)?;
            let is_inside = u64::from(offset) + u64::from(bytes) <= layout.bytes;
            is_inside.then_some(8 * u32::from(bytes))
        }
        Quantity::Block(_) | Quantity::Grid(_) | Quantity::Shared => Some(32),
    }
}

/// Whether the kernel has its quantity, and that has room for its number.
pub fn fits(function: &Function, Fact { quantity, claim }: Fact) -> bool {
    let number = match claim {
        Claim::Equals(number) | Claim::AtMost(number) | Claim::AtLeast(number) => number,
        Claim::MultipleOf(factor) => factor.into(),
        Claim::PowerOfTwo => 1,
        Claim::Read(bytes) | Claim::Written(bytes) => {
            return width(function, quantity) == Some(64) && (1..1 << 62).contains(&bytes);
        }
    };
    width(function, quantity).is_some_and(|bits| sign_extended(number, bits) == number)
}

pub fn sign_extended(number: i64, bits: u32) -> i64 {
    number << (64 - bits) >> (64 - bits)
}

/// Reads a quantity that the kernel has, as an integer.
pub fn read(code: &mut Builder, function: &Function, quantity: Quantity) -> Value {
    let ty = Type::Integer(width(function, quantity).expect("the fact fits"));
    let register = |name| Recipe::Intrinsic { name, overloads: vec![], operands: vec![], ty };
    match quantity {
        Quantity::Argument(index) if function[Value::new(index)].ty == Type::BOOL => {
            code.resize(Value::new(index), ty, false)
        }
        Quantity::Argument(index) => code.reinterpret(Value::new(index), ty),
        Quantity::Field { argument, offset, bytes } => {
            let whole = function.layouts[argument].map_or(1, |layout| layout.align);
            let align = 1 << (whole | offset | u32::from(bytes)).trailing_zeros();
            let address = code.offset(Value::new(argument), offset.into());
            code.make(Recipe::Load { ty, address, align })
        }
        Quantity::Block(axis) => code.make(register(BLOCK[axis])),
        Quantity::Grid(axis) => code.make(register(GRID[axis])),
        Quantity::Shared => code.make(register(SHARED)),
    }
}
