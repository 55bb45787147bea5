"""Each access through a choice of slots reaches the place that was meant, and no other."""

from itertools import product

import numpy as np
from harness import GLOBAL, finish
from trials import DEBUG, USUAL, Trial, counted, failures, get, put

FLOATS = np.random.default_rng(2).uniform(0.5, 2, 2048).astype(np.float32)
BITS = "".join(f"%bit{n} = and i32 %thread, {1 << n}\n%c{n} = icmp ne i32 %bit{n}, 0\n" for n in range(3))
# Each makes `%p` of `%a`, `%b` and `%c`, which hold two elements of the type `T`.
CHOICES = {
    "nested selects": "%q = select i1 %c0, ptr %a, ptr %b\n%p = select i1 %c1, ptr %q, ptr %c",
    "a phi of a select": """br i1 %c1, label %then, label %join
        then:
        %q = select i1 %c0, ptr %a, ptr %b
        br label %join
        join:
        %p = phi ptr [%q, %then], [%c, %entry]""",
    "offsets before and after": """%q = select i1 %c0, ptr %a.1, ptr %b.1
        %back = getelementptr inbounds T, ptr %q, i32 -1
        %r = select i1 %c1, ptr %back, ptr %q
        %p = select i1 %c2, ptr %r, ptr %a""",
    "swapped in a loop": counted(
        "i",
        "%thread",
        "%seen = load T, ptr %p\nstore T %seen, ptr %c",
        carried="%p = phi ptr [%a, %entry], [%q, %i.latch]\n%q = phi ptr [%b, %entry], [%p, %i.latch]",
    ),
}
UPDATE = f"%old = load T, ptr %p\n{put('old', 'T')} {get('new', 'T', '%thread')} store T %new, ptr %p\n"


def trial(name, choice, type="i32", update=UPDATE, **rest):
    start, end = BITS, ""
    for slot in "abc":
        start += f"%{slot} = alloca [2 x T]\ncall void @llvm.lifetime.start(ptr %{slot})\n"
    for row, (slot, index) in enumerate(product("abc", range(2)), 1):
        at = f"{slot}.{index}"
        start += f"""%{at} = getelementptr inbounds T, ptr %{slot}, i32 {index}
            %{at}.row = add i32 %thread, {8 * row}
            {get(f"{at}.first", "T", f"%{at}.row")} store T %{at}.first, ptr %{at}\n"""
        end += f"%{at}.last = load T, ptr %{at}\n{put(f'{at}.last', 'T', f'%{at}.row')}"
    body = f"{start} {choice}\n{update} {end}".replace("T", type)
    return Trial(f"{name}, {type}", body, given=FLOATS, threads=8, **rest)


def trials():
    for (name, choice), type in product(CHOICES.items(), ["i8", "i64", "float", "<2 x i32>", GLOBAL]):
        yield trial(name, choice, type, lacks="local")
    nested = CHOICES["nested selects"]
    product_then_sum = f"""{get("x", "T", "%thread")} %square = fmul contract T %x, %x
        store T %square, ptr %p
        br i1 %c2, label %late, label %end
        late:
        %old = load T, ptr %a
        %sum = fadd contract T %old, %x
        {put("sum", "T")} br label %end
        end:"""
    yield trial("a stored product stays rounded", nested, "float", product_then_sum, lacks="fma")
    yield trial("volatile", nested, update=UPDATE.replace("load", "load volatile", 1), acts=False)
    compared = f"%same = icmp eq ptr %p, %a\n%number = zext i1 %same to i32\n{put('number', 'i32')}"
    yield trial("compared", nested, update=UPDATE + compared, acts=False)
    indexed = nested.replace("%p =", "%r =") + "\n%p = getelementptr T, ptr %r, i32 %bit0"
    yield trial("indexed", indexed, acts=False, says="OnStack")
    five = nested.replace("%p =", "%r =") + "\n%s = select i1 %c0, ptr %a.1, ptr %b.1"
    yield trial("five places", five + "\n%p = select i1 %c2, ptr %r, ptr %s", acts=False, says="OnStack")


finish(failures("stack-choices", trials(), USUAL, DEBUG))
