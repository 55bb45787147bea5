"""Recipes for integer operations. A flag such as `nsw` is made true by confining the operands first."""

from .builder import Builder, Recipe, Value, constant
from .datatypes import Type, fits, some_int

PREDICATES = ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]


def distance(b: Builder, bits: int) -> int:
    """How far to shift."""
    likely = [1, bits - 1, bits - 1, bits - 2, bits // 2, bits // 2 - 1, 8 * b.rng.randrange(8)]
    return b.rng.choice([*likely, b.rng.randrange(bits), b.rng.randrange(bits)]) % bits


def amount(b: Builder, type: Type) -> Value:
    if b.chance(0.7):
        return b.constant(type, [distance(b, type.bits) for _ in range(3)])
    return b.below(b.operand(type), type.bits)


def confined(b: Builder, x: Value, bits: int, signed: bool) -> Value:
    """A number that fits in `bits`."""
    spare, down = x.type.bits - bits, "ashr" if signed else "lshr"
    if spare == 0:
        return x
    if b.chance(0.3):
        return b.binary(down, x, spare)
    if b.chance(0.5):
        return b.resize(b.resize(x, x.type.as_int(bits), signed), x.type, signed)
    return b.binary(down, b.binary("shl", x, spare), spare) if signed else b.binary("and", x, (1 << bits) - 1)


def with_overflow(b: Builder, operation: str, x: Value, y: Value) -> tuple[Value, Value]:
    flag = x.type.as_int(1)
    pair = f"{{{x.type}, {flag}}}"
    both = b.named(f"call {pair} @llvm.{operation}.with.overflow({x}, {y})")
    return b.value(x.type, f"extractvalue {pair} {both}, 0"), b.value(flag, f"extractvalue {pair} {both}, 1")


def arithmetic(b: Builder, type: Type) -> Value:
    operands = [b.operand(type), b.either(type)]
    b.rng.shuffle(operands)
    return b.binary(b.rng.choice(["add", "sub", "mul", "and", "or", "xor"]), *operands)


def no_wrap(b: Builder, type: Type) -> Value:
    operation, signs = b.rng.choice(["add", "sub", "mul", "mul"]), b.rng.choice(["s", "u", "su"])
    x, y = b.operand(type), b.either(type)
    for sign in signs:
        _, wraps = with_overflow(b, sign + operation, x, y)
        x = b.select(wraps, y if operation == "sub" else constant(type, 0), x)
    return b.binary(" ".join([operation, *(f"n{sign}w" for sign in signs)]), x, y)


def shift(b: Builder, type: Type) -> Value:
    x = b.operand(type) if b.chance(0.9) else b.constant(type)
    return b.binary(b.rng.choice(["shl", "lshr", "ashr"]), x, amount(b, type))


def lossless_shift(b: Builder, type: Type) -> Value:
    operation, flag, inverse = b.rng.choice(
        [("shl", "nsw", "ashr"), ("shl", "nuw", "lshr"), ("lshr", "exact", "shl"), ("ashr", "exact", "shl")]
    )
    x, by = b.operand(type), amount(b, type)
    if b.chance(0.3):
        x = b.binary(inverse, x, by)
    else:
        x = b.select(b.compare("eq", b.binary(inverse, b.binary(operation, x, by), by), x), x, 0)
    return b.binary(f"{operation} {flag}", x, by)


def disjoint(b: Builder, type: Type) -> Value:
    mask = b.either(type)
    x, y = b.binary("and", b.operand(type), mask), b.binary("and", b.either(type), b.binary("xor", mask, -1))
    return b.binary("or disjoint", x, y)


def division(b: Builder, type: Type) -> Value:
    sign, x = b.rng.choice("su"), b.operand(type)
    if b.chance(0.5):
        powers = [1 << distance(b, type.bits), -1 << distance(b, type.bits)]
        divisors = [
            number % (1 << type.bits) for number in [*powers, 3, 7, 10, -3, 255, b.rng.getrandbits(64)]
        ]
        y = b.constant(type, [number for number in divisors if 0 < number < (1 << type.bits) - 1] or [1])
    else:
        y = b.operand(type)
        defined = b.compare("ne", y, 0)
        if sign == "s":
            in_range = b.binary("or", b.compare("ne", x, 1 << (type.bits - 1)), b.compare("ne", y, -1))
            defined = b.binary("and", defined, in_range)
        y = b.select(defined, y, 1)
    match b.rng.choice(["div", "rem", "both", "exact"]):
        case "both":
            return b.binary("xor", b.binary(f"{sign}div", x, y), b.binary(f"{sign}rem", x, y))
        case "exact":
            return b.binary(f"{sign}div exact", b.binary("sub", x, b.binary(f"{sign}rem", x, y)), y)
        case operation:
            return b.binary(sign + operation, x, y)


def resize(b: Builder, type: Type) -> Value:
    return b.resize(b.operand(some_int(b.rng, type.lanes)), type, b.chance(0.5))


def lossless_resize(b: Builder, type: Type) -> Value:
    x, signed = b.operand(some_int(b.rng, type.lanes)), b.chance(0.5)
    if x.type.bits > type.bits:
        return b.cast("trunc nsw" if signed else "trunc nuw", confined(b, x, type.bits, signed), type)
    if x.type.bits < type.bits:
        return b.cast("zext nneg", b.select(b.compare("sge", x, 0), x, 0), type)
    return b.value(type, f"freeze {x}")


def compare(b: Builder, type: Type) -> Value:
    x = b.operand(some_int(b.rng, type.lanes))
    y, predicate = b.either(x.type), b.rng.choice(PREDICATES)
    if b.chance(0.2):
        x = b.select(b.compare("sge", b.binary("xor", x, y), 0), x, b.binary("xor", x, -1))
        predicate = f"samesign {predicate}"
    return b.compare(predicate, x, y)


def three_way(b: Builder, type: Type) -> Value:
    x = b.operand(some_int(b.rng, type.lanes))
    return b.intrinsic(type, b.rng.choice(["scmp", "ucmp"]), x, b.either(x.type))


def count(b: Builder, type: Type) -> Value:
    name, x = b.rng.choice(["abs", "ctlz", "cttz"]), b.operand(type)
    if b.chance(0.6):
        return b.intrinsic(type, name, x, "i1 false")
    # The poison stays in the arm that is not chosen.
    defined = b.compare("ne", x, 1 << (type.bits - 1) if name == "abs" else 0)
    return b.select(defined, b.intrinsic(type, name, x, "i1 true"), b.rng.choice([type.bits, -1, 0]))


def permute_bits(b: Builder, type: Type) -> Value:
    names = ["ctpop", "bitreverse", *(["bswap"] if type.bits % 16 == 0 else [])]
    return b.intrinsic(type, b.rng.choice(names), b.operand(type))


def limit(b: Builder, type: Type) -> Value:
    name = b.rng.choice("su") + b.rng.choice(["min", "max", "min", "max", "add.sat", "sub.sat", "shl.sat"])
    return b.intrinsic(type, name, b.operand(type), amount(b, type) if "shl" in name else b.either(type))


def funnel(b: Builder, type: Type) -> Value:
    x = b.operand(type)
    y, by = x if b.chance(0.4) else b.either(type), amount(b, type) if b.chance(0.5) else b.either(type)
    return b.intrinsic(type, b.rng.choice(["fshl", "fshr"]), x, y, by)


def overflow(b: Builder, type: Type) -> Value:
    operation = b.rng.choice("su") + b.rng.choice(["add", "sub", "mul"])
    result, wraps = with_overflow(b, operation, b.operand(type), b.either(type))
    if b.chance(0.5):
        return b.select(wraps, b.either(type), result)
    return b.binary("add", result, b.resize(wraps, type, b.chance(0.5)))


def shift_to_top(b: Builder, type: Type) -> Value:
    """Seen as a product, its factor has the sign bit set, or nearly."""
    by, signed = type.bits - b.rng.choice([1, 1, 1, 2]), b.chance(0.7)
    x = b.operand(type)
    x = b.select(b.compare("eq", confined(b, x, type.bits - by, signed), x), x, 0)
    return b.binary("shl nsw" if signed else "shl nuw", x, by)


def widened_product(b: Builder, type: Type) -> Value:
    """What becomes mul.wide or mad.wide, and its near misses."""
    half, signed = type.as_int(type.bits // 2), b.chance(0.5)
    if b.chance(0.4):
        narrow = b.rng.choice([no_wrap, lossless_shift, shift_to_top, shift_to_top])(b, half)
        product = b.resize(narrow, type, signed)
    else:
        x = b.resize(b.operand(half if b.chance(0.8) else some_int(b.rng, type.lanes)), type, signed)
        y = b.resize(b.either(half), type, signed != b.chance(0.2))
        choices = [("mul", y), ("mul", b.constant(type)), ("shl", constant(type, distance(b, half.bits + 1)))]
        operation, y = b.rng.choice(choices)
        product = b.binary(operation, x, y)
    return b.binary("add", product, b.either(type)) if b.chance(0.3) else product


def through_wider(b: Builder, type: Type) -> Value:
    """The high half of a product, an average or a difference."""
    wide, signed = type.as_int(2 * type.bits), b.chance(0.5)
    x, y = b.resize(b.operand(type), wide, signed), b.resize(b.either(type), wide, signed)
    down = b.rng.choice(["lshr", "ashr"])
    match b.rng.choice(["product", "average", "difference"]):
        case "product":
            result = b.binary(down, b.binary("mul", x, y), type.bits - b.chance(0.2))
        case "average":
            result = b.binary(down, b.binary("add", b.binary("add", x, y), b.rng.randrange(2)), 1)
        case _:
            result = b.intrinsic(wide, "abs", b.binary("sub", x, y), "i1 false")
    return b.cast("trunc", result, type)


def multiply_add(b: Builder, type: Type) -> Value:
    x = b.operand(type)
    if b.chance(0.5):
        x = b.binary("add", x, 1)
    if b.chance(0.5):
        x = b.select(b.operand(type.as_int(1)), x, b.rng.randrange(2))
    return b.binary(b.rng.choice(["add", "sub"]), b.binary("mul", x, b.either(type)), b.either(type))


def bit_field(b: Builder, type: Type) -> Value:
    """What becomes bfe, and its near misses."""
    x, start, down = b.operand(type), distance(b, type.bits), b.rng.choice(["lshr", "ashr"])
    mask = (2 << distance(b, type.bits)) - 1
    match b.rng.randrange(3):
        case 0:
            return b.binary("and", b.binary(down, x, start), mask)
        case 1:
            moved = mask << b.rng.choice([0, start, distance(b, type.bits)])
            return b.binary(down, b.binary("and", x, moved), start)
    return b.binary(down, b.binary("shl", x, distance(b, type.bits)), start)


def gather_bytes(b: Builder, type: Type) -> Value:
    """What becomes prmt."""
    sources, places = [b.operand(type), b.operand(type)], range(0, type.bits, 8)
    result = constant(type, 0)
    for place in b.rng.sample(places, min(len(places), b.rng.randint(2, 4))):
        byte = b.binary("and", b.binary("lshr", b.rng.choice(sources), b.rng.choice(places)), 0xFF)
        result = b.binary("or", b.binary("shl", byte, place), result)
    return result


def guarded_shift(b: Builder, type: Type) -> Value:
    """PTX clamps a shift's amount, so the back end may drop the guard."""
    by = b.operand(type if b.chance(0.6) else some_int(b.rng, type.lanes))
    shifted = b.binary(b.rng.choice(["shl", "lshr", "ashr"]), b.operand(type), b.resize(by, type, False))
    bound = min(type.bits - b.chance(0.2), (1 << by.type.bits) - 1)
    if b.chance(0.5):
        return b.select(b.compare("ult", by, bound), shifted, 0)
    return b.select(b.compare("ugt", by, bound - 1), constant(type, 0), shifted)


def clamp(b: Builder, type: Type) -> Value:
    x = b.operand(type if b.chance(0.5) else some_int(b.rng, type.lanes))
    top = 1 << b.rng.choice([type.bits - 1, type.bits, distance(b, type.bits)])
    bounds = [("smax", b.rng.choice([0, -top])), (b.rng.choice(["smin", "umin"]), top - 1)]
    for name, bound in b.rng.sample(bounds, 2):
        x = b.intrinsic(x.type, name, x, constant(x.type, bound))
    return b.resize(x, type, True)


def any_int(type: Type) -> bool:
    return not type.is_float


def number(type: Type) -> bool:
    return any_int(type) and type.bits > 1


RECIPES = [
    Recipe(arithmetic, 12, any_int),
    Recipe(no_wrap, 3, any_int),
    Recipe(shift, 7, any_int),
    Recipe(lossless_shift, 3, any_int),
    Recipe(disjoint, 1, any_int),
    Recipe(division, 3, lambda type: number(type) and type.bits <= 64),
    # Wider division becomes a long loop, which takes llc as long as many programs.
    Recipe(division, 0.3, lambda type: type.bits > 64 and type.lanes == 1),
    Recipe(resize, 12, any_int),
    Recipe(lossless_resize, 3, any_int),
    Recipe(compare, 70, lambda type: type.bits == 1),
    Recipe(three_way, 1, number),
    Recipe(count, 3, any_int),
    Recipe(permute_bits, 3, any_int),
    Recipe(limit, 5, any_int),
    Recipe(funnel, 3, any_int),
    Recipe(overflow, 2, any_int),
    Recipe(widened_product, 5, lambda type: any_int(type) and type.bits in (16, 32, 64, 128)),
    Recipe(through_wider, 2, lambda type: number(type) and fits(type.as_int(2 * type.bits))),
    Recipe(multiply_add, 2, any_int),
    Recipe(bit_field, 5, number),
    Recipe(gather_bytes, 2, lambda type: any_int(type) and type.bits in (16, 32, 64)),
    Recipe(guarded_shift, 1.5, number),
    Recipe(clamp, 1.5, number),
]
