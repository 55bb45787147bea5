"""Recipes that move lanes and bits about, and reductions."""

from dataclasses import replace

from .builder import Builder, Recipe, Value, constant
from .datatypes import I8, I16, I32, I64, Type, integer, of_size, some_lanes

REDUCTIONS = ["add", "mul", "and", "or", "xor", "smin", "smax", "umin", "umax"]


def index(b: Builder, count: int) -> Value:
    if b.chance(0.7):
        return constant(I32, b.rng.randrange(count))
    return b.below(b.operand(b.rng.choice([I8, I16, I32, I32, I64])), count)


def extract(b: Builder, type: Type) -> Value:
    vector = b.operand(some_lanes(b.rng, type))
    return b.value(type, f"extractelement {vector}, {index(b, vector.type.lanes)}")


def insert(b: Builder, type: Type) -> Value:
    return b.value(type, f"insertelement {b.either(type)}, {b.either(type.times(1))}, {index(b, type.lanes)}")


def assemble(b: Builder, type: Type) -> Value:
    vector, lanes = Value(type, "poison"), [b.either(type.times(1)) for _ in range(min(type.lanes, 4))]
    for lane in range(type.lanes):
        vector = b.value(type, f"insertelement {vector}, {lanes[lane % 4]}, i32 {lane}")
    return vector


def shuffle(b: Builder, type: Type) -> Value:
    source = type if b.chance(0.5) else some_lanes(b.rng, type)
    count, start, stride = 2 * source.lanes, b.rng.randrange(2 * source.lanes), b.rng.choice([-1, 0, 1, 2])
    regular = [(start + stride * lane) % count for lane in range(type.lanes)]
    mask = constant(
        I32.times(type.lanes), *b.rng.choice([regular, b.rng.choices(range(count), k=type.lanes)])
    )
    return b.value(type, f"shufflevector {b.operand(source)}, {b.either(source)}, {mask}")


def reinterpret(b: Builder, type: Type) -> Value:
    source = of_size(b.rng, type.total_bits)
    return replace(b.cast("bitcast", b.observable(b.operand(source)), type), exact=True)


def slice_bits(b: Builder, type: Type) -> Value:
    """Part of a wider value, taken with a shift."""
    whole = b.observable(
        b.operand(of_size(b.rng, b.rng.choice([64, 64, 128] if type.size > 4 else [32, 64])))
    )
    bits = b.cast("bitcast", whole, integer(whole.type.total_bits))
    bits = b.binary(b.rng.choice(["lshr", "ashr"]), bits, 8 * b.rng.randrange(whole.type.size))
    return b.cast("bitcast", b.resize(bits, integer(type.total_bits), False), type)


def reduce(b: Builder, type: Type) -> Value:
    vector = b.operand(some_lanes(b.rng, type))
    if not type.is_float:
        return b.intrinsic(type, f"vector.reduce.{b.rng.choice(REDUCTIONS)}", vector)
    name = "vector.reduce." + b.rng.choice(["fadd", "fmul", "fminimum", "fmaximum", "fmin", "fmax"])
    if name.endswith(("fadd", "fmul")):
        return b.intrinsic(type, name, b.either(type), vector)
    if name.endswith("imum"):
        return b.intrinsic(type, name, vector)
    return b.binary("fadd", b.intrinsic(type, name, b.one_nan(vector)), 0)


def select(b: Builder, type: Type) -> Value:
    return b.select(b.operand(integer(1, b.rng.choice([1, type.lanes]))), b.either(type), b.either(type))


RECIPES = [
    Recipe(extract, 8, lambda type: type.lanes == 1),
    Recipe(reduce, 3, lambda type: type.lanes == 1),
    Recipe(insert, 5, lambda type: type.lanes > 1),
    Recipe(assemble, 5, lambda type: type.lanes > 1),
    Recipe(shuffle, 9, lambda type: type.lanes > 1),
    Recipe(reinterpret, 8, lambda type: type.total_bits <= 128),
    Recipe(slice_bits, 2, lambda type: type.total_bits <= 64),
    Recipe(select, 7),
]
