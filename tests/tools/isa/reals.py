"""Floating-point formats, and IEEE 754 arithmetic on fractions.

A finite value other than zero is a Fraction. Python's floats stand only for zeros, infinities and NaN.
"""

import math
import random
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, cached_property

from .form import Expected, Row, Table, combine

Real = Fraction | float
TWO = Fraction(2)


def is_negative(x: Real) -> bool:
    return x.numerator < 0 if isinstance(x, Fraction) else math.copysign(1, x) < 0


def is_nan(x: Real) -> bool:
    return isinstance(x, float) and math.isnan(x)


def stand_in(x: Real) -> float:
    """Beside a zero, an infinity or NaN, only the sign of a fraction matters."""
    return x if isinstance(x, float) else -1.0 if is_negative(x) else 1.0


def multiply(a: Real, b: Real) -> Real:
    return a * b if isinstance(a, Fraction) and isinstance(b, Fraction) else stand_in(a) * stand_in(b)


def reciprocal(a: Real) -> Real:
    return math.copysign(math.inf, a) if a == 0 else 1 / a


def add(a: Real, b: Real, mode: str = "rn") -> Real:
    cancelled = -0.0 if mode == "rm" else 0.0
    if isinstance(a, Fraction) and isinstance(b, Fraction):
        return a + b or cancelled
    if a == 0 and b == 0:
        return a if is_negative(a) == is_negative(b) else cancelled
    return a if b == 0 else b if a == 0 else stand_in(a) + stand_in(b)


def square_root(a: Real) -> Real:
    """Exact, or else strictly between the same two neighbours as the root, in any format."""
    if a == 0 or is_nan(a) or a == math.inf:
        return a
    if isinstance(a, float) or a < 0:
        return math.nan
    square = a.numerator * a.denominator << 256
    root = math.isqrt(square)
    return Fraction(2 * root + (root * root != square), a.denominator << 129)


def round_quotient(numerator: int, denominator: int, mode: str) -> int:
    floor, rest = divmod(numerator, denominator)
    if rest == 0 or mode == "rm":
        return floor
    if mode in ("rp", "rz"):
        return floor + (mode == "rp" or numerator < 0)
    if 2 * rest == denominator:
        return floor + (numerator > 0 if mode == "rna" else floor % 2)
    return floor + (2 * rest > denominator)


@dataclass(frozen=True, eq=False)
class Format:
    name: str
    exponent_bits: int
    fraction_bits: int
    has_infinity: bool = True

    @cached_property
    def bits(self) -> int:
        return 1 + self.exponent_bits + self.fraction_bits

    @cached_property
    def sign(self) -> int:
        return 1 << (self.bits - 1)

    @cached_property
    def normal(self) -> int:
        """The bits of the least normal number."""
        return 1 << self.fraction_bits

    @cached_property
    def largest(self) -> int:
        return self.sign - self.normal - 1 if self.has_infinity else self.sign - 2

    @cached_property
    def least_exponent(self) -> int:
        return 2 - (1 << (self.exponent_bits - 1))

    def is_nan(self, bits: int) -> bool:
        return bits % self.sign > self.largest + self.has_infinity

    def is_zero(self, bits: int) -> bool:
        return bits % self.sign == 0

    def flush(self, bits: int) -> int:
        return bits & self.sign if bits % self.sign < self.normal else bits

    def read(self, bits: int, modifiers: str = "") -> Real:
        return decode(self, self.flush(bits) if ".ftz" in modifiers else bits)

    def round(self, x: Real, mode: str = "rn", stays_finite: bool = False) -> int:
        """The bits of anything but NaN."""
        sign = self.sign * is_negative(x)
        if isinstance(x, float):
            return sign if x == 0 else sign | self.largest + (not stays_finite)
        top, bottom = x.numerator, x.denominator
        exponent = abs(top).bit_length() - bottom.bit_length()
        exponent -= abs(top) << max(-exponent, 0) < bottom << max(exponent, 0)
        exponent = max(exponent, self.least_exponent)
        unit = exponent - self.fraction_bits
        units = abs(round_quotient(top << max(-unit, 0), bottom << max(unit, 0), mode))
        magnitude = (exponent - self.least_exponent << self.fraction_bits) + units
        stays_finite = stays_finite or mode in ("rz", "rp" if sign else "rm")
        return sign | min(magnitude, self.largest + (not stays_finite))

    def write(self, x: Real, modifiers: str = "") -> Expected:
        """What an instruction with these modifiers makes of an exact result."""
        mode, names = rounding(modifiers), modifiers.split(".")
        if is_nan(x):
            return 0 if "sat" in names else self.sign - 1 if "relu" in names else self.is_nan
        bits = self.round(x, mode, "satfinite" in names)
        if "ftz" in names:
            # The ISA does not say whether a result is flushed before it is rounded, or after.
            if bits % self.sign == self.normal and abs(Fraction(x)) < self.read(self.normal):
                return None
            bits = self.flush(bits)
        if bits >= self.sign and ("sat" in names or "relu" in names):
            # Nor whether clamping to zero keeps a zero's sign.
            return self.is_zero if bits == self.sign else 0
        return min(bits, self.round(Fraction(1))) if "sat" in names else bits


F16, BF16, F32, F64 = Format("f16", 5, 10), Format("bf16", 8, 7), Format("f32", 8, 23), Format("f64", 11, 52)
TF32, E4M3, E5M2 = Format("tf32", 8, 10), Format("e4m3", 4, 3, has_infinity=False), Format("e5m2", 5, 2)
# Each type's name, with the format and the number of its parts.
TYPES = {f.name: (f, 1) for f in (F16, BF16, F32, F64)} | {"f16x2": (F16, 2), "bf16x2": (BF16, 2)}


@cache
def rounding(modifiers: str) -> str:
    modes = (name.removesuffix("i") for name in modifiers.split("."))
    return next((mode for mode in modes if mode in ("rn", "rna", "rz", "rm", "rp")), "rn")


@cache
def decode(f: Format, bits: int) -> Real:
    sign, magnitude = -1 if bits & f.sign else 1, bits % f.sign
    if f.is_nan(bits):
        return math.copysign(math.nan, sign)
    if magnitude == 0 or magnitude > f.largest:
        return sign * (math.inf if magnitude else 0.0)
    binade = max(magnitude // f.normal - 1, 0)
    return sign * (magnitude - binade * f.normal) * TWO ** (binade + f.least_exponent - f.fraction_bits)


def both_signs(f: Format, magnitudes: list[int]) -> Row:
    return tuple(dict.fromkeys(bits | sign for bits in magnitudes for sign in (0, f.sign)))


@cache
def specials(f: Format) -> Row:
    """Zero, a subnormal, one, the largest number, infinity and NaN."""
    return both_signs(f, [0, 1, f.round(Fraction(1)), f.largest, f.largest + 1, f.sign - 1])


@cache
def real_edges(f: Format) -> Row:
    """The special values, and those whose sums and products tie, underflow and overflow."""
    rng, one = random.Random(f.bits), f.round(Fraction(1))
    powers = [-1, 1, -f.fraction_bits, -f.fraction_bits - 1, f.least_exponent // 2, 1 - f.least_exponent // 2]
    values = [
        3,
        f.normal - 1,
        f.normal,
        f.normal + 1,
        one - 1,
        one + 1,
        one + 3,
        f.largest - 1,
        f.largest + 2,
    ]
    values += [f.round(TWO**power) for power in powers] + [f.round(Fraction(n, 2)) for n in (3, 6, 18)]
    values += [one + rng.randrange(-3 * f.normal, 3 * f.normal) for _ in range(8)]
    return specials(f) + both_signs(f, [bits % f.sign for bits in values])


@cache
def real_table(kind: str, operands: int) -> Table:
    """Operands of a floating-point type: special values against each other, and a sample of the edges."""
    f, parts = TYPES[kind]
    rows = [*combine(*[specials(f)] * operands, most=200), *combine(*[real_edges(f)] * operands, most=300)]
    if operands == 3:
        # These leave only the product's rounding error, which an unfused operation loses.
        for a, b in combine(real_edges(f), real_edges(f), most=100):
            product = multiply(f.read(a), f.read(b))
            rows.append((a, b, 0 if is_nan(product) else f.round(-product)))
    if parts == 2:
        halves = zip(rows[::2], rows[::-2], strict=False)
        return [tuple(low | high << f.bits for low, high in zip(*pair, strict=True)) for pair in halves]
    return rows
