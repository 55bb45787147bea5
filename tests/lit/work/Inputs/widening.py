"""An index that is widened again in another block gives the same address, whatever its sign."""

from itertools import product

import numpy as np
from harness import GLOBAL, finish
from trials import DEBUG, USUAL, Trial, counted, failures, get, put

INDICES = np.array([0, 1, -1, -200, 255, 2**31 - 1, -(2**31), -(2**31) + 1], np.int32)
TWO_ADDRESSES = f"""%one = getelementptr i8, {GLOBAL} %in, i64 %bytes
    %two = getelementptr i8, {GLOBAL} %out, i64 %bytes
    %pair = insertelement <2 x {GLOBAL}> zeroinitializer, {GLOBAL} %one, i32 0
    %both = insertelement <2 x {GLOBAL}> %pair, {GLOBAL} %two, i32 1
    %numbers = ptrtoint <2 x {GLOBAL}> %both to <2 x i64>
    %r = call i64 @llvm.vector.reduce.xor(<2 x i64> %numbers)"""
SCALINGS = {
    "shift": f"%bytes = shl i64 %wide, 30\n{TWO_ADDRESSES}",
    "product": f"%bytes = mul i64 %wide, 2147483647\n{TWO_ADDRESSES}",
    "address": TWO_ADDRESSES.replace("i8", "[3 x i32]").replace("%bytes", "%wide"),
}


def trial(name, cast, use, index="%x", **rest):
    """The use's block has two successors, or else LLVM would lift the use beside the widening."""
    body = f"""{get("x", "i32", "%thread")}
        %small = ashr i32 %x, 24
        %positive = and i32 %x, 2147483647
        %far = or i32 %thread, 128
        %middle = getelementptr i64, {GLOBAL} %in, i32 %far
        %other = getelementptr i64, {GLOBAL} %middle, i32 %thread
        %wide = {cast} i32 {index} to i64
        {put("wide", "i64")}
        %is_taken = icmp ne i32 %x, 1
        br i1 %is_taken, label %use, label %end
        use:
        %place = add i32 %thread, 8
        {use}
        %is_zero = icmp eq i32 %x, 0
        br i1 %is_zero, label %rare, label %end
        rare:
        store volatile i64 1, {GLOBAL} %out
        br label %end
        end:"""
    return Trial(f"{cast} {name}", body, given=np.resize(INDICES, 1024), threads=len(INDICES), **rest)


def trials():
    keep = "\n" + put("r", "i64", "%place")
    for (cast, index), (name, use) in product(
        [("sext", "%x"), ("zext", "%x"), ("zext nneg", "%positive")], SCALINGS.items()
    ):
        yield trial(name, cast, use + keep, index, has=r"(mul|mad)\.wide")
    load = f"""%at = getelementptr i64, {GLOBAL} %middle, i64 %wide
        %first = load i64, {GLOBAL} %at
        %again = getelementptr i64, {GLOBAL} %other, i64 %wide
        %second = load i64, {GLOBAL} %again
        %r = sub i64 %first, %second"""
    yield trial("load at a negative index", "sext", load + keep, "%small", has=r"(mul|mad)\.wide\.s32")
    large = f"%bytes = mul i64 %wide, 2147483648\n{TWO_ADDRESSES}"
    yield trial("large factor", "sext", large + keep, acts=False)
    yield trial("no address", "sext", "%r = shl i64 %wide, 4" + keep, acts=False)
    yield trial("as the count of a shift", "zext", "%r = shl i64 3, %wide" + keep, "%thread", acts=False)
    yield trial("deeper loop", "sext", counted("i", "%thread", SCALINGS["shift"] + keep, "use"), acts=False)


finish(failures("widening", trials(), USUAL, DEBUG))
