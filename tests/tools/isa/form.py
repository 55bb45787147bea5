"""An instruction form under test, and the tables of operands that forms share."""

import itertools
import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

# A result's bits, or a test of them, or None where the ISA leaves them open.
Expected = int | Callable[[int], bool] | None
Row = tuple[int, ...]
Table = Sequence[Row]
BLOCK, WARP = 64, 32


@dataclass
class Form:
    """PTX that each thread runs on one row of `table`, in blocks of BLOCK threads.

    `$0`, `$1`, ... are the results and then the operands. Each thread has 32 bytes of global memory
    at the address `mine`, and 32 of the shared array `tile` at the address `slot`.
    """

    text: str
    results: list[str]
    operands: list[str]
    table: Table
    expect: Callable[[], Sequence[Sequence[Expected]]]
    declarations: str = ""


@cache
def width(kind: str) -> int:
    return 1 if kind == "pred" else int(kind[1:])


def wrap(kind: str, value: int) -> int:
    """The number that a type makes of the low bits."""
    value &= (1 << width(kind)) - 1
    return value - (1 << width(kind)) if kind[0] == "s" and value >> (width(kind) - 1) else value


def clamp(kind: str, value: int) -> int:
    least = -(1 << (width(kind) - 1)) if kind[0] == "s" else 0
    return max(least, min(value, least + (1 << width(kind)) - 1))


def split(kind: str, value: int, count: int) -> list[int]:
    """The parts of a register, lowest first."""
    return [wrap(kind, value >> (width(kind) * index)) for index in range(count)]


def join(bits: int, parts: Sequence[int]) -> int:
    return sum(part % (1 << bits) << (bits * index) for index, part in enumerate(parts))


def allows(expected: Expected, bits: int, actual: int) -> bool:
    if isinstance(expected, int):
        return expected % (1 << bits) == actual
    return expected is None or expected(actual)


def packed(bits: int, parts: Sequence[Expected]) -> Expected:
    if len(parts) == 1:
        return parts[0]
    known = [part for part in parts if isinstance(part, int)]
    if len(known) == len(parts):
        return join(bits, known)
    return lambda actual: all(
        map(allows, parts, itertools.repeat(bits), split(f"u{bits}", actual, len(parts)))
    )


def lanewise(kind: str, count: int, function: Callable[..., Expected]) -> Callable[..., Expected]:
    """Applies a function to each of the `count` parts of its operands."""
    if count == 1:
        return function
    return lambda *row: packed(width(kind), list(map(function, *(split(kind, x, count) for x in row))))


@cache
def edges(kind: str) -> Row:
    """Integers at which an operation of this width may go wrong."""
    if kind == "pred":
        return (0, 1)
    bits = max(width(kind), 16)
    rng, sign, half = random.Random(bits), 1 << (width(kind) - 1), 1 << (width(kind) // 2)
    special = [0, 1, 2, 7, -1, -2, sign, sign + 1, sign - 1, half, half - 1, -half]
    return tuple(value % (1 << bits) for value in special + [rng.getrandbits(bits) for _ in range(3)])


@cache
def combine(*columns: Row, most: int = 400) -> Table:
    """Every combination of the columns' values, or a seeded sample if there are more than `most`."""
    if math.prod(map(len, columns)) <= most:
        return list(itertools.product(*columns))
    rng = random.Random(most)
    return [tuple(rng.choice(column) for column in columns) for _ in range(most)]


def together(
    text: str,
    signature: str,
    function: Callable[[Table], Any],
    table: Table,
    size: int,
    declarations: str = "",
) -> Form:
    """A form that groups of `size` threads run together. `function` maps their operands to their results.

    The signature, such as "u32 <- s16 s16", says how wide registers are and which operands are signed.
    A text with no `$` is a mnemonic, whose operands follow in order.
    """
    results, operands = (side.split() for side in signature.split("<-"))
    if "$" not in text:
        text += " " + ", ".join(f"${index}" for index in range(len(results + operands)))

    def expect() -> list[Sequence[Expected]]:
        rows = [tuple(map(wrap, operands, row)) for row in table]
        values = [value for at in range(0, len(rows), size) for value in function(rows[at : at + size])]
        return [[value] for value in values] if len(results) == 1 else values

    return Form(text, results, operands, table, expect, declarations)


def form(
    text: str, signature: str, function: Callable[..., Any], table: Table = (), declarations: str = ""
) -> Form:
    """A form that each thread runs alone, by default on the edges of its operands' types."""
    table = table or combine(*map(edges, signature.split("<-")[1].split()))
    return together(
        text, signature, lambda rows: [function(*row) for row in rows], table, len(table), declarations
    )


def options(*choices: str) -> list[str]:
    """Every way to choose modifiers: options(".a|.b", "|.c") gives .a, .a.c, .b and .b.c."""
    return ["".join(chosen) for chosen in itertools.product(*(choice.split("|") for choice in choices))]
