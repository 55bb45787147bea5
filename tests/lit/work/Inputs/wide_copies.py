"""memset, memcpy and memmove at the lengths where the expansion changes, against NumPy."""

from itertools import cycle, product

import numpy as np
from harness import GLOBAL, finish
from trials import DEBUG, RANDOM, Setup, Trial, failures

GIVEN = RANDOM.view(np.uint8)
SHORT = [*range(1, 41), 63, 64, 127, 128, 129]
LONG = [255, 256, 1023, 1024, 1025, 1039, 1040, 1041, 1055, 1087, 1100]
ALIGNMENTS = [1, 2, 4, 8, 16]
MARGIN = 48
# A pointer's type, and what makes one to `size` bytes.
SPACES = {
    "global": (GLOBAL, "getelementptr i8, ptr addrspace(1) {array}, i64 0"),
    "generic": ("ptr", 'call ptr asm "cvta.global.u64 $0, $1;", "=l,l"(ptr addrspace(1) {array})'),
    "shared": ("ptr addrspace(3)", "getelementptr i8, ptr addrspace(3) @$_{name}, i64 0"),
    "local": ("ptr", "alloca [{size} x i8], align {align}"),
}


def words_loop(name, to, source, size):
    """Moves bytes in a way that the pass leaves alone, and that keeps a slot on the stack."""
    kinds = [pointer.rsplit(" ", 1)[0] for pointer in (to, source)]
    return f"""br label %{name}.start
        {name}.start: br label %{name}
        {name}:
        %{name}.at = phi i32 [%thread, %{name}.start], [%{name}.next, %{name}]
        %{name}.from = getelementptr i8, {source}, i32 %{name}.at
        %{name}.to = getelementptr i8, {to}, i32 %{name}.at
        %{name}.byte = load i8, {kinds[1]} %{name}.from
        store i8 %{name}.byte, {kinds[0]} %{name}.to
        %{name}.next = add i32 %{name}.at, 1
        %{name}.more = icmp ult i32 %{name}.next, {size}
        br i1 %{name}.more, label %{name}, label %{name}.done
        {name}.done:
        """


def is_wide(length, align):
    """Where the pass has to act, whatever the spaces."""
    return align == 16 and 16 <= length <= 128 and length % 16 in (0, 1) and length != 129


def trial(call, length, align, to, source=None, shift=0, volatile="false", **rest):
    """It writes at an odd multiple of `align`. Without a source, a memmove reads `shift` bytes from there."""
    size, start = length + 2 * MARGIN, 16 + align % 16
    slots, body, definitions, parameters = "", "", "", {}

    def place(name, space, array):
        nonlocal slots, definitions
        kind, make = SPACES[space]
        slots += f"%{name} = {make.format(array=array, name=name, size=size, align=align)}\n"
        if space == "shared":
            definitions += f"@$_{name} = internal addrspace(3) global [{size} x i8] undef, align 16\n"
        return kind

    kind = place("target", to, "%out")
    body += words_loop("first", f"{kind} %target", f"{GLOBAL} %in", size)
    body += f"%to = getelementptr i8, {kind} %target, i64 {start}\n"
    right = GIVEN[:size].copy()
    if call == "memset":
        is_variable = length % 2 == align % 4 // 2
        body += f"%byte = load i8, {GLOBAL} %in\n"
        second = "i8 %byte" if is_variable else "i8 -91"
        right[start : start + length] = GIVEN[0] if is_variable else 256 - 91
    elif source is None:
        body += f"%from = getelementptr i8, {kind} %to, i64 {shift}\n"
        second = f"{kind} align {align} %from"
        right[start : start + length] = GIVEN[start + shift :][:length]
    else:
        slots += f"%later = getelementptr i8, {GLOBAL} %in, i64 2048\n"
        contents = GIVEN[2048:][:size]
        if source == "constant":
            reader, initial = "ptr addrspace(4)", ", ".join(f"i8 {byte}" for byte in contents)
            definitions += f"@$_table = addrspace(4) global [{size} x i8] [{initial}], align 16\n"
            slots += f"%source = getelementptr i8, {reader} @$_table, i64 0\n"
        elif source == "parameter":
            value = {
                "struct": [{"u8": int(byte)} for byte in np.resize(contents, size + -size % 16)],
                "align": 16,
            }
            reader, parameters = "ptr", {f"ptr byval([{size + -size % 16} x i8]) align 16 %source": value}
        else:
            reader = place("source", source, "%later")
        if source in ("shared", "local"):
            body += words_loop("second", f"{reader} %source", f"{GLOBAL} %later", size)
        body += f"%from = getelementptr i8, {reader} %source, i64 {start}\n"
        second = f"{reader} align {align} %from"
        right[start : start + length] = contents[start : start + length]
    body += f"call void @llvm.{call}({kind} align {align} %to, {second}, i64 {length}, i1 {volatile})\n"
    if to in ("shared", "local"):
        body += words_loop("last", f"{GLOBAL} %out", f"{kind} %target", size)
    rest.setdefault("acts", is_wide(length, align) or None)
    name = f"{call} of {length} at {align} from {source or shift} to {to}"
    return Trial(
        name, slots + body, definitions=definitions, parameters=parameters, right=right, threads=1, **rest
    )


def lengths():
    """The spaces take turns. Under 128 bytes the pass acts only on the stack or at 16."""
    targets, sources = cycle(SPACES), cycle([*SPACES, "constant", "parameter", "local"])
    shifts = cycle([-1, 1, 2])
    for length in SHORT:
        turn = [4, 8, 16][length % 3]
        to = next(targets) if turn == 16 else "local"
        yield trial("memset", length, 16, next(targets))
        yield trial("memcpy", length, 16, next(targets), next(sources))
        yield trial("memmove", length, turn, to, shift=next(shifts) * turn)
    for length, align in product([127, 128, 129], ALIGNMENTS):
        yield trial("memset", length, align, next(targets))
        yield trial("memcpy", length, align, next(targets), next(sources))
    for length, align in zip(LONG, cycle([16, 2, 16, 4, 16, 8])):
        yield trial("memset", length, align, next(targets), acts=True, lacks=r"(?:st\.\S*8\s.*\n\s*){3}")
        yield trial("memcpy", length, 16, next(targets), next(sources))


def spaces():
    for to, source in product(SPACES, [*SPACES, "constant", "parameter"]):
        yield trial("memmove", 55, 16, to, source, acts=True, has=r"st\S*\.(v4\.b32|v2\.b64)")
    for to, shift in product(SPACES, [-16, 16]):
        yield trial("memmove", 128, 16, to, shift=shift)


def declined():
    for call, source in [("memset", None), ("memcpy", "global"), ("memmove", "shared")]:
        yield trial(call, 128, 16, "global", source, volatile="true", acts=False, has=r"st\.volatile")
    too_long = {"acts": False, "says": "TooLong: .*loop over wider elements"}
    yield trial("memcpy", 1025, 16, "global", "global", **too_long)
    yield trial("memmove", 129, 16, "global", shift=16, **too_long)
    yield trial("memset", 200, 1, "global", acts=False)


finish(
    failures("wide-copies", [*spaces(), *declined()]),
    failures("wide-copies", lengths(), Setup(assembles=False)),
    failures(
        "wide-copies", [trial("memset", 1100, 4, "local"), trial("memcpy", 40, 16, "local", "local")], DEBUG
    ),
)
