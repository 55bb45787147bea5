"""Integer arithmetic, carries, logic and bit fields."""

import itertools
import operator
import random
from collections.abc import Callable, Iterator
from functools import partial

from .form import Form, clamp, combine, edges, form, join, lanewise, options, split, width, wrap

INTEGERS = options("u|s", "16|32|64")
PACKABLE: dict[str, Callable[..., int]] = {"add": operator.add, "min": min, "max": max}
# Shift counts and bit positions. Those of bit fields must be below 256.
POSITIONS = (0, 1, 5, 8, 15, 16, 17, 31, 32, 33, 63, 64, 65, 255)
COUNTS = (*POSITIONS, 256, 2**31, 2**32 - 1)
# For each of prmt's modes, the source of each byte, highest first, by the selector's low bits.
PERMUTATIONS = {
    "f4e": "3210 4321 5432 6543",
    "b4e": "5670 6701 7012 0123",
    "rc8": "0000 1111 2222 3333",
    "ecl": "3210 3211 3222 3333",
    "ecr": "0000 1110 2210 3210",
    "rc16": "1010 3232 1010 3232",
}


def quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def arithmetic(t: str) -> Iterator[Form]:
    bits, binary, ternary = width(t), f"{t} <- {t} {t}", f"{t} <- {t} {t} {t}"
    for name, function in {**PACKABLE, "sub": operator.sub, "mul.lo": operator.mul}.items():
        yield form(f"{name}.{t}", binary, function)
    yield form(f"add.{t} $0, $1, -3", f"{t} <- {t}", lambda a: a - 3)
    yield form(f"mul.hi.{t}", binary, lambda a, b: a * b >> bits)
    yield form(f"mad.lo.{t}", ternary, lambda a, b, c: a * b + c)
    yield form(f"mad.hi.{t}", ternary, lambda a, b, c: (a * b >> bits) + c)
    yield form(f"sad.{t}", ternary, lambda a, b, c: abs(a - b) + c)
    yield form(f"div.{t}", binary, lambda a, b: quotient(a, b) if b else None)
    yield form(f"rem.{t}", binary, lambda a, b: a - b * quotient(a, b) if b else None)
    if bits < 64:
        wide = f"{t[0]}{2 * bits}"
        yield form(f"mul.wide.{t}", f"{wide} <- {t} {t}", operator.mul)
        yield form(f"mad.wide.{t}", f"{wide} <- {t} {t} {wide}", lambda a, b, c: a * b + c)
    if t[0] == "s":
        yield form(f"abs.{t}", f"{t} <- {t}", abs)
        yield form(f"neg.{t}", f"{t} <- {t}", operator.neg)


def product24(t: str, half: str, a: int, b: int, c: int = 0) -> int:
    return wrap(t, wrap(f"{t[0]}24", a) * wrap(f"{t[0]}24", b) >> (16 if half == "hi" else 0)) + c


def dot(a_part: str, b_part: str, first: int, a: int, b: int, c: int) -> int:
    return c + sum(map(operator.mul, split(a_part, a, 32 // width(a_part)), split(b_part, b, 4)[first:]))


def special_arithmetic() -> Iterator[Form]:
    binary, ternary = "s32 <- s32 s32", "s32 <- s32 s32 s32"
    yield form("add.sat.s32", binary, lambda a, b: clamp("s32", a + b))
    yield form("sub.sat.s32", binary, lambda a, b: clamp("s32", a - b))
    yield form("mad.hi.sat.s32", ternary, lambda a, b, c: clamp("s32", (a * b >> 32) + c))
    for name, function in PACKABLE.items():
        for part in ("u16", "s16"):
            yield form(f"{name}.{part}x2", binary, lanewise(part, 2, function))
    for name, relu in {"min": lambda a, b: max(min(a, b), 0), "max": lambda a, b: max(a, b, 0)}.items():
        yield form(f"{name}.relu.s32", binary, relu)
        yield form(f"{name}.relu.s16x2", binary, lanewise("s16", 2, relu))
    for t in ("u32", "s32"):
        narrow = tuple(wrap(f"{t[0]}24", value) % 2**32 for value in edges("u24"))
        for half in ("lo", "hi"):
            product = partial(product24, t, half)
            yield form(f"mul24.{half}.{t}", binary, product, combine(narrow, narrow))
            yield form(f"mad24.{half}.{t}", ternary, product, combine(narrow, narrow, edges(t)))
    for a, b in itertools.product("us", "us"):
        yield form(f"dp4a.{a}32.{b}32", ternary, partial(dot, f"{a}8", f"{b}8", 0))
        yield form(f"dp2a.lo.{a}32.{b}32", ternary, partial(dot, f"{a}16", f"{b}8", 0))
        yield form(f"dp2a.hi.{a}32.{b}32", ternary, partial(dot, f"{a}16", f"{b}8", 2))


def carrying(t: str, name: str, operands: int, exact: Callable[..., int]) -> Iterator[Form]:
    """`exact` takes unsigned operands and the carry. Like instructions set the flag and read it."""
    u, family = f"u{width(t)}", "sub" if name == "sub" else "add"
    registers, carry = ", ".join(f"${2 + index}" for index in range(operands)), f"${2 + operands}"
    before = f"selp.{u} $1, 1, 0, {carry}; " + (
        f"sub.cc.{u} $1, 0, $1" if name == "sub" else f"add.cc.{u} $1, $1, -1"
    )
    after = f"{family}c.{u} $1, 0, 0; and.b{width(t)} $1, $1, 1"
    with_carry = name[:3] + "c" + name[3:]

    def results(reads: bool, writes: bool, *row: int) -> tuple[int, int]:
        total = exact(*row[:-1], row[-1] * reads)
        return total, int(total != wrap(u, total)) if writes else row[-1]

    for mnemonic in (f"{name}.cc", with_carry, f"{with_carry}.cc"):
        function = partial(results, mnemonic.startswith(with_carry), mnemonic.endswith(".cc"))
        text = f"{before}; {mnemonic}.{t} $0, {registers}; {after}"
        yield form(text, f"{u} {u} <- {f'{u} ' * operands} pred", function)


def carries(t: str) -> Iterator[Form]:
    def product(a: int, b: int, half: int) -> int:
        return split(f"u{width(t)}", wrap(t, a) * wrap(t, b), 2)[half]

    yield from carrying(t, "add", 2, lambda a, b, carry: a + b + carry)
    yield from carrying(t, "sub", 2, lambda a, b, borrow: a - b - borrow)
    yield from carrying(t, "mad.lo", 3, lambda a, b, c, carry: product(a, b, 0) + c + carry)
    yield from carrying(t, "mad.hi", 3, lambda a, b, c, carry: product(a, b, 1) + c + carry)


def logic(t: str) -> Iterator[Form]:
    for name, function in {"and": operator.and_, "or": operator.or_, "xor": operator.xor}.items():
        yield form(f"{name}.{t}", f"{t} <- {t} {t}", function)
    yield form(f"not.{t}", f"{t} <- {t}", operator.invert)
    yield form(f"mov.{t}", f"{t} <- {t}", lambda a: a)
    if t != "pred":
        table = combine(edges(t), COUNTS)
        yield form(f"cnot.{t}", f"{t} <- {t}", operator.not_)
        yield form(f"shl.{t}", f"{t} <- {t} u32", lambda a, b: a << min(b, 64), table)
        for kind in options("b|u|s", t[1:]):
            yield form(f"shr.{kind}", f"{t} <- {kind} u32", operator.rshift, table)


def extract(t: str, a: int, position: int, length: int) -> int:
    return wrap(f"{t[0]}{length}", a >> position) if length else 0


def insert(a: int, b: int, position: int, length: int) -> int:
    mask = (1 << length) - 1 << position
    return b & ~mask | a << position & mask


def bit_fields(t: str) -> Iterator[Form]:
    bits, b = width(t), f"b{width(t)}"

    def highest(a: int) -> int:
        return max(a, ~a).bit_length() - 1

    yield form(
        f"bfe.{t}", f"{t} <- {t} u32 u32", partial(extract, t), combine(edges(t), POSITIONS, POSITIONS)
    )
    yield form(f"bfind.{t}", f"u32 <- {t}", highest)
    yield form(f"bfind.shiftamt.{t}", f"u32 <- {t}", lambda a: -1 if a in (0, -1) else bits - 1 - highest(a))
    if t[0] == "u":
        yield form(
            f"bfi.{b}", f"{b} <- {b} {b} u32 u32", insert, combine(edges(t), edges(t), POSITIONS, POSITIONS)
        )
        yield form(f"popc.{b}", f"u32 <- {b}", int.bit_count)
        yield form(f"clz.{b}", f"u32 <- {b}", lambda a: bits - a.bit_length())
        yield form(f"brev.{b}", f"{b} <- {b}", lambda a: int(f"{a:0{bits}b}"[::-1], 2))


def limited_counts(mode: str) -> Iterator[Form]:
    def limit(count: int) -> int:
        return min(count, 32) if mode == "clamp" else count % 32

    words, ternary = edges("b32"), "b32 <- b32 b32 u32"
    table = combine(words, words, COUNTS)
    yield form(f"shf.l.{mode}.b32", ternary, lambda a, b, c: join(32, [a, b]) << limit(c) >> 32, table)
    yield form(f"shf.r.{mode}.b32", ternary, lambda a, b, c: join(32, [a, b]) >> limit(c), table)
    yield form(
        f"bmsk.{mode}.b32",
        "b32 <- u32 u32",
        lambda a, b: insert(-1, 0, limit(a), limit(b)),
        combine(COUNTS, COUNTS),
    )
    for t in ("u32", "s32"):
        yield form(
            f"szext.{mode}.{t}",
            f"{t} <- {t} u32",
            lambda a, b, t=t: extract(t, a, 0, limit(b)),
            combine(words, COUNTS),
        )


def nth_set(mask: int, base: int, offset: int) -> int:
    positions = (
        range(base, 32) if offset > 0 else range(base, -1, -1) if offset < 0 else range(base, base + 1)
    )
    found = [position for position in positions if mask >> position & 1][max(abs(offset) - 1, 0) :]
    return found[0] if found else -1


def permute(mode: str, a: int, b: int, c: int) -> int:
    source = split("s8", join(32, [a, b]), 8)
    selectors = split("u4", int(PERMUTATIONS[mode].split()[c % 4], 16) if mode else c, 4)
    return join(8, [source[selector % 8] >> (7 if selector >= 8 else 0) for selector in selectors])


def look_up(table: int, a: int, b: int, c: int) -> int:
    columns = zip(*(split("u1", word, 32) for word in (a, b, c)), strict=True)
    return join(1, [table >> (4 * x + 2 * y + z) for x, y, z in columns])


def shuffles_of_bits() -> Iterator[Form]:
    rng, ternary = random.Random(0), "b32 <- b32 b32 b32"
    rows = [tuple(rng.getrandbits(32) for _ in range(3)) for _ in range(100)]
    offsets = tuple(offset % 2**32 for offset in (0, 1, 2, 5, 32, -1, -2, -5, -32))
    yield form("fns.b32", "b32 <- b32 u32 s32", nth_set, combine(edges("b32"), (0, 1, 15, 30, 31), offsets))
    yield form("prmt.b32", ternary, partial(permute, ""), rows)
    for mode in PERMUTATIONS:
        yield form(f"prmt.b32.{mode}", ternary, partial(permute, mode), rows)
    for table in [0, 0xFF, 0x96, 0xE8, 0x1A, *(1 << bit for bit in range(8))]:
        yield form(f"lop3.b32 $0, $1, $2, $3, {table}", ternary, partial(look_up, table), rows[:8])


def forms() -> Iterator[Form]:
    for t in INTEGERS:
        yield from arithmetic(t)
    for t in options("u|s", "32|64"):
        yield from carries(t)
        yield from bit_fields(t)
    for t in ("pred", "b16", "b32", "b64"):
        yield from logic(t)
    yield from limited_counts("clamp")
    yield from limited_counts("wrap")
    yield from special_arithmetic()
    yield from shuffles_of_bits()
