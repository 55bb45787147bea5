"""Recipes for branches, loops, calls and aggregates."""

from .builder import Builder, Recipe, Value, constant
from .datatypes import I1, I8, Type, some_int, some_type
from .edges import pool


def combine(b: Builder, x: Value) -> Value:
    operations = ["fadd", "fmul", "fsub"] if x.type.is_float else ["add", "sub", "mul", "xor", "and", "or"]
    return b.binary(b.rng.choice(operations), x, b.either(x.type))


def join(b: Builder, type: Type, arms: list[str]) -> Value:
    end, incoming = b.fresh("join"), []
    for arm in arms:
        b.label(arm)
        value = combine(b, b.operand(type)) if b.chance(0.5) else b.either(type)
        if b.chance(0.5):
            # This keeps the branch from becoming a select.
            b.effect(f"store volatile {b.constant(I8)}, ptr addrspace(1) %global")
        b.effect(f"br label %{end}")
        incoming.append(f"[{value.name}, %{arm}]")
    b.label(end)
    return b.value(type, f"phi {type} {', '.join(incoming)}")


def branch(b: Builder, type: Type) -> Value:
    arms = [b.fresh("then"), b.fresh("else")]
    b.effect(f"br {b.operand(I1)}, label %{arms[0]}, label %{arms[1]}")
    return join(b, type, arms)


def switch(b: Builder, type: Type) -> Value:
    key, arms = b.operand(some_int(b.rng)), [b.fresh("case") for _ in range(b.rng.randint(2, 5))]
    first = b.rng.choice([0, -3, b.rng.choice(pool(key.type))])
    numbers = b.rng.choice([list(range(first, first + 7)), b.rng.choices(pool(key.type), k=5)])
    distinct = sorted({number % (1 << key.type.bits) for number in numbers})
    cases = [f"{constant(key.type, number)}, label %{b.rng.choice(arms)}" for number in distinct]
    b.effect(f"switch {key}, label %{arms[0]} [{' '.join(cases)}]")
    return join(b, type, arms)


def loop(b: Builder, type: Type) -> Value:
    """Two values that trade places, and a counter that may wrap."""
    counter = some_int(b.rng).padded
    start, stride, first, second = b.either(counter), b.rng.choice([1, -1, 3]), b.either(type), b.either(type)
    trips = b.binary("add", b.below(b.operand(counter), 4), 1)
    stop = b.binary("add", start, b.binary("mul", trips, stride))
    before, body, after = b.fresh("before"), b.fresh("loop"), b.fresh("after")
    x, y, count, next_x, next_count = (b.fresh("%t") for _ in range(5))
    b.effect(f"br label %{before}")
    b.label(before)
    b.effect(f"br label %{body}")
    b.label(body)
    b.effect(f"{x} = phi {type} [{first.name}, %{before}], [{next_x}, %{body}]")
    b.effect(f"{y} = phi {type} [{second.name}, %{before}], [{x}, %{body}]")
    b.effect(f"{count} = phi {counter} [{start.name}, %{before}], [{next_count}, %{body}]")
    value = combine(b, Value(type, b.rng.choice([x, y])))
    if type.lanes == 1 and not type.is_float:
        value = b.binary("add", value, b.resize(Value(counter, count), type, b.chance(0.5)))
    b.effect(f"{next_x} = bitcast {value} to {type}")
    b.effect(f"{next_count} = add {counter} {count}, {stride}")
    b.effect(f"br {b.compare('ne', Value(counter, next_count), stop)}, label %{body}, label %{after}")
    b.label(after)
    return Value(type, b.rng.choice([next_x, next_x, x, y]))


def function(b: Builder, result: str, parameters: list[str], *body: str) -> str:
    name, linkage = b.fresh("@$_function"), b.rng.choice(["", "internal "])
    lines = "".join(f"  {line}\n" for line in body)
    b.define(f"define {linkage}{result} {name}({', '.join(parameters)}) noinline {{\n{lines}}}")
    return name


def extended(b: Builder, type: Type) -> str:
    return b.rng.choice(["", "signext ", "zeroext "]) if type.lanes == 1 and not type.is_float else ""


def call(b: Builder, type: Type) -> Value:
    values = [b.either(some_type(b.rng)) for _ in range(b.rng.randrange(2))]
    convertible = not type.is_float and b.chance(0.5)
    chosen = b.either(some_int(b.rng, type.lanes) if convertible else type)
    values.insert(position := b.rng.randint(0, len(values)), chosen)
    types, result = (
        [f"{value.type} {extended(b, value.type)}" for value in values],
        f"{extended(b, type)}{type}",
    )
    widen = b.rng.choice(["sext", "zext"])
    cast = "bitcast" if chosen.type == type else widen if chosen.type.bits < type.bits else "trunc"
    parameters = [f"{text}%a{number}" for number, text in enumerate(types)]
    name = function(
        b, result, parameters, f"%r = {cast} {chosen.type} %a{position} to {type}", f"ret {type} %r"
    )
    arguments = ", ".join(text + value.name for text, value in zip(types, values, strict=True))
    return b.value(type, f"call {result} {name}({arguments})")


def aggregate(b: Builder, type: Type) -> Value:
    """A field of a structure or an array that went through a call."""
    is_array, count = b.chance(0.3), b.rng.randint(1, 4)
    fields, chosen = [type if is_array else some_type(b.rng) for _ in range(count)], b.rng.randrange(count)
    fields[chosen] = type
    structure = "{" + ", ".join(map(str, fields)) + "}"
    text = f"[{count} x {type}]" if is_array else f"<{structure}>" if b.chance(0.2) else structure
    whole = "poison"
    for number, field in enumerate(fields):
        value = b.operand(field) if number == chosen else b.either(field)
        whole = b.named(f"insertvalue {text} {whole}, {value}, {number}")
    if b.chance(0.5):
        name = function(b, text, [f"{text} %a"], f"ret {text} %a")
        whole = b.named(f"call {text} {name}({text} {whole})")
        return b.value(type, f"extractvalue {text} {whole}, {chosen}")
    align = f"align {b.rng.choice([1, 4, 8, 16])}"
    slot, pointer = b.named(f"alloca {text}, {align}"), f"ptr byval({text}) {align}"
    b.effect(f"store {text} {whole}, ptr {slot}, {align}")
    body = [f"%p = getelementptr {text}, ptr %a, i32 0, i32 {chosen}", f"%r = load {type}, ptr %p, align 1"]
    if b.chance(0.5):
        # The caller must not see this.
        body.append(f"store volatile {b.constant(type)}, ptr %p, align 1")
    name = function(b, str(type), [f"{pointer} %a"], *body, f"ret {type} %r")
    for _ in range(b.rng.randint(1, 2)):
        result = b.value(type, f"call {type} {name}({pointer} {slot})")
    return result


RECIPES = [Recipe(branch, 2), Recipe(switch, 0.8), Recipe(loop, 1.2), Recipe(call, 2), Recipe(aggregate, 1.5)]
