"""Addresses that escape in every way must stay generic, and the others gain their space."""

from itertools import product

import numpy as np
from harness import GLOBAL, finish
from trials import BARRIER, DEBUG, Trial, counted, failures, get, put

GENERIC = r"\s(ld|st|atom)(\.(volatile|relaxed|cta|gpu|sys|add))*\.[bfus]32\s"
SHARED = "@$_tile = internal addrspace(3) global [8 x i32] undef, align 16\n"
TILE = "addrspacecast (ptr addrspace(3) @$_tile to ptr)"
CONSTANT = "@$_table = internal addrspace(4) global [2 x i32] [i32 77, i32 78]\n"
TABLE = "addrspacecast (ptr addrspace(4) @$_table to ptr)"
PAIR = {"struct": [{"i32": 77}, {"i32": 78}]}
FILL = "\nstore volatile i32 77, ptr %p\n"
# What makes `%p`, which points to 77.
ORIGINS = {
    "shared": {"body": f"%p = getelementptr i32, ptr {TILE}, i32 %thread {FILL}", "definitions": SHARED},
    "local": {"body": f"%p = alloca i32 {FILL}"},
    "constant": {"body": f"%p = getelementptr i32, ptr {TABLE}, i32 %thread\n", "definitions": CONSTANT},
    "parameter": {
        "body": "%p = getelementptr i32, ptr %pair, i32 %thread\n",
        "parameters": {'ptr readonly byval([2 x i32]) align 4 "nvvm.grid_constant" %pair': PAIR},
    },
    "global": {
        "body": f"""%own = getelementptr i32, {GLOBAL} %out, i32 1
            %p = addrspacecast {GLOBAL} %own to ptr {FILL}"""
    },
}
# The cell is in global memory. It is cleared in the end, since addresses may differ between builds.
CELL = f"{GLOBAL} %cell"
RELOAD = f"\n%q = load volatile ptr, {CELL}"
INTEGER = "%n = ptrtoint ptr %p to i64\n"
KEEP = f"(ptr %p, {CELL}) noinline {{\nstore ptr %p, {CELL}\nret void\n}}"
SAME = "(ptr %p) noinline {\nret ptr %p\n}"
# From `%p` to `%q`, with the definitions that it takes.
ROUTES = {
    "stored": (f"store ptr %p, {CELL} {RELOAD}", ""),
    "as an integer": (f"{INTEGER} store i64 %n, {CELL} {RELOAD}", ""),
    "loaded as an integer": (
        f"store ptr %p, {CELL}\n%n = load volatile i64, {CELL}\n%q = inttoptr i64 %n to ptr",
        "",
    ),
    "in halves": (
        f"""{INTEGER} %low = trunc i64 %n to i32
        %shifted = lshr i64 %n, 32
        %high = trunc i64 %shifted to i32
        {put("low", "i32", 0, CELL)} {put("high", "i32", 1, CELL)} {RELOAD}""",
        "",
    ),
    "as a double": (f"{INTEGER} %f = bitcast i64 %n to double\nstore double %f, {CELL} {RELOAD}", ""),
    "in a vector": (
        f"%v = insertelement <2 x ptr> zeroinitializer, ptr %p, i32 0\nstore <2 x ptr> %v, {CELL} {RELOAD}",
        "",
    ),
    "out of a vector": (
        f"""store ptr %p, {CELL}
            %v = load volatile <2 x ptr>, {CELL}
            %q = extractelement <2 x ptr> %v, i32 0""",
        "",
    ),
    "in an aggregate": (
        f"%v = insertvalue {{ptr, i64}} zeroinitializer, ptr %p, 0\nstore {{ptr, i64}} %v, {CELL} {RELOAD}",
        "",
    ),
    "by memcpy": (
        f"""%slot = alloca ptr
        store volatile ptr %p, ptr %slot
        call void @llvm.memcpy({CELL}, ptr %slot, i64 8, i1 false) {RELOAD}""",
        "",
    ),
    "through the stack": (
        "%slot = alloca ptr\nstore volatile ptr %p, ptr %slot\n%q = load volatile ptr, ptr %slot",
        "",
    ),
    "through shared memory": (
        "store ptr %p, ptr addrspace(3) @$_cell\n%q = load volatile ptr, ptr addrspace(3) @$_cell",
        "@$_cell = internal addrspace(3) global ptr undef",
    ),
    "by exchange": (f"%old = atomicrmw xchg {CELL}, ptr %p monotonic {RELOAD}", ""),
    "by atomic addition": (f"{INTEGER} %old = atomicrmw add {CELL}, i64 %n monotonic {RELOAD}", ""),
    "by cmpxchg": (f"%old = cmpxchg {CELL}, ptr null, ptr %p monotonic monotonic {RELOAD}", ""),
    "out of an exchange": (f"store ptr %p, {CELL}\n%q = atomicrmw xchg {CELL}, ptr null monotonic", ""),
    "by an atomic with a scope": (
        f"""{INTEGER} %wide = addrspacecast {CELL} to ptr
        %old = call i64 @llvm.nvvm.atomic.exch.gen.i.cta(ptr %wide, i64 %n) {RELOAD}""",
        "",
    ),
    "by a shuffle": (
        f"""{INTEGER} %halves = bitcast i64 %n to <2 x i32>
        %high = extractelement <2 x i32> %halves, i32 1
        %moved = call i32 @llvm.nvvm.shfl.sync.idx.i32(i32 1, i32 %high, i32 0, i32 31)
        %again = insertelement <2 x i32> %halves, i32 %moved, i32 1
        store <2 x i32> %again, {CELL} {RELOAD}""",
        "",
    ),
    "through asm": ('%q = call ptr asm "mov.b64 $0, $1;", "=l,l"(ptr %p) memory(none)', ""),
    "stored by asm": (
        f'call void asm sideeffect "st.global.u64 [$0], $1;", "l,l"({CELL}, ptr %p) {RELOAD}',
        "",
    ),
    "loaded by asm": (
        f'store ptr %p, {CELL}\n%q = call ptr asm sideeffect "ld.global.u64 $0, [$1];", "=l,l"({CELL})',
        "",
    ),
    # clang marks asm so unless it is volatile.
    "loaded by asm that claims no memory": (
        f"""store volatile ptr %p, {CELL}
        {BARRIER}
        %zero = load volatile i32, {GLOBAL} %out
        %later = getelementptr i8, {CELL}, i32 %zero
        %q = call ptr asm "ld.global.u64 $0, [$1];", "=l,l"({GLOBAL} %later) memory(none)""",
        "",
    ),
    "stored by asm that claims no memory": (
        f"""%old = call i64 asm "atom.global.exch.b64 $0, [$1], $2;", "=l,l,l"({CELL}, ptr %p) memory(none)
        store volatile i64 %old, {GLOBAL} %out {RELOAD}""",
        "",
    ),
    "added to null": (
        f"{INTEGER} %sum = getelementptr i8, ptr null, i64 %n\nstore ptr %sum, {CELL} {RELOAD}",
        "",
    ),
    "stored by a private callee": (
        f"call void @$_keep(ptr %p, {CELL}) {RELOAD}",
        f"define internal void @$_keep{KEEP}",
    ),
    "stored by a public callee": (
        f"call void @$_keep(ptr %p, {CELL}) {RELOAD}",
        f"define void @$_keep{KEEP}",
    ),
    "stored by an indirect callee": (
        f"""store ptr @$_keep, {CELL}
        %callee = load volatile ptr, {CELL}
        call void %callee(ptr %p, {CELL}) {RELOAD}""",
        f"define internal void @$_keep{KEEP}",
    ),
    "returned by a private callee": (
        f"%back = call ptr @$_same(ptr %p)\nstore ptr %back, {CELL} {RELOAD}",
        f"define internal ptr @$_same{SAME}",
    ),
    "returned by a public callee": ("%q = call ptr @$_same(ptr %p)", f"define ptr @$_same{SAME}"),
    "in a byval argument": (
        "%slot = alloca ptr\nstore ptr %p, ptr %slot\n%q = call ptr @$_open(ptr byval(ptr) align 8 %slot)",
        """define internal ptr @$_open(ptr byval(ptr) align 8 %box) noinline {
            %p = load ptr, ptr %box
            ret ptr %p
            }""",
    ),
    "among variable arguments": (
        "%q = call ptr (i32, ...) @$_next(i32 0, ptr %p)",
        """define internal ptr @$_next(i32 %first, ...) noinline {
        %list = alloca ptr
        call void @llvm.va_start(ptr %list)
        %at = load ptr, ptr %list
        %p = load ptr, ptr %at
        ret ptr %p
        }""",
    ),
}
# Here Heddle cannot know that the address is global.
OPAQUE = ("public", "indirect", "variable arguments")
# llc overlooks these uses of a parameter's address, and crashes.
STOPS_LLC = ("in a vector", "in an aggregate", "by exchange", "by cmpxchg")
START = f"%cell = getelementptr i8, {GLOBAL} %out, i32 64\n"
END = f"\n%r = load i32, ptr %q\n{put('r', 'i32')} store volatile i64 0, {CELL}"


def escape(origin, route, **rest):
    made, (body, definitions) = ORIGINS[origin], ROUTES[route]
    return Trial(
        f"{origin} {route}",
        START + made["body"] + body + END,
        definitions=made.get("definitions", "") + definitions,
        parameters=made.get("parameters", {}),
        threads=1,
        **rest,
    )


def escapes(*origins):
    for origin, route in product(origins, ROUTES):
        if origin != "parameter" or route not in STOPS_LLC:
            yield escape(origin, route, acts=None)


def global_stays_global():
    for route in ROUTES:
        if not any(word in route for word in (*OPAQUE, "asm", "null")):
            yield escape("global", route, lacks=GENERIC)


def reader(name="read", linkage="internal", body="%r = load i32, ptr %p"):
    return f"define {linkage} i32 @$_{name}(ptr %p, i1 %flag) noinline {{\n{body}\nret i32 %r\n}}\n"


def passed(name, origin, callee, body="%r = call i32 @$_read(ptr %p, i1 %never)", **rest):
    made = ORIGINS[origin]
    return Trial(
        f"{origin} {name}",
        f"{START} {made['body']} %never = icmp eq i32 %thread, 9\n{body}\n{put('r', 'i32')}",
        definitions=made.get("definitions", "") + callee,
        parameters=made.get("parameters", {}),
        threads=1,
        **rest,
    )


def rarely(statement):
    return f"""br i1 %flag, label %rare, label %join
        rare: {statement}
        br label %join
        join: %r = load i32, ptr %p"""


def arguments():
    for origin in ["shared", "local", "constant", "global"]:
        yield passed("to a private callee", origin, reader(), has=rf"ld\.{origin[:5]}", lacks=GENERIC)
        again = rarely("%deeper = call i32 @$_read(ptr %p, i1 false)")
        yield passed("to a recursive callee", origin, reader(body=again), lacks=GENERIC)
        for name, statement in {
            "store": "store i32 1, ptr %p",
            "memset": "call void @llvm.memset(ptr %p, i8 1, i64 4, i1 false)",
            "atomic": "%old = atomicrmw add ptr %p, i32 1 monotonic",
            "cmpxchg": "%old = cmpxchg ptr %p, i32 0, i32 1 monotonic monotonic",
            "scoped atomic": "%old = call i32 @llvm.nvvm.atomic.add.gen.i.cta(ptr %p, i32 1)",
        }.items():
            yield passed(
                f"beside a {name} that never runs", origin, reader(body=rarely(statement)), acts=None
            )
        chosen = "%q = select i1 %never, ptr %p, ptr null\n%r = call i32 @$_read(ptr %q, i1 false)"
        is_null = """%none = icmp eq ptr %p, null
            br i1 %none, label %no, label %yes
            no: ret i32 5
            yes: %r = load i32, ptr %p"""
        yield passed("or null", origin, reader(body=is_null), chosen, acts=None)
    yield passed(
        "to a public callee", "shared", reader(linkage=""), acts=False, says="Generic: .*make it static"
    )
    twice = f"""%first = call i32 @$_read(ptr %p, i1 false)
        %other = addrspacecast {GLOBAL} %in to ptr
        %second = call i32 @$_read(ptr %other, i1 false)
        %r = add i32 %first, %second"""
    yield passed("and global", "shared", reader(), twice, acts=False, says="Generic: .*several spaces")
    own = rarely(
        """%slot = alloca i32
            store i32 3, ptr %slot
            %in = call i32 @$_read(ptr %slot, i1 false)
            store i32 %in, ptr %p"""
    )
    yield passed(
        "and the recursion's own",
        "shared",
        reader(body=own),
        "%r = call i32 @$_read(ptr %p, i1 true)",
        acts=False,
    )
    yield escape(
        "shared", "stored", acts=False, says="Generic: .*may put a shared or local address into memory"
    )
    tagged = f"""{INTEGER} %tagged = or i64 %n, {1 << 62}
        %q = inttoptr i64 %tagged to ptr
        %r = call i32 @$_read(ptr %q, i1 %never)"""
    tag = "br i1 %flag, label %plain, label %tag\ntag:\n" + INTEGER
    tag += (
        "%high = lshr i64 %n, 56\n%bits = trunc i64 %high to i32\nret i32 %bits\nplain: %r = load i32, ptr %p"
    )
    yield passed("with a tag in its high bits", "shared", reader(body=tag), tagged, acts=None)


def integers():
    other = f"%g = addrspacecast {GLOBAL} %in to ptr\n%m = ptrtoint ptr %g to i64\n"
    forms = {
        "rounded up": ("%up = add i64 %n, 15\n%made = and i64 %up, -16", True),
        "or a global one": ("%made = select i1 %never, i64 %n, i64 %m", False),
        "cancelled by a sum": ("%gap = sub i64 %m, %n\n%made = add i64 %n, %gap", False),
        "cancelled by xor": ("%link = xor i64 %m, %n\n%made = xor i64 %link, %n", False),
        "found again by xor": ("%link = xor i64 %m, %n\n%made = xor i64 %link, %m", None),
        "masked away": (
            """%mask = sext i1 %never to i64
            %rest = xor i64 %mask, -1
            %left = and i64 %n, %mask
            %right = and i64 %m, %rest
            %made = or i64 %left, %right""",
            False,
        ),
        "as an offset": ("%low = and i64 %n, 12\n%made = add i64 %m, %low", False),
    }
    for name, (form, acts) in forms.items():
        body = f"{INTEGER} {other} {form}\n%q = inttoptr i64 %made to ptr\n%r = load i32, ptr %q"
        yield passed(f"integer {name}", "shared", "", body, acts=acts)


def made_up():
    """Shared addresses that no variable feeds."""
    cast = "ptr addrspacecast (ptr addrspace(3) {} to ptr)".format
    offset = "%offset = ptrtoint ptr addrspace(3) @$_tile to i64\n"
    forms = {
        "by cvta": f'{offset} %q = call ptr asm "cvta.shared.u64 $0, $1;", "=l,l"(i64 %offset) memory(none)',
        "from a cast of null": f"{offset} %q = getelementptr i8, {cast('null')}, i64 %offset",
        "from a cast of a number": f"""{offset} %less = sub i64 %offset, 64
            %q = getelementptr i8, {cast("inttoptr (i64 64 to ptr addrspace(3))")}, i64 %less""",
    }
    for name, form in forms.items():
        body = f"{form}\n%r = call i32 @$_read(ptr %q, i1 false)"
        yield passed(name, "shared", reader(), body, acts=False, has=GENERIC)


def initial_value():
    holder = f"{CONSTANT} @$_holder = addrspace(1) global ptr {TABLE}"
    body = f"%q = load ptr, {GLOBAL} @$_holder\n%r = load i32, ptr %q\n{put('r', 'i32')}"
    return [Trial("a constant address as an initial value", body, False, definitions=holder, has=GENERIC)]


def between_kernels():
    holder = f"{CONSTANT} @holder = addrspace(1) global ptr null"
    read = f"%q = load ptr, {GLOBAL} @holder\n%r = load i32, ptr %q\n{put('r', 'i32')}"
    write = f"store ptr {TABLE}, {GLOBAL} @holder\nstore i32 1, {GLOBAL} %out"
    return [
        Trial("a kernel that leaves a constant address", write, False, definitions=holder, threads=1),
        Trial("the kernel that finds it", read, False, has=GENERIC),
    ]


def scoped_atomics():
    operations = [
        (name, "i", "i32") for name in ["add", "exch", "and", "or", "xor", "min", "max", "inc", "dec"]
    ]
    operations += [("add", "i", "i64"), ("min", "i", "i64"), ("add", "f", "float"), ("add", "f", "double")]
    # Among them are denormal floats, which atom.add.f32 flushes in global memory alone.
    given = np.array([5, 1, 0x80000003, 7, 0x3FC00000, 0x3FF80000, 0xBF000001, 0xC0000001] * 2, np.uint32)
    for (name, kind, type), scope, space in product(operations, ["cta", "sys"], ["global", "shared"]):
        place = TILE if space == "shared" else "%wide"
        update = f"""{get("x", type, "%i")}
            %old = call {type} @llvm.nvvm.atomic.{name}.gen.{kind}.{scope}(ptr {place}, {type} %x)
            {put("old", type, "%i")}"""
        body = f"""{START} %wide = addrspacecast {CELL} to ptr
            store i64 6, ptr {place}
            {counted("i", 8, update)}"""
        yield Trial(
            f"{name} of {type} in {space} for {scope}",
            body,
            says="Atomic",
            definitions=SHARED,
            given=given,
            threads=1,
            has=rf"atom(?=\S*\.{scope}\.)(?=\S*\.{space}\.)(?=\S*\.{name}\.)",
        )


def scoped_atomics_through_a_loaded_pointer():
    """The atomic is the pointer's only access."""
    made = f"{START} {ORIGINS['global']['body']} {ROUTES['stored'][0]}\n"
    add = "%old = call i32 @llvm.nvvm.atomic.add.gen.i.sys(ptr {}, i32 3)\n".format
    forms = {
        "directly": add("%q"),
        "in a loop": counted("i", 8, f"%at = getelementptr i32, ptr %q, i32 %i\n{add('%at')}"),
    }
    for name, form in forms.items():
        body = f"{made} {form}\nstore volatile i64 0, {CELL}"
        yield Trial(f"a loaded pointer {name}", body, says="Atomic", threads=1, lacks=GENERIC)


NAME = "address-spaces"
apart = [*global_stays_global(), *arguments(), *integers(), *made_up()]
finish(
    failures(NAME, [*escapes("shared", "local", "parameter"), *apart]),
    # A constant address in memory is every kernel's concern, so these have modules of their own.
    failures(NAME, escapes("constant")),
    failures("atomic-spaces", scoped_atomics()),
    failures("atomic-spaces", scoped_atomics_through_a_loaded_pointer()),
    failures(NAME, initial_value()),
    failures(NAME, between_kernels()),
    failures(NAME, global_stays_global(), DEBUG),
)
