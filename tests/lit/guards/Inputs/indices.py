"""Narrow indices that wrap round. Each thread loads from the middle of a table that holds its own offsets."""

from functools import cache
from itertools import product

import numpy as np
from harness import GLOBAL, USUAL, Case, failures, finish, signed

# What makes the indices %a and %b of type T from %x, or from %w, its 32-bit source; and the same in Python.
# S is the sign bit, and N is near it.
SUMS = {
    "sum": ("%a = add T %x, 0\n%b = add T %x, 3", lambda x, n: (x, x + 3)),
    "far sum": ("%a = add T %x, 0\n%b = add T %x, N", lambda x, n: (x, x + n)),
    "difference": ("%a = add T %x, 0\n%b = sub T %x, N", lambda x, n: (x, x - n)),
    "flipped sign": ("%a = add T %x, 0\n%b = xor T %x, S", lambda x, n: (x, x + n + 28)),
    "variable sum": ("%a = mul T %x, 3\n%b = add T %a, %x", lambda x, n: (3 * x, 4 * x)),
    "products": ("%a = shl T %x, 1\n%b = mul T %x, 3", lambda x, n: (2 * x, 3 * x)),
    "doubled sum": ("%a = shl T %x, 1\n%s = add T %x, 5\n%b = shl T %s, 1", lambda x, n: (2 * x, 2 * x + 10)),
    "far apart": (
        "%k = and T %x, 15\n%a = add nsw T %k, -N\n%b = add nsw T %k, N",
        lambda x, n: (x % 16 - n, x % 16 + n),
    ),
    "cut sum": (
        "%s = add nuw nsw i32 %w, 3\n%a = add T %x, 0\n%b = trunc i32 %s to T",
        lambda x, n: (x, x + 3),
    ),
    "cut plain sum": (
        "%s = add i32 %w, 3\n%a = add T %x, 0\n%b = trunc i32 %s to T",
        lambda x, n: (x, x + 3),
    ),
    "cut wide sum": (
        "%s = add nuw nsw i32 %w, 3\n%l = zext i32 %s to i64\n%a = add T %x, 0\n%b = trunc i64 %l to T",
        lambda x, n: (x, x + 3),
    ),
}


def edges(bits):
    top = 1 << bits - 1
    return [0, 1, 27, 28, 100, top - 3, top - 1, top, top + 5, 2 * top - 3, 2 * top - 1]


@cache
def table(bits):
    """Each thread's %w in 256 bytes, and then every index that even a wrong sum can give."""
    return np.concatenate([np.resize(edges(bits), 64), np.arange(-1 << bits, 2 << bits)]).astype(np.int32)


def lookups():
    for (kind, (text, indices)), bits, extend, flag in product(
        SUMS.items(), [8, 16], ["sext", "zext", "none"], ["", "inbounds"]
    ):
        ty, top = f"i{bits}", 1 << bits - 1
        near, xs = top - 28, edges(bits)
        for name, value in {"T": ty, "N": near, "S": -top}.items():
            text = text.replace(name, str(value))
        body = f"""%thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
            %at = getelementptr i32, {GLOBAL} %in, i32 %thread
            %w = load i32, {GLOBAL} %at
            %x = trunc i32 %w to {ty}
            %middle = getelementptr i8, {GLOBAL} %in, i64 {256 + 4 * 2 * top}
            %row = getelementptr [2 x i32], {GLOBAL} %out, i32 %thread
            {text}"""
        for name in "ab":
            index = f"{ty} %{name}"
            if extend != "none":
                body, index = f"{body}\n%{name}.wide = {extend} {index} to i64", f"i64 %{name}.wide"
            body += f"""
                %{name}.from = getelementptr {flag} i32, {GLOBAL} %middle, {index}
                %{name}.value = load i32, {GLOBAL} %{name}.from"""
        for column, name in enumerate("ab"):
            body += f"""
                %{name}.to = getelementptr i32, {GLOBAL} %row, i64 {column}
                store i32 %{name}.value, {GLOBAL} %{name}.to"""
        right = [index for x in xs for index in indices(x, near)]
        right = [index % (2 * top) if extend == "zext" else signed(index, bits) for index in right]
        yield Case(
            kind, f"{ty} {extend} {flag}", body, table(bits), np.array(right, np.int32), threads=len(xs)
        )


def merged_loads():
    body = f"""%a = load i8, {GLOBAL} %in, align 8
        %b.at = getelementptr i64, {GLOBAL} %in, i64 1
        %b = load i8, {GLOBAL} %b.at, align 8
        %x = add i8 %a, %b
        %c = add i8 %b, 16
        %d = add i8 %a, 16
        %y = add i8 %d, %c
        %small = icmp ult i8 %x, 100
        call void @llvm.assume(i1 %small)
        %x.wide = zext i8 %x to i64
        %p = getelementptr i64, {GLOBAL} %in, i64 %x.wide
        %y.wide = zext i8 %y to i64
        %q = getelementptr i64, {GLOBAL} %in, i64 %y.wide
        %first = load i64, {GLOBAL} %p
        %second = load i64, {GLOBAL} %q
        store i64 %first, {GLOBAL} %out
        %next = getelementptr i64, {GLOBAL} %out, i64 1
        store i64 %second, {GLOBAL} %next"""
    yield Case("merged loads", "i8", body, np.array([8, *range(1, 64)]), np.array([9, 41]))


finish(
    failures(
        "guard-indices", [*lookups(), *merged_loads()], USUAL[:2], ["doubled sum", "far apart", "products"]
    )
)
