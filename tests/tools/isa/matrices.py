"""`mma`, `ldmatrix`, `stmatrix` and `movmatrix`.

The ISA leaves open how a product's terms are rounded, so all sums here are exact.
"""

import itertools
import random
from collections.abc import Iterator
from fractions import Fraction
from functools import partial

from .form import WARP, Form, Table, clamp, join, options, split, together, width, wrap
from .reals import BF16, E4M3, E5M2, F16, F32, F64

FORMATS = {f.name: f for f in (F16, BF16, F32, F64, E4M3, E5M2)} | {"tf32": F32}
# The accumulator's type, the operands' types, and the shapes as M and K. N is always 8.
PRODUCTS = [
    ("f32", ["f16.f16", "bf16.bf16"], [(16, 8), (16, 16)]),
    ("f16", ["f16.f16"], [(16, 8), (16, 16)]),
    ("f32", ["tf32.tf32"], [(16, 4), (16, 8)]),
    ("f64", ["f64.f64"], [(8, 4), (16, 4), (16, 8), (16, 16)]),
    ("f32", options("e4m3.|e5m2.", "e4m3|e5m2"), [(16, 32)]),
    ("s32", options("u8.|s8.", "u8|s8"), [(8, 16), (16, 16), (16, 32)]),
    ("s32", ["u4.s4", "s4.u4"], [(8, 32), (16, 32), (16, 64)]),
]
Matrix = list[list[Fraction]]


def bits_of(kind: str) -> int:
    return FORMATS[kind].bits if kind in FORMATS else width(kind)


def encode(kind: str, value: Fraction) -> int:
    return FORMATS[kind].round(value or 0.0) if kind in FORMATS else int(value)


def random_matrix(rng: random.Random, kind: str, rows: int, columns: int) -> Matrix:
    def element() -> Fraction:
        if kind in FORMATS:
            return Fraction(rng.choice([-7, -5, -3, -2, -1, 1, 2, 3, 4, 6]), 2)
        # Accumulators near the limits overflow.
        return Fraction(wrap(kind, rng.choice([0, 2**31]) + rng.randrange(-256, 256)))

    return [[element() for _ in range(columns)] for _ in range(rows)]


def fragment(kind: str, matrix: Matrix, lane: int) -> list[int]:
    """A lane's registers of A, or of B transposed. Four lanes share each row of a tile of eight rows."""
    count = max(32 // bits_of(kind), 1)
    tiles = itertools.product(range(0, len(matrix[0]), 4 * count), range(0, len(matrix), 8))
    runs = [matrix[top + lane // 4][left + lane % 4 * count :][:count] for left, top in tiles]
    return [join(bits_of(kind), [encode(kind, value) for value in run]) for run in runs]


def accumulators(kind: str, matrix: Matrix, lane: int) -> list[int]:
    pairs = [[encode(kind, value) for value in row[lane % 4 * 2 :][:2]] for row in matrix[lane // 4 :: 8]]
    return (
        [join(16, pair) for pair in pairs] if kind == "f16" else [value for pair in pairs for value in pair]
    )


def braces(*counts: int) -> list[str]:
    numbers = itertools.count()
    return ["{" + ", ".join(f"${next(numbers)}" for _ in range(count)) + "}" for count in counts]


def product(rng: random.Random, kind: str, operands: str, m: int, k: int, satfinite: str) -> Form:
    a_kind, b_kind = operands.split(".")
    table, expected = [], []
    for _ in range(2):
        a, b, c = (random_matrix(rng, *shape) for shape in [(a_kind, m, k), (b_kind, 8, k), (kind, m, 8)])
        d = [
            [sum((x * y for x, y in zip(a[i], b[j], strict=True)), c[i][j]) for j in range(8)]
            for i in range(m)
        ]
        if satfinite:
            d = [[Fraction(clamp(kind, int(value))) for value in row] for row in d]
        for lane in range(WARP):
            parts = [fragment(a_kind, a, lane), fragment(b_kind, b, lane), accumulators(kind, c, lane)]
            table.append(tuple(bits % 2**64 for part in parts for bits in part))
            expected.append(accumulators(kind, d, lane))
    counts, register = [len(parts[2]), *map(len, parts)], "b64" if kind == "f64" else "b32"
    mnemonic = f"mma.sync.aligned.m{m}n8k{k}.row.col{satfinite}.{kind}.{operands}.{kind}"
    text = f"{mnemonic} {', '.join(braces(*counts))}"
    return Form(text, [register] * counts[0], [register] * sum(counts[1:]), table, lambda: expected)


def transposed(words: list[int]) -> list[int]:
    """Each lane's register of an 8 by 8 matrix of halves, after transposition."""
    halves = [half for word in words for half in split("b16", word, 2)]
    return [join(16, [halves[(lane % 4 * 2 + n) * 8 + lane // 4] for n in (0, 1)]) for lane in range(WARP)]


def load(count: int, trans: str, rows: Table) -> list[list[int]] | list[int]:
    """Each lane gives a row of four words."""
    matrices = [[rows[8 * index + lane // 4][lane % 4] for lane in range(WARP)] for index in range(count)]
    matrices = list(map(transposed, matrices)) if trans else matrices
    return matrices[0] if count == 1 else [list(words) for words in zip(*matrices, strict=True)]


def store(count: int, trans: str, rows: Table) -> list[list[int]]:
    """The rows of lanes that give no address stay zero."""
    matrices = [[row[index] for row in rows] for index in range(count)]
    matrices = list(map(transposed, matrices)) if trans else matrices
    return [matrices[lane // 8][lane % 8 * 4 :][:4] if lane < 8 * count else [0] * 4 for lane in range(WARP)]


def movements(rng: random.Random) -> Iterator[Form]:
    table = [tuple(rng.getrandbits(32) for _ in range(4)) for _ in range(2 * WARP)]
    words, sync = "b32 " * 4, "bar.warp.sync -1"
    for count, trans in itertools.product((1, 2, 4), ("", ".trans")):
        shape = f"sync.aligned.m8n8.x{count}{trans}"
        results, row = braces(count, 4)
        start = f"st.shared.v4.b32 [slot], {row}; {sync}"
        generic = ".reg .u64 at; cvt.u64.u32 at, slot; cvta.shared.u64 at, at"
        for text in (
            f"ldmatrix.{shape}.shared.b16 {results}, [slot]",
            f"{generic}; ldmatrix.{shape}.b16 {results}, [at]",
        ):
            yield together(
                f"{start}; {text}", f"{'b32 ' * count}<- {words}", partial(load, count, trans), table, WARP
            )
        row, operands = braces(4, count)
        text = (
            f"st.shared.v4.b32 [slot], {{0, 0, 0, 0}}; {sync}; stmatrix.{shape}.shared.b16 [slot], {operands}"
        )
        text += f"; {sync}; ld.shared.v4.b32 {row}, [slot]"
        yield together(text, f"{words}<- {words}", partial(store, count, trans), table, WARP)
    text = "movmatrix.sync.aligned.m8n8.trans.b16 $0, $1"
    yield together(text, f"b32 <- {words}", lambda rows: transposed([row[0] for row in rows]), table, WARP)


def forms() -> Iterator[Form]:
    rng = random.Random(0)
    for kind, choices, shapes in PRODUCTS:
        for operands, (m, k) in itertools.product(choices, shapes):
            for satfinite in ("", ".satfinite") if kind == "s32" else ("",):
                yield product(rng, kind, operands, m, k, satfinite)
    yield from movements(rng)
