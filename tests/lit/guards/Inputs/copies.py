"""A large value that is loaded and then stored, by each of three paths; memmove between address spaces."""

from itertools import permutations, product

import numpy as np
from harness import GLOBAL, OLD_PTX, Build, Case, failures, finish, module

ROOM = 640
GIVEN = (np.arange(ROOM) * 7 % 251 + 1).astype(np.uint8)
BYTES = ", ".join(f"i8 {byte}" for byte in GIVEN)
SHARED = f"@$_shared = internal addrspace(3) global [{ROOM} x i8] undef, align 16\n"
CONSTANT = f"@$_constant = internal addrspace(4) constant [{ROOM} x i8] [{BYTES}], align 16\n"
# A pointer's type, and what makes it.
SPACES = {
    "global": (GLOBAL, f"getelementptr i8, {GLOBAL} %out, i64 0"),
    "shared": ("ptr addrspace(3)", "getelementptr i8, ptr addrspace(3) @$_shared, i64 0"),
    "local": ("ptr", f"alloca [{ROOM} x i8], align 16"),
    "generic": ("ptr", 'call ptr asm "cvta.global.u64 $0, $1;", "=l,l"(ptr addrspace(1) %out)'),
}
SOURCES = SPACES | {
    "global": (GLOBAL, f"getelementptr i8, {GLOBAL} %in, i64 0"),
    "generic": ("ptr", SPACES["generic"][1].replace("%out", "%in")),
    "constant": ("ptr addrspace(4)", "getelementptr i8, ptr addrspace(4) @$_constant, i64 0"),
    "parameter": ("ptr", None),
}
PARAMETER = {f"ptr byval([{ROOM} x i8]) align 8 %from": {"struct": [{"u8": int(byte)} for byte in GIVEN]}}
SIZES = {
    "<32 x i32>": 128,
    "{[10 x i32], <2 x i16>, [21 x float]}": 128,
    "<128 x i32>": 512,
    "[129 x i32]": 516,
}


def copy(to, source):
    return f"call void @llvm.memcpy({to}, {source}, i64 {ROOM}, i1 false)\n"


def path(size, between, volatile):
    return "registers" if size <= 512 else "slot" if between or volatile else "memmove"


def values():
    """The load is at byte 8 of a cell, and the store overlaps it. The source may be written in between."""
    forms = [(4, "", ""), (12, "", ""), (12, "write", ""), (4, "branch", ""), (12, "", "volatile")]
    shapes = [*product(["<32 x i32>", "[129 x i32]"], SPACES, forms)]
    shapes += product(["{[10 x i32], <2 x i16>, [21 x float]}", "<128 x i32>"], ["global"], forms[1:3])
    for type, space, (to, between, volatile) in shapes:
        size, (pointer, address) = SIZES[type], SPACES[space]
        right = GIVEN.copy()
        body = f"%p = {address}\n" + copy(f"{pointer} %p", f"{GLOBAL} %in")
        body += f"""%from = getelementptr i8, {pointer} %p, i64 8
            %to = getelementptr i8, {pointer} %p, i64 {to}
            %value = load {volatile} {type}, {pointer} %from, align 4\n"""
        if between:
            right[8:12] = 0
            write = f"store volatile i32 0, {pointer} %from\n"
            if between == "branch":
                write = f"""%flag = load volatile i8, {GLOBAL} %in
                    %taken = icmp ne i8 %flag, 0
                    br i1 %taken, label %write, label %join
                    write: {write} br label %join
                    join: """
            body += write
        body += f"store {volatile} {type} %value, {pointer} %to, align 4\n"
        if space in ("shared", "local"):
            body += copy(f"{GLOBAL} %out", f"{pointer} %p")
        right[to : to + size] = GIVEN[8 : 8 + size]
        detail = f"{volatile} {type} in {space} to byte {to} {between}"
        yield Case(path(size, between, volatile), detail, body, GIVEN, right, SHARED)


def between_spaces():
    pairs = [(source, to) for source, to in permutations(SOURCES, 2) if to in SPACES]
    for (source, to), length in product(pairs, ["128", "%n", "value"]):
        (reader, read), (writer, written) = SOURCES[source], SPACES[to]
        body = f"%to = {written}\n" + (f"%from = {read}\n" if read else "")
        if source in ("shared", "local"):
            body += copy(f"{reader} %from", f"{GLOBAL} %in")
        body += f"call void @llvm.memset({writer} %to, i8 0, i64 {ROOM}, i1 false)\n"
        if length == "value":
            body += f"%value = load [129 x i32], {reader} %from\nstore [129 x i32] %value, {writer} %to\n"
        else:
            is_volatile = int(to == "shared")
            body += f"""%byte = load i8, {GLOBAL} %in
                %wide = zext i8 %byte to i64
                %n = add i64 %wide, 40
                call void @llvm.memmove({writer} %to, {reader} %from, i64 {length}, i1 {is_volatile})\n"""
        if to in ("shared", "local"):
            body += copy(f"{GLOBAL} %out", f"{writer} %to")
        right = np.where(np.arange(ROOM) < {"128": 128, "%n": 41, "value": 516}[length], GIVEN, 0)
        kind = "value between spaces" if length == "value" else "memmove between spaces"
        cells = SHARED + (CONSTANT if source == "constant" else "")
        parameters = PARAMETER if source == "parameter" else {}
        yield Case(kind, f"{source} to {to}, {length}", body, GIVEN, right, cells, parameters=parameters)


def volatile_stays():
    cases = [case for case in values() if case.detail.startswith("volatile") and " in global" in case.detail]
    for case in cases:
        ptx = Build().compile(module([case]))
        if "ld.volatile.global" not in ptx or "st.volatile.global" not in ptx:
            yield f"{case.detail}: an access is no longer volatile"


# Before PTX 7.7 a kernel's parameter has no generic address.
from_parameters = [case for case in between_spaces() if case.parameters]
finish(
    failures(
        "guard-copies", [*values(), *between_spaces()], [Build(), Build(level=0)], ["value between spaces"]
    ),
    failures("guard-copies", from_parameters, [OLD_PTX], ["value between spaces"]),
    volatile_stays(),
)
