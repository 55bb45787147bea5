"""Floating-point arithmetic that the ISA defines to the bit, in every format and rounding mode."""

import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import partial

from .form import Expected, Form, form, lanewise, options
from .reals import (
    TYPES,
    Format,
    Real,
    add,
    is_nan,
    is_negative,
    multiply,
    real_table,
    reciprocal,
    rounding,
    square_root,
)

MODES = ".rn|.rz|.rm|.rp"


def extreme(choose: Callable[..., Real], modifiers: str, a: Real, b: Real) -> Real:
    numbers = [x for x in (a, b) if not is_nan(x)]
    if len(numbers) < (2 if ".NaN" in modifiers else 1):
        return math.nan
    if ".xorsign" not in modifiers:
        return choose(numbers, key=lambda x: (x, not is_negative(x)))
    magnitude = choose(map(abs, numbers))
    return -magnitude if is_negative(a) != is_negative(b) else magnitude


# The number of operands, and the exact result given the modifiers and the operands.
EXACT: dict[str, tuple[int, Callable[..., Real]]] = {
    "add": (2, lambda m, a, b: add(a, b, rounding(m))),
    "sub": (2, lambda m, a, b: add(a, -b, rounding(m))),
    "mul": (2, lambda m, a, b: multiply(a, b)),
    "fma": (3, lambda m, a, b, c: add(multiply(a, b), c, rounding(m))),
    "mad": (3, lambda m, a, b, c: add(multiply(a, b), c, rounding(m))),
    "div": (2, lambda m, a, b: multiply(a, reciprocal(b))),
    "rcp": (1, lambda m, a: reciprocal(a)),
    "sqrt": (1, lambda m, a: square_root(a)),
    "abs": (1, lambda m, a: abs(a)),
    "neg": (1, lambda m, a: -a),
    "min": (2, partial(extreme, min)),
    "max": (2, partial(extreme, max)),
}
EXTREMES = options("|.NaN", "|.xorsign.abs")
FLUSHED_EXTREMES = options("|.ftz", "|".join(EXTREMES))
# Instructions, types and modifiers.
FORMS = [
    ("add sub mul", "f32", options(f"|{MODES}", "|.ftz", "|.sat")),
    ("add sub mul", "f64", options(f"|{MODES}")),
    ("add sub mul", "f16 f16x2", [*options(".rn", "|.ftz", "|.sat"), ""]),
    ("add sub mul", "bf16 bf16x2", ["", ".rn"]),
    ("fma", "f32", options(MODES, "|.ftz", "|.sat")),
    ("fma", "f16 f16x2", options(".rn", "|.ftz", "|.sat|.relu")),
    ("fma", "bf16 bf16x2", [".rn", ".rn.relu"]),
    ("mad", "f32", [".rn", ".rm.ftz.sat"]),
    ("div rcp sqrt", "f32", options(MODES, "|.ftz")),
    ("fma mad div rcp sqrt", "f64", options(MODES)),
    ("abs neg", "f32 f16 f16x2", ["", ".ftz"]),
    ("abs neg", "bf16 bf16x2", [""]),
    ("min max", "f32 f16 f16x2", FLUSHED_EXTREMES),
    ("min max", "bf16 bf16x2", EXTREMES),
    ("abs neg min max", "f64", [""]),
]


def arithmetic(name: str, modifiers: str, kind: str) -> Form:
    (operands, exact), (f, parts) = EXACT[name], TYPES[kind]

    def function(*row: int) -> Expected:
        return f.write(exact(modifiers, *(f.read(bits, modifiers) for bits in row)), modifiers)

    register = f"b{f.bits * parts} "
    signature, table = f"{register}<- {register * operands}", real_table(kind, operands)
    return form(f"{name}{modifiers}.{kind}", signature, lanewise(f"b{f.bits}", parts, function), table)


def signs_and_classes(f: Format) -> Iterator[Form]:
    b = f"b{f.bits}"

    def copy_sign(sign: int, bits: int) -> Expected:
        return f.is_nan if f.is_nan(bits) else sign & f.sign | bits % f.sign

    yield form(f"copysign.{f.name}", f"{b} <- {b} {b}", copy_sign, real_table(f.name, 2))
    classes: dict[str, Callable[[int], bool]] = {
        "finite": lambda bits: bits % f.sign <= f.largest,
        "infinite": lambda bits: bits % f.sign == f.largest + 1,
        "number": lambda bits: not f.is_nan(bits),
        "notanumber": f.is_nan,
        "normal": lambda bits: f.is_zero(bits) or f.normal <= bits % f.sign <= f.largest,
        "subnormal": lambda bits: 0 < bits % f.sign < f.normal,
    }
    for name, test in classes.items():
        yield form(f"testp.{name}.{f.name}", f"pred <- {b}", test, real_table(f.name, 1))
    # A constant may be written as its bits, or in decimal.
    for text in (f"0{'f' if f.bits == 32 else 'd'}{f.round(Fraction(-3, 8)):X}", "-0.375"):
        yield form(
            f"mul.rn.{f.name} $0, $1, {text}",
            f"{b} <- {b}",
            lambda a: f.write(multiply(f.read(a), Fraction(-3, 8))),
            real_table(f.name, 1),
        )


def forms() -> Iterator[Form]:
    for names, kinds, choices in FORMS:
        for name in names.split():
            yield from (arithmetic(name, modifiers, kind) for kind in kinds.split() for modifiers in choices)
    for kind in ("f32", "f64"):
        yield from signs_and_classes(TYPES[kind][0])
