"""The scalar and SIMD video instructions. Every operation meets every type; selectors are sampled."""

import operator
import random
from collections.abc import Callable, Iterator

from .form import Form, clamp, combine, form, join, options, split, wrap

Operation = Callable[[int, int], int]
OPERATIONS: dict[str, Operation] = {
    "add": operator.add,
    "sub": operator.sub,
    "absdiff": lambda a, b: abs(a - b),
    "min": min,
    "max": max,
}
RELATIONS: dict[str, Operation] = {
    name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")
}
SELECTORS = [".b0", ".b1", ".b2", ".b3", ".h0", ".h1"]
WORDS = (0, 1, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF, 0x80FF7F01, 0x7F0180FF, 0x00208000, 0x21051F03, 0xC93A65D2)
TABLE = combine(WORDS, WORDS, WORDS, most=64)
SIGNATURE = "b32 <- b32 b32 b32"


def select(sign: str, selector: str, word: int) -> int:
    bits = {"": 32, ".h": 16, ".b": 8}[selector[:2]]
    return wrap(f"{sign}{bits}", word >> bits * int(selector[2:] or 0))


def types(signs: str) -> str:
    return "".join(f".{sign}32" for sign in signs)


def scalar(rng: random.Random, mnemonic: str, signs: str, operation: Operation, last: str) -> Form:
    """`signs` are those of d, a and b. `last` is a second operation, "merge" or nothing."""
    # The plain form takes whole words, since only those can overflow a word.
    a_part, b_part = (rng.choice(["", "", *SELECTORS]) if last else "" for _ in range(2))
    d_part = rng.choice(SELECTORS) if last == "merge" else ""
    bits = {"": 32, ".h": 16, ".b": 8}[d_part[:2]]

    def function(a: int, b: int, c: int) -> int | None:
        value = operation(select(signs[1], a_part, a), select(signs[2], b_part, b))
        if ".sat" in mnemonic:
            # A shift may not fit the 34 bits of the intermediate result.
            if value != wrap("s34", value):
                return None
            value = clamp(f"{signs[0]}{bits}", value)
        if d_part:
            parts = split(f"u{bits}", c, 32 // bits)
            parts[int(d_part[2])] = value
            return join(bits, parts)
        # The ISA is unclear on how an intermediate result outside the type compares.
        if last in ("min", "max") and value != wrap(f"{signs[0]}32", value):
            return None
        return OPERATIONS[last](value, wrap(f"{signs[0]}32", c)) if last else value

    second = f".{last}" if last in OPERATIONS else ""
    text = f"{mnemonic}{second} $0{d_part}, $1{a_part}, $2{b_part}{', $3' if last else ''}"
    return form(text, SIGNATURE, function, TABLE)


def shift(name: str, mode: str) -> Operation:
    move = operator.lshift if name == "shl" else operator.rshift
    return lambda a, b: int(move(a, min(b, 32) if mode == "clamp" else b % 32))


def scalars(rng: random.Random) -> Iterator[Form]:
    heads = []
    for name, operation in OPERATIONS.items():
        for signs in options("u|s", "u|s", "u|s"):
            heads += [(f"v{name}{types(signs)}{sat}", signs, operation) for sat in ("", ".sat")]
    for name in ("shl", "shr"):
        for signs in options("u|s", "u|s", "u"):
            for tail in options("|.sat", ".clamp|.wrap"):
                heads.append((f"v{name}{types(signs)}{tail}", signs, shift(name, tail.split(".")[-1])))
    for name, relation in RELATIONS.items():
        heads += [(f"vset{types(signs)}.{name}", f"u{signs}", relation) for signs in options("u|s", "u|s")]
    for head in heads:
        for last in ["", "merge", rng.choice(["add", "min", "max"])]:
            yield scalar(rng, *head, last)


def multiply_add(rng: random.Random, signs: str, variant: str) -> Form:
    """`variant` is ".po", the operand that is negated, or nothing."""
    a_part, b_part = (rng.choice(["", "", *SELECTORS]) for _ in range(2))
    sat, scale = rng.choice(["", ".sat"]), rng.choice([0, 7, 15])
    final = "s32" if "s" in signs[1:] or variant in ("a", "c") else "u32"

    def function(a: int, b: int, c: int) -> int | None:
        # The ISA's text and its pseudocode disagree on the sign of this c.
        if variant == "c" and "s" not in signs[1:] and c >> 31:
            return None
        product, c = select(signs[1], a_part, a) * select(signs[2], b_part, b), wrap(final, c)
        total = {"": product + c, ".po": product + c + 1, "a": c - product, "c": product - c}[
            variant
        ] >> scale
        return clamp(final, total) if sat else total

    modifiers = f"{'.po' * (variant == '.po')}{sat}{f'.shr{scale}' if scale else ''}"
    operands = f"$0, {'-' * (variant == 'a')}$1{a_part}, $2{b_part}, {'-' * (variant == 'c')}$3"
    return form(f"vmad{types(signs)}{modifiers} {operands}", SIGNATURE, function, TABLE)


def simd(rng: random.Random, mnemonic: str, signs: str, operation: Operation, count: int) -> Form:
    bits, letter = 32 // count, ".h" if count == 2 else ".b"
    mask, a_parts, b_parts = list(range(count)), list(range(count)), list(range(count, 2 * count))
    names = ["", "", ""]
    if rng.random() < 0.5:
        mask = sorted(rng.sample(mask, rng.randint(1, count)))
        a_parts, b_parts = (rng.choices(range(2 * count), k=count) for _ in range(2))
        names = [letter + "".join(map(str, reversed(parts))) for parts in (mask, a_parts, b_parts)]

    def function(a: int, b: int, c: int) -> int:
        left, right = (split(f"{sign}{bits}", join(32, [a, b]), 2 * count) for sign in signs[1:])
        values = {lane: operation(left[a_parts[lane]], right[b_parts[lane]]) for lane in mask}
        if mnemonic.endswith(".add"):
            return c + sum(values.values())
        if mnemonic.endswith(".sat"):
            values = {lane: clamp(f"{signs[0]}{bits}", value) for lane, value in values.items()}
        return join(bits, [values.get(lane, old) for lane, old in enumerate(split(f"u{bits}", c, count))])

    return form(f"{mnemonic} $0{names[0]}, $1{names[1]}, $2{names[2]}, $3", SIGNATURE, function, TABLE)


def forms() -> Iterator[Form]:
    rng = random.Random(0)
    yield from scalars(rng)
    for signs in options("u|s", "u|s", "u|s"):
        for variant in ("", ".po", "a", "c"):
            yield multiply_add(rng, signs, variant)
    lanewise: dict[str, Operation] = {**OPERATIONS, "avrg": lambda a, b: (a + b + (a + b >= 0)) >> 1}
    for count in (2, 4):
        for name, operation in lanewise.items():
            for signs in options("u|s", "u|s", "u|s"):
                for tail in ("", ".sat", ".add"):
                    yield simd(rng, f"v{name}{count}{types(signs)}{tail}", signs, operation, count)
        for name, relation in RELATIONS.items():
            for signs in options("u|s", "u|s"):
                for tail in ("", ".add"):
                    yield simd(rng, f"vset{count}{types(signs)}.{name}{tail}", f"u{signs}", relation, count)
