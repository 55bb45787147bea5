"""`setp`, `set`, `selp` and `slct`."""

import operator
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import cache, partial

from .form import Form, Table, combine, edges, form, join, options, split, wrap
from .reals import F32, TYPES, is_nan, real_table, specials

ORDERED = ["eq", "ne", "lt", "le", "gt", "ge"]
UNSIGNED = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}
REAL = [*ORDERED, *(f"{name}u" for name in ORDERED), "num", "nan"]
CONNECTIVES = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}


def compare(relation: str, modifiers: str, kind: str, a: int, b: int) -> list[bool]:
    """The outcome for each part of the operands."""
    if kind not in TYPES:
        return [getattr(operator, UNSIGNED.get(relation, relation))(wrap(kind, a), wrap(kind, b))]
    f, parts = TYPES[kind]
    outcomes = []
    for pair in zip(split(f"b{f.bits}", a, parts), split(f"b{f.bits}", b, parts), strict=True):
        x, y = (f.read(bits, modifiers) for bits in pair)
        if is_nan(x) or is_nan(y):
            outcomes.append(relation == "nan" or relation.endswith("u"))
        else:
            outcomes.append(
                relation == "num" or (relation != "nan" and getattr(operator, relation[:2])(x, y))
            )
    return outcomes


def register(kind: str) -> str:
    return f"b{TYPES[kind][0].bits * TYPES[kind][1]}" if kind in TYPES else f"b{kind[1:]}"


@cache
def operands(kind: str) -> Table:
    """Two values and a predicate."""
    pairs = real_table(kind, 2)[:200] if kind in TYPES else combine(edges(kind), edges(kind))
    return [(a, b, index // 2 % 2) for index, (a, b) in enumerate(pairs)]


def set_predicates(relation: str, modifiers: str, kind: str, connective: str = "") -> Form:
    """The second result is the upper part's outcome, or else the opposite one. A lone half has none."""
    count = 1 if kind in ("f16", "bf16") else 2

    def function(a: int, b: int, c: int) -> list[bool] | bool:
        outcomes = compare(relation, modifiers, kind, a, b)
        outcomes = [*outcomes, not outcomes[0]][:2]
        if connective:
            outcomes = [CONNECTIVES[connective](outcome, not c) for outcome in outcomes]
        return outcomes if count == 2 else outcomes[0]

    mnemonic = f"setp.{relation}{f'.{connective}' if connective else ''}{modifiers}.{kind}"
    text = f"{mnemonic} {'$0|$1' if count == 2 else '$0'}, ${count}, ${count + 1}"
    signature = f"{'pred ' * count}<- {register(kind)} {register(kind)} pred"
    return form(f"{text}, !${count + 2}" if connective else text, signature, function, operands(kind))


def set_value(relation: str, modifiers: str, result: str, kind: str, connective: str = "") -> Form:
    true = TYPES[result][0].round(Fraction(1)) if result in TYPES else -1

    def function(a: int, b: int, c: int) -> int:
        outcomes = compare(relation, modifiers, kind, a, b)
        if connective:
            outcomes = [CONNECTIVES[connective](outcome, c) for outcome in outcomes]
        return (
            join(16, [true * outcome for outcome in outcomes]) if len(outcomes) == 2 else true * outcomes[0]
        )

    mnemonic = f"set.{relation}{f'.{connective}' if connective else ''}{modifiers}.{result}.{kind}"
    signature = f"{register(result)} <- {register(kind)} {register(kind)} pred"
    return form(f"{mnemonic} $0, $1, $2{', $3' if connective else ''}", signature, function, operands(kind))


def by_sign(read: Callable[[int], Fraction | float], a: int, b: int, c: int) -> int:
    return a if read(c) >= 0 else b


def selections(kind: str) -> Iterator[Form]:
    b = register(kind)
    values = edges(b)[-3:]
    yield form(f"selp.{kind}", f"{b} <- {b} {b} pred", lambda x, y, c: x if c else y)
    signature = f"{b} <- {b} {b} b32"
    yield form(
        f"slct.{kind}.s32",
        signature,
        partial(by_sign, partial(wrap, "s32")),
        combine(values, values, edges("s32")),
    )
    for ftz in ("", ".ftz"):
        function = partial(by_sign, partial(F32.read, modifiers=ftz))
        yield form(f"slct{ftz}.{kind}.f32", signature, function, combine(values, values, specials(F32)))


def forms() -> Iterator[Form]:
    integers = options("b|u|s", "16|32|64")
    for kind in [*integers, *TYPES]:
        relations = (
            REAL if kind in TYPES else {"b": ORDERED[:2], "s": ORDERED, "u": [*ORDERED, *UNSIGNED]}[kind[0]]
        )
        flushes = ["", ".ftz"] if kind in ("f32", "f16", "f16x2") else [""]
        yield from (set_predicates(relation, ftz, kind) for relation in relations for ftz in flushes)
        yield from (set_predicates(relations[-3 % len(relations)], "", kind, name) for name in CONNECTIVES)
        if kind.endswith("x2"):
            results = [kind, "u32", "s32"]
        elif kind in ("f16", "bf16"):
            results = ["u16", "s16", "u32", "s32", *["f16"] * (kind == "f16")]
        else:
            results = ["u32", "s32", "f32", "f16", "bf16"]
        for index, result in enumerate(results):
            yield set_value(relations[2 * index % len(relations)], "", result, kind)
        yield set_value(relations[1], flushes[-1], "u32", kind, "xor")
    for kind in [*integers, "f32", "f64"]:
        yield from selections(kind)
