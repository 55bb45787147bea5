"""Loads, stores, atomics and asynchronous copies, in each address space."""

import operator
from collections.abc import Callable, Iterator
from functools import partial

from .form import (
    BLOCK,
    Expected,
    Form,
    Table,
    combine,
    edges,
    form,
    join,
    lanewise,
    options,
    split,
    together,
    width,
    wrap,
)
from .reals import TYPES, add, real_table

# For each space, PTX that leaves in `at` an address of 32 bytes, and the modifier that accesses take.
STACK = ".local .align 16 .b8 stack[32]; mov.u64 at, stack"
SPACES = {
    "global": ("mov.u64 at, mine", ".global"),
    "shared": ("cvt.u64.u32 at, slot", ".shared"),
    "local": (STACK, ".local"),
    "generic global": ("cvta.global.u64 at, mine", ""),
    "generic shared": ("cvt.u64.u32 at, slot; cvta.shared.u64 at, at", ""),
    "generic local": (f"{STACK}; cvta.local.u64 at, at", ""),
}
ATOMICS: dict[str, tuple[str, Callable[..., int]]] = {
    "add": ("u32 s32 u64", operator.add),
    "min": ("u32 s32 u64 s64", min),
    "max": ("u32 s32 u64 s64", max),
    "inc": ("u32", lambda old, b: 0 if old >= b else old + 1),
    "dec": ("u32", lambda old, b: b if old == 0 or old > b else old - 1),
    "and": ("b32 b64", operator.and_),
    "or": ("b32 b64", operator.or_),
    "xor": ("b32 b64", operator.xor),
    "exch": ("b32 b64", lambda old, b: b),
    "cas": ("b16 b32 b64", lambda old, b, c: c if old == b else old),
}
WORDS = combine(edges("b64")[-5:], edges("b64")[-5:])


def accesses(space: str) -> Iterator[Form]:
    locate, modifier = SPACES[space]
    start = f".reg .u64 at; {locate}; st{modifier}.v2.b64 [at], {{$1, $2}}"
    for t in options("u|s", "8|16|32|64"):
        size = width(t) // 8
        text = f"{start}; ld{modifier}.{t} $0, [at+{size}]"
        yield form(text, "b64 <- b64 b64", lambda a, b, t=t: split(t, join(64, [a, b]), 2)[1], WORDS)
    for bits in (8, 16, 32):
        text = f"{start}; st{modifier}.b{bits} [at+{bits // 8}], $2; ld{modifier}.b64 $0, [at]"
        yield form(
            text, "b64 <- b64 b64", lambda a, b, n=bits: join(n, [a, b, *split(f"b{n}", a, 8)[2:]]), WORDS
        )
    for t, count in [("u8", 4), ("s8", 2), ("u16", 4), ("s16", 2), ("u32", 2), ("u32", 4), ("u64", 2)]:
        parts = ", ".join(f"${index}" for index in range(count))
        text = f".reg .u64 at; {locate}; st{modifier}.v2.b64 [at], {{${count}, ${count + 1}}}"
        text += f"; ld{modifier}.v{count}.{t} {{{parts}}}, [at]"
        yield form(
            text,
            f"{f'{t} ' * count}<- b64 b64",
            lambda a, b, t=t, n=count: split(t, join(64, [a, b]), n),
            WORDS,
        )


def moves() -> Iterator[Form]:
    yield form("mov.b64 {$0, $1}, $2", "b32 b32 <- b64", lambda a: split("b32", a, 2))
    yield form("mov.b64 {$0, $1, $2, $3}, $4", "b16 b16 b16 b16 <- b64", lambda a: split("b16", a, 4))
    yield form("mov.b32 {_, $0}, $1", "b16 <- b32", lambda a: a >> 16)
    yield form("mov.b64 $0, {$1, $2}", "b64 <- b32 b32", lambda *parts: join(32, parts))
    yield form("mov.b32 $0, {$1, $2}", "b32 <- b16 b16", lambda *parts: join(16, parts))
    for load in (
        "volatile.global",
        "relaxed.gpu.global",
        "acquire.sys.global",
        "global.cg",
        "global.L1::no_allocate",
    ):
        yield form(
            f"st.release.gpu.global.b32 [mine], $1; ld.{load}.b32 $0, [mine]", "b32 <- b32", lambda a: a
        )
    for space in ("global", "shared", "local"):
        tests = "; ".join(
            f"isspacep.{other} ${n}, at" for n, other in enumerate(("global", "shared", "local"))
        )
        text = f".reg .u64 at; {SPACES[f'generic {space}'][0]}; {tests}; st.b32 [at], $4"
        text += f"; cvta.to.{space}.u64 at, at; ld.{space}.b32 $3, [at]"
        found = [space == other for other in ("global", "shared", "local")]
        yield form(text, "pred pred pred b32 <- b32", lambda a, found=found: [*found, a])
    for space in ("const", "global"):
        text = f".reg .u64 at; mov.u64 at, {space}_table; mad.wide.u32 at, $1, 2, at; ld.{space}.s16 $0, [at]"
        declaration = f".{space} .align 2 .s16 {space}_table[4] = {{5, -7, 0x1234}};"
        yield form(text, "b32 <- u32", [5, -7, 0x1234, 0].__getitem__, combine((0, 1, 2, 3)), declaration)


def atomic(
    space: str, operation: str, t: str, function: Callable[..., Expected], table: Table = ()
) -> Iterator[Form]:
    """The results are the value returned and the value left."""
    locate, modifier = SPACES[space]
    b, operands = f"b{width(t)}", "$3, $4" if operation.startswith("cas") else "$3"
    start, end = f".reg .u64 at; {locate}; st{modifier}.{b} [at], $2", f"ld{modifier}.{b} $1, [at]"
    signature = f"{b} {b} <- {t} {f'{t} ' * operands.count('$')}"
    texts = [f"atom{modifier}.{operation} $0, [at], {operands}"]
    if not operation.startswith(("cas", "exch")):
        texts.append(f"mov.{b} $0, $2; red{modifier}.{operation} [at], {operands}")
    for text in texts:
        yield form(f"{start}; {text}; {end}", signature, lambda *row: (row[0], function(*row)), table)


def atomic_sum(space: str, kind: str, a: int, b: int) -> Expected:
    f = TYPES[kind][0]
    modifiers = ".ftz" if kind == "f32" and "global" in space else ""
    return f.write(add(f.read(a, modifiers), f.read(b, modifiers)), modifiers)


def atomics(space: str) -> Iterator[Form]:
    for name, (kinds, function) in ATOMICS.items():
        for t in kinds.split():
            yield from atomic(space, f"{name}.{t}", t, function)
    for kind, (f, parts) in TYPES.items():
        total = lanewise(f"b{f.bits}", parts, partial(atomic_sum, space, kind))
        operation = f"add{'.noftz' if f.bits == 16 else ''}.{kind}"
        yield from atomic(space, operation, f"b{f.bits * parts}", total, real_table(kind, 2)[:200])


def contention() -> Form:
    """All threads add to one word, and each sees a different count."""
    text = "st.shared.b32 [slot], 0; bar.sync 0; atom.shared.add.u32 $0, [tile], 1; bar.sync 0"
    text += (
        "; shl.b32 $0, $0, 5; mov.u32 $1, tile; add.u32 $0, $0, $1; red.shared.add.u32 [$0], $2; bar.sync 0"
    )
    text += "; ld.shared.b32 $0, [tile]; ld.shared.b32 $1, [slot]"
    expected = [(BLOCK + 3, 3 + BLOCK * (thread == 0)) for thread in range(BLOCK)]
    return together(text, "b32 b32 <- b32", lambda rows: expected, [(3,)] * 2 * BLOCK, BLOCK)


def asynchronous_copy(level: str, size: int, last: str, wait: str) -> Form:
    """`last` is the type of the optional operand: how many bytes to read, or whether to read none."""

    def function(a: int, b: int, operand: int) -> list[int]:
        read = {"u32": operand, "pred": 0 if operand else size, "": size}[last]
        return split("b64", wrap(f"b{8 * read}", join(64, [a, b])) | -1 << 8 * size, 2)

    text = "st.global.v2.b64 [mine], {$2, $3}; st.shared.v2.b64 [slot], {-1, -1}"
    text += f"; cp.async.{level}.shared.global [slot], [mine], {size}{', $4' if last else ''}; {wait}"
    text += "; ld.shared.v2.b64 {$0, $1}, [slot]"
    table = [(*row, index % (size + 1 if last == "u32" else 2)) for index, row in enumerate(WORDS)]
    return form(text, f"b64 b64 <- b64 b64 {last or 'pred'}", function, table)


def forms() -> Iterator[Form]:
    for space in SPACES:
        yield from accesses(space)
        if "local" not in space:
            yield from atomics(space)
    yield from moves()
    yield contention()
    commit = "cp.async.commit_group"
    waits = [
        "cp.async.wait_all",
        f"{commit}; cp.async.wait_group 0",
        f"{commit}; {commit}; cp.async.wait_group 1",
    ]
    for level, size in [("ca", 4), ("ca", 8), ("ca", 16), ("cg", 16)]:
        yield from (
            asynchronous_copy(level, size, *pair) for pair in zip(("", "u32", "pred"), waits, strict=True)
        )
