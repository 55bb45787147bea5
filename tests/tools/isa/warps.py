"""What threads do together: shuffles, votes, matches, reductions and barriers."""

import operator
import random
from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any

from .form import BLOCK, WARP, Form, Table, edges, form, join, together

FULL = 2**WARP - 1
# Ways to divide a warp into groups. Each lane passes the mask of its own group.
PARTITIONS = [[FULL], [0xFFFF, 0xFFFF0000], [0x55555555, 0xAAAAAAAA], [1, 0x80000F02, 0x7FFFF0FC]]
REDUCTIONS = {
    "add.u32": operator.add,
    "add.s32": operator.add,
    "min.u32": min,
    "min.s32": min,
    "max.u32": max,
    "max.s32": max,
    "and.b32": operator.and_,
    "or.b32": operator.or_,
    "xor.b32": operator.xor,
}


def shuffle(mode: str, rows: Table) -> list[tuple[int, bool]]:
    results = []
    for lane, (_, b, c) in enumerate(rows):
        b, segment = b % WARP, c >> 8 & 31
        bound = lane & segment | c % WARP & ~segment
        source = {"up": lane - b, "down": lane + b, "bfly": lane ^ b, "idx": lane & segment | b & ~segment}[
            mode
        ]
        is_valid = source >= bound if mode == "up" else source <= bound
        results.append((rows[source if is_valid else lane][0], is_valid))
    return results


def shuffles(rng: random.Random) -> Iterator[Form]:
    controls = [(WARP - size) << 8 | clamp for size in (32, 16, 4, 1) for clamp in (0, 31, 10)]
    table = [
        (rng.getrandbits(32), rng.getrandbits(7) if offset is None else offset, control)
        for control in controls
        for offset in (0, 1, 16, 31, 34, None)
        for _ in range(WARP)
    ]
    for mode in ("up", "down", "bfly", "idx"):
        text = f"shfl.sync.{mode}.b32 $0|$1, $2, $3, $4, -1"
        yield together(text, "b32 pred <- b32 b32 b32", partial(shuffle, mode), table, WARP)
    # The result overwrites the operand that other lanes read.
    text = "mov.b32 $0, $1; shfl.sync.bfly.b32 $0, $0, 5, 31, -1"
    yield together(
        text, "b32 <- b32 b32 b32", lambda rows: [rows[lane ^ 5][0] for lane in range(WARP)], table, WARP
    )
    # Lanes meet though they come by different instructions.
    text = """.reg .pred odd; mov.u32 $0, %laneid; and.b32 $0, $0, 1; setp.ne.u32 odd, $0, 0; @odd bra other;
        shfl.sync.bfly.b32 $0, $1, 1, 31, -1; bra done;
        other: shfl.sync.bfly.b32 $0, $2, 1, 31, -1;
        done: add.u32 $0, $0, 1"""
    yield together(
        text,
        "b32 <- b32 b32 b32",
        lambda rows: [rows[n ^ 1][1 - n % 2] + 1 for n in range(WARP)],
        table,
        WARP,
    )


def in_groups(rng: random.Random, text: str, signature: str, function: Callable[..., Any]) -> Form:
    """The operands are a value and a mask. `function` takes the lane, and its group's values by lane."""
    values = edges(signature.split()[-2])
    table = [
        (rng.choice(pool), next(mask for mask in partition if mask >> lane & 1))
        for partition in PARTITIONS
        for pool in (
            values[:1],
            values[-1:],
            values[-2:],
            values,
            [*[values[0]] * 20, values[-1] & -1 << 32 or 1],
        )
        for lane in range(WARP)
    ]

    def results(rows: Table) -> list[Any]:
        groups = [{lane: row[0] for lane, row in enumerate(rows) if mask >> lane & 1} for _, mask in rows]
        return [function(lane, group) for lane, group in enumerate(groups)]

    return together(text, signature, results, table, WARP)


def lanes_with(group: dict[int, int], value: int) -> int:
    return sum(1 << lane for lane, other in group.items() if other == value)


def match_all(lane: int, group: dict[int, int]) -> tuple[int, bool]:
    is_same = len(set(group.values())) == 1
    return lanes_with(group, group[lane]) * is_same, is_same


def votes(rng: random.Random) -> Iterator[Form]:
    group = partial(in_groups, rng)
    yield group("vote.sync.all.pred", "pred <- pred b32", lambda _, g: all(g.values()))
    yield group("vote.sync.any.pred", "pred <- pred b32", lambda _, g: any(g.values()))
    yield group("vote.sync.uni.pred", "pred <- pred b32", lambda _, g: len(set(g.values())) == 1)
    yield group("vote.sync.ballot.b32", "b32 <- pred b32", lambda _, g: lanes_with(g, 1))
    yield group("vote.sync.ballot.b32 $0, !$1, $2", "b32 <- pred b32", lambda _, g: lanes_with(g, 0))
    for t in ("b32", "b64"):
        yield group(f"match.any.sync.{t}", f"b32 <- {t} b32", lambda lane, g: lanes_with(g, g[lane]))
        yield group(f"match.all.sync.{t} $0|$1, $2, $3", f"b32 pred <- {t} b32", match_all)
    for name, function in REDUCTIONS.items():
        yield group(
            f"redux.sync.{name}", f"b32 <- {name[-3:]} b32", lambda _, g, f=function: reduce(f, g.values())
        )
    # Any lane may be elected, but just one, and all know which.
    text = ".reg .pred p; .reg .b32 n; elect.sync n|p, $2; vote.sync.ballot.b32 $0, p, $2; shr.b32 n, $0, n"
    yield group(f"{text}; popc.b32 $0, $0; add.u32 $0, $0, n", "b32 <- pred b32", lambda *_: 2)


def reduce_block(function: Callable[..., int], negated: bool, rows: Table) -> list[int]:
    return [function(bit != negated for (bit,) in rows)] * BLOCK


def exchange(distance: int, rows: Table) -> list[int]:
    return [rows[thread ^ distance][0] for thread in range(BLOCK)]


def barriers(rng: random.Random) -> Iterator[Form]:
    bits = [(int(rng.random() < chance),) for chance in (0, 0.02, 0.5, 0.98, 1) for _ in range(BLOCK)]
    functions: dict[str, Callable[..., int]] = {"popc.u32": sum, "and.pred": all, "or.pred": any}
    for name, function in functions.items():
        signature = f"{name.split('.')[1]} <- pred"
        for text in (f"bar.red.{name} $0, 0, $1", f"barrier.red.{name} $0, 3, {BLOCK}, !$1"):
            yield together(text, signature, partial(reduce_block, function, "!" in text), bits, BLOCK)
    words = [(rng.getrandbits(32),) for _ in range(2 * BLOCK)]
    for barrier, distance in [("bar.sync 0", 37), (f"barrier.sync 15, {BLOCK}", 63), ("bar.warp.sync -1", 9)]:
        text = f""".reg .b32 at; st.shared.b32 [slot], $1; {barrier};
            mov.u32 at, %tid.x; xor.b32 at, at, {distance};
            mov.u32 $0, tile; mad.lo.u32 at, at, 32, $0; ld.shared.b32 $0, [at]"""
        yield together(text, "b32 <- b32", partial(exchange, distance), words, BLOCK)
    # The second warp produces and does not wait. The first consumes.
    text = f""".reg .pred p; mov.u32 $0, %tid.x; setp.lt.u32 p, $0, {WARP}; @p bra consume;
        st.shared.b32 [slot], $1; bar.arrive 1, {BLOCK}; bra done;
        consume: bar.sync 1, {BLOCK}; ld.shared.b32 $1, [slot+{32 * WARP}];
        done: mov.b32 $0, $1"""
    yield together(text, "b32 <- b32", lambda rows: [word for (word,) in rows[WARP:]] * 2, words, BLOCK)


def lane_mask(relation: Callable[[int, int], bool], thread: int) -> int:
    return join(1, [relation(lane, thread % WARP) for lane in range(WARP)])


def identities() -> Iterator[Form]:
    """Special registers, given the thread's number in the grid."""
    table = [(thread,) for thread in range(3 * BLOCK)]
    registers: dict[str, Callable[[int], int]] = {
        "tid.x": lambda n: n % BLOCK,
        "tid.y": lambda n: 0,
        "ntid.x": lambda n: BLOCK,
        "ntid.z": lambda n: 1,
        "ctaid.x": lambda n: n // BLOCK,
        "nctaid.x": lambda n: 3,
        "laneid": lambda n: n % WARP,
    }
    for name in ("eq", "lt", "le", "gt", "ge"):
        registers[f"lanemask_{name}"] = partial(lane_mask, getattr(operator, name))
    for name, function in registers.items():
        yield form(f"mov.u32 $0, %{name}", "b32 <- b32", function, table)
    yield form("bar.warp.sync -1; activemask.b32 $0", "b32 <- b32", lambda _: FULL, table)


def forms() -> Iterator[Form]:
    rng = random.Random(0)
    yield from shuffles(rng)
    yield from votes(rng)
    yield from barriers(rng)
    yield from identities()
