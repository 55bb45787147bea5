"""A loop's body leaves its scope in three ways, through one block that switches on which it was."""

import numpy as np
from harness import finish
from trials import BARRIER, DEBUG, USUAL, Trial, failures, get, put

FLOATS = np.random.default_rng(3).uniform(0.5, 2, 2048).astype(np.float32)
BY_BRANCH = "br i1 %is_small, label %leave, label %second"
BY_SWITCH = """%low = and i32 %at, 3
    switch i32 %low, label %second [i32 0, label %leave i32 1, label %leave]"""
CASES = "label %exit [i32 0, label %latch i32 -10, label %latch]"


def trial(name, first=BY_BRANCH, cases=CASES, last="0", inside="", latch="", **rest):
    def phi(type, skipped, broken, whole):
        edges = [f"[{skipped}, %head]"] * first.count("label %leave")
        return f"phi {type} {', '.join(edges)}, [{broken}, %second], [{whole}, %third]"

    restarts = ", [%next, %leave]" * cases.count("%head")
    body = f"""br label %head
        head:
        %i = phi i32 [0, %entry], [%next, %latch]{restarts}
        %sum = phi float [1.0, %entry], [%more, %latch]{restarts.replace("%next", "%sum")}
        %next = add i32 %i, 1
        %row = shl i32 %i, 5
        %at = add i32 %row, %thread
        {get("x", "float", "%at")} %is_small = fcmp olt float %x, 0.875
        {first}
        second:
        %is_large = fcmp ogt float %x, 1.875
        br i1 %is_large, label %leave, label %third
        third:
        %square = fmul contract float %x, %x
        br label %leave
        leave:
        %way = {phi("i32", "-10", "8", last)}
        %term = {phi("float", "%x", "%sum", "%square")}
        {inside}
        switch i32 %way, {cases}
        latch:
        {latch}
        %more = fadd contract float %term, %sum
        %again = icmp ult i32 %next, 8
        br i1 %again, label %head, label %exit
        exit:
        %result = phi float [%more, %latch], [%term, %leave]
        %far = add i32 %thread, 32
        {put("result", "float")} {put("way", "i32", "%far")}"""
    return Trial(name, body, given=FLOATS, **{"threads": 32, **rest})


TRIALS = [
    trial("break and continue", lacks="fma"),
    trial("two edges from one block", BY_SWITCH),
    trial("the product's own way", cases="label %exit [i32 0, label %latch]", lacks="fma"),
    trial("the default goes on", cases="label %latch [i32 8, label %exit]"),
    trial("a case that is no constant", last="%row", acts=False),
    trial("work beside the switch", inside=put("i", "i32", "%at"), acts=False, threads=1),
    trial("back to the header", cases="label %exit [i32 0, label %latch i32 -10, label %head]", acts=False),
    trial("before a barrier", latch=BARRIER, acts=False, says="Convergent", threads=1),
]
finish(failures("threading", TRIALS, USUAL, DEBUG))
