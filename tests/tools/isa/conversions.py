"""`cvt`, between every two types."""

import itertools
import math
from collections.abc import Iterator
from fractions import Fraction
from functools import cache, partial

from .form import (
    Expected,
    Form,
    Table,
    clamp,
    combine,
    edges,
    form,
    join,
    options,
    packed,
    width,
    wrap,
)
from .reals import (
    BF16,
    E4M3,
    E5M2,
    F16,
    F32,
    F64,
    TF32,
    Format,
    Real,
    both_signs,
    is_nan,
    real_edges,
    round_quotient,
    rounding,
    stand_in,
)

INTEGERS = options("u|s", "8|16|32|64")
FORMATS = [F16, BF16, F32, F64]
MODES, INTEGER_MODES = ".rn|.rz|.rm|.rp", ".rni|.rzi|.rmi|.rpi"


def around(f: Format, points: list[Fraction]) -> list[int]:
    """The nearest values to each point and their neighbours, with both signs, and the format's edges."""
    nearest = [f.round(point, stays_finite=True) for point in points]
    return [*both_signs(f, [max(bits + step, 0) for bits in nearest for step in (-1, 0, 1)]), *real_edges(f)]


@cache
def near_integers(f: Format) -> Table:
    halves = [Fraction(n, 2) for n in (1, 3, 5, 255, 511, 2 ** (f.fraction_bits + 1) - 1)]
    return [(bits,) for bits in around(f, halves + [Fraction(2**n) for n in (7, 8, 15, 16, 31, 32, 63, 64)])]


@cache
def near_ties(source: Format, target: Format) -> Table:
    """Values of `source` around the points where rounding to `target` changes."""
    one = target.round(Fraction(1))
    below = [0, 1, target.normal - 1, one - 1, one, one + 1, target.largest - 1]
    ties = [(Fraction(target.read(bits)) + Fraction(target.read(bits + 1))) / 2 for bits in below]
    largest = Fraction(target.read(target.largest))
    return [(bits,) for bits in around(source, [*ties, largest, 2 * largest - ties[-1]])]


@cache
def integers_near_ties(t: str, f: Format) -> Table:
    tops = {width(t) - 1, width(t) - 2, min(f.fraction_bits + 2, width(t) - 1)}
    ties = [(1 << top) + (odd << max(top - f.fraction_bits - 1, 0)) for top in sorted(tops) for odd in (1, 3)]
    values = [sign * (tie + step) for tie in [*ties, 65520] for step in (-1, 0, 1) for sign in (1, -1)]
    return [(value % 2 ** max(width(t), 16),) for value in (*edges(t), *values)]


def single(f: Format, modifiers: str) -> str:
    """In a conversion, `.ftz` applies only to f32."""
    return modifiers if f is F32 else modifiers.replace(".ftz", "")


def to_integral(x: Real, modifiers: str) -> Real:
    if isinstance(x, float):
        return x
    return Fraction(round_quotient(x.numerator, x.denominator, rounding(modifiers))) or 0.0 * stand_in(x)


def real_to_integer(t: str, f: Format, modifiers: str, bits: int) -> int:
    x = to_integral(f.read(bits, modifiers), modifiers)
    if is_nan(x):
        return wrap(t, 1 << (width(t) - 1)) if 64 in (f.bits, width(t)) else 0
    return clamp(t, int(math.copysign(2**65, x) if x in (math.inf, -math.inf) else x))


def integer_to_real(f: Format, modifiers: str, value: int) -> Expected:
    return f.write(Fraction(value) or 0.0, modifiers)


def real_to_real(target: Format, source: Format, modifiers: str, bits: int) -> Expected:
    x = source.read(bits, single(source, modifiers))
    if any(mode in modifiers for mode in INTEGER_MODES.split("|")):
        x = to_integral(x, modifiers)
    return target.write(x, single(target, modifiers))


def with_integers(t: str) -> Iterator[Form]:
    for source in INTEGERS:
        yield form(f"cvt.{t}.{source}", f"{t} <- {source}", partial(wrap, t))
        if any(clamp(t, end) != end for end in (clamp(source, -(2**64)), clamp(source, 2**64))):
            yield form(f"cvt.sat.{t}.{source}", f"{t} <- {source}", partial(clamp, t))
    # A wider register is filled by the result's sign, and its upper bits are not read.
    yield form(f"cvt.{t}.s16", "b64 <- b64", lambda a: wrap(t, wrap("s16", a)))
    for f in FORMATS:
        # With bf16, ptxas takes no register wider than its type.
        if f is BF16 and width(t) == 8:
            continue
        b = f"b{f.bits}"
        for modifiers in options(INTEGER_MODES, "|.ftz" if f is F32 else "") + [".rni.sat"] * (f is F32):
            function = partial(real_to_integer, t, f, modifiers)
            yield form(f"cvt{modifiers}.{t}.{f.name}", f"{t} <- {b}", function, near_integers(f))
        for modifiers in options(MODES) + [".rn.sat"] * (f is not BF16):
            convert = partial(integer_to_real, f, modifiers)
            yield form(f"cvt{modifiers}.{f.name}.{t}", f"{b} <- {t}", convert, integers_near_ties(t, f))


def between_reals(target: Format, source: Format) -> Iterator[Form]:
    is_exact = target.exponent_bits >= source.exponent_bits and target.fraction_bits >= source.fraction_bits
    modes = f"|{INTEGER_MODES}" if target is source else "" if is_exact else MODES
    choices = options(
        modes, "|.ftz" if F32 in (target, source) else "", "" if BF16 in (target, source) else "|.sat"
    )
    if source is F32 and target.bits == 16:
        choices += options(".rn|.rz", ".relu|.satfinite|.relu.satfinite")
    table = near_integers(source) if target is source else near_ties(source, target)
    for modifiers in choices:
        function = partial(real_to_real, target, source, modifiers)
        yield form(
            f"cvt{modifiers}.{target.name}.{source.name}",
            f"b{target.bits} <- b{source.bits}",
            function,
            table,
        )


def pair(target: Format, source: Format, modifiers: str) -> Form:
    """Two values at once. Two floats come in a register each, and the first goes to the upper half."""
    values = [(bits,) for bits in range(256)] if source.bits == 8 else near_ties(source, target)
    table = [(*a, *b) for a, b in zip(values, [*values[7:], *values[:7]], strict=True)]

    def function(high: int, low: int) -> Expected:
        return packed(target.bits, [real_to_real(target, source, modifiers, bits) for bits in (low, high)])

    text, result = f"cvt{modifiers}.{target.name}x2.{source.name}", f"b{2 * target.bits}"
    if source is F32:
        return form(text, f"{result} <- b32 b32", function, table)
    joined = [(join(source.bits, row),) for row in table]
    return form(
        f"{text}x2",
        f"{result} <- b{2 * source.bits}",
        lambda a: function(*divmod(a, 1 << source.bits)),
        joined,
    )


def to_tf32(modifiers: str, bits: int) -> Expected:
    """The value takes the upper 19 bits of its register. A NaN's lower bits are not specified."""
    value = real_to_real(TF32, F32, modifiers, bits)
    return F32.is_nan if F32.is_nan(bits) else value << 13 if isinstance(value, int) else F32.is_zero


def saturating_pack(t: str, a: int, b: int, c: int = 0) -> int:
    return join(width(t), [clamp(t, b), clamp(t, a)]) | c << 2 * width(t)


def forms() -> Iterator[Form]:
    for t in INTEGERS:
        yield from with_integers(t)
    for target, source in itertools.product(FORMATS, FORMATS):
        yield from between_reals(target, source)
    for target in (F16, BF16):
        yield from (pair(target, F32, modifiers) for modifiers in options(".rn|.rz", "|.relu", "|.satfinite"))
    for small, relu in itertools.product((E4M3, E5M2), ("", ".relu")):
        yield pair(small, F32, f".rn.satfinite{relu}")
        yield pair(small, F16, f".rn.satfinite{relu}")
        yield pair(F16, small, f".rn{relu}")
    for modifiers in [".rna", ".rna.satfinite", *options(".rn|.rz", "|.relu")]:
        yield form(
            f"cvt{modifiers}.tf32.f32", "b32 <- b32", partial(to_tf32, modifiers), near_ties(F32, TF32)
        )
    values = (*edges("s32"), 127, 128, 255, 256, 32767, 32768)
    for t in ("u16", "s16"):
        yield form(
            f"cvt.pack.sat.{t}.s32", "b32 <- s32 s32", partial(saturating_pack, t), combine(values, values)
        )
    for t in ("u8", "s8"):
        yield form(
            f"cvt.pack.sat.{t}.s32.b32",
            "b32 <- s32 s32 b32",
            partial(saturating_pack, t),
            combine(*[values] * 3),
        )
