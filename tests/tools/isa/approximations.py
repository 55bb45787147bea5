"""The `.approx` and `.full` instructions: special values exactly, the rest within the ISA's bounds.

The C library's doubles serve as the true values of transcendental functions.
"""

import math
import random
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import cache

from .form import Expected, Form, Table, form, lanewise
from .reals import F64, TYPES, Format, Real, is_nan, multiply, real_table, reciprocal, square_root

# The error allowed, given the true result and the operands. None means that nothing is promised.
Bound = Callable[..., Real | None]


def from_double(function: Callable[[float], float]) -> Callable[[Real], Real]:
    def exact(x: Real) -> Real:
        y = function(float(x))
        return Fraction(y) if y and math.isfinite(y) else y

    return exact


def relative(power: float) -> Bound:
    return lambda y, *_: abs(y) * Fraction(2**power)


def absolute(power: float) -> Bound:
    return lambda *_: Fraction(2**power)


def periodic(y: Real, x: Real) -> Real | None:
    turns = abs(float(x)) / math.tau
    return None if turns > 50 else Fraction(2 ** (-20.5 if turns <= 1 else -14.7))


def divide_quickly(a: Real, b: Real) -> Real:
    """The reciprocal of a huge divisor is taken for zero."""
    return multiply(a, reciprocal(b if is_nan(b) or abs(float(b)) <= 2**126 else multiply(b, math.inf)))


EXACT: dict[str, Callable[..., Real]] = {
    "rcp.approx": reciprocal,
    "sqrt.approx": square_root,
    "rsqrt.approx": lambda x: reciprocal(square_root(x)),
    "div.full": lambda a, b: multiply(a, reciprocal(b)),
    "div.approx": divide_quickly,
    "sin.approx": from_double(lambda x: math.sin(x) if math.isfinite(x) else math.nan),
    "cos.approx": from_double(lambda x: math.cos(x) if math.isfinite(x) else math.nan),
    "lg2.approx": from_double(lambda x: math.log2(x) if x > 0 else -math.inf if x == 0 else math.nan),
    "ex2.approx": from_double(lambda x: math.inf if x > 1000 else 2**x),
    "tanh.approx": from_double(math.tanh),
}
# A unit in the last place of a float is at most 2**-23 of it.
FORMS: list[tuple[str, str, Bound]] = [
    ("rcp.approx", ".f32 .ftz.f32", relative(-23)),
    ("sqrt.approx", ".f32 .ftz.f32", relative(-23)),
    ("rsqrt.approx", ".f32 .ftz.f32", relative(-22.9)),
    ("rsqrt.approx", ".f64", relative(-51)),
    ("div.full", ".f32 .ftz.f32", relative(-22)),
    ("div.approx", ".f32 .ftz.f32", lambda y, a, b: abs(y) / 2**22 if abs(b) >= 2**-126 else None),
    ("sin.approx", ".f32 .ftz.f32", periodic),
    ("cos.approx", ".f32 .ftz.f32", periodic),
    ("lg2.approx", ".f32 .ftz.f32", lambda y, x: Fraction(max(abs(y), 1), 2**22)),
    ("ex2.approx", ".f32 .ftz.f32", relative(-22)),
    ("ex2.approx", ".f16 .f16x2", relative(-9.9)),
    ("ex2.approx", ".ftz.bf16 .ftz.bf16x2", relative(-7)),
    ("tanh.approx", ".f32", relative(-11)),
    ("tanh.approx", ".f16 .f16x2", absolute(-10.987)),
    ("tanh.approx", ".bf16 .bf16x2", absolute(-8)),
]


def within(f: Format, modifiers: str, y: Fraction, error: Real) -> Callable[[int], bool]:
    """Accepts what a value within `error` of `y` rounds to."""
    ends = [f.round(y + sign * error or 0.0) for sign in (-1, 1)]
    low, high = (f.read(bits, modifiers) for bits in ends)
    return lambda bits: low <= f.read(bits) <= high


@cache
def arguments(kind: str, operands: int) -> Table:
    (f, parts), rng = TYPES[kind], random.Random(0)

    def number() -> int:
        return f.round(Fraction(rng.uniform(-1, 1) * rng.choice([1, 7, 150])))

    ordinary = [
        tuple(sum(number() << f.bits * part for part in range(parts)) for _ in range(operands))
        for _ in range(100)
    ]
    return [*real_table(kind, operands), *ordinary]


def approximate(name: str, modifiers: str, bound: Bound) -> Form:
    kind, operands = modifiers.split(".")[-1], 2 if name.startswith("div") else 1
    f, parts = TYPES[kind]

    def function(*row: int) -> Expected:
        values = [f.read(bits, modifiers) for bits in row]
        y = EXACT[name](*values)
        if any(isinstance(x, float) for x in values) or is_nan(y):
            return f.write(y, modifiers)
        error = bound(0 if isinstance(y, float) else y, *values)
        if error is None:
            return None
        return f.write(y) if isinstance(y, float) and not error else within(f, modifiers, Fraction(y), error)

    register = f"b{f.bits * parts} "
    signature = f"{register}<- {register * operands}"
    return form(
        name + modifiers, signature, lanewise(f"b{f.bits}", parts, function), arguments(kind, operands)
    )


def upper_word(name: str) -> Form:
    """These two read and write only the upper half of a double."""

    def function(bits: int) -> Expected:
        x = F64.read(bits >> 32 << 32, ".ftz")
        y = EXACT[name](x)
        if F64.is_nan(bits):
            return 0x7FFFFFFF << 32 if is_nan(x) else None
        if isinstance(y, float):
            return F64.write(y)
        is_near = within(F64, ".ftz", y, abs(y) / 2**19)
        return lambda result: result % 2**32 == 0 and is_near(result)

    return form(f"{name}.ftz.f64", "b64 <- b64", function, arguments("f64", 1))


def forms() -> Iterator[Form]:
    for name, choices, bound in FORMS:
        yield from (approximate(name, modifiers, bound) for modifiers in choices.split())
    yield upper_word("rcp.approx")
    yield upper_word("rsqrt.approx")
