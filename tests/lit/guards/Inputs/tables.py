"""Constant tables of shared addresses. Thread N marks buffer N, and then reads the one that a table picks."""

from harness import GLOBAL, USUAL, Case, failures, finish, words


def generic(n):
    return f"ptr addrspacecast (ptr addrspace(3) @$_buffer{n} to ptr)"


def picks(kind, detail, length, pick, order=None, table=None, space="", functions=""):
    """`pick` makes `%p` from the i32 `%i`. It must be buffer `order[i]`."""
    order = order or range(length)
    table = table or f"[{length} x ptr] [{', '.join(map(generic, range(length)))}]"
    definitions = "".join(
        f"@$_buffer{n} = internal addrspace(3) global [2 x i32] undef\n" for n in range(length)
    )
    definitions += f"@$_table = private unnamed_addr {space} constant {table}\n{functions}"
    body = "entry:\n" + "".join(
        f"store i32 {100 + n}, ptr addrspace(3) @$_buffer{n}\n" for n in range(length)
    )
    body += f"""call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
        %i = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
        {pick}
        %mark = load i32, ptr %p
        %to = getelementptr i32, {GLOBAL} %out, i32 %i
        store i32 %mark, {GLOBAL} %to"""
    right = words("i32", [100 + n for n in order])
    return Case(kind, detail, body, words("i32", [0]), right, definitions, threads=len(order))


LOAD = "%at = getelementptr ptr, ptr @$_table, i32 %i\n%p = load ptr, ptr %at"
GETTER = f"define ptr @$_get(i32 %i) noinline {{\n{LOAD}\nret ptr %p\n}}"
BOTH = f"""%j = xor i32 %i, 1
    %q = call ptr @$_get(i32 %j)
    {LOAD.replace("%p", "%own")}
    %bit = trunc i32 %i to i1
    %p = select i1 %bit, ptr %q, ptr %own"""
ROWS = "[2 x [2 x ptr]] [" + ", ".join(f"[2 x ptr] [{generic(n)}, {generic(n + 1)}]" for n in (0, 2)) + "]"
FIELDS = (
    "[3 x {i32, ptr}] [" + ", ".join(f"{{i32, ptr}} {{i32 {2 - n}, {generic(n)}}}" for n in range(3)) + "]"
)
SHARED = "[3 x ptr addrspace(3)] [" + ", ".join(f"ptr addrspace(3) @$_buffer{n}" for n in range(3)) + "]"

SELECTED = [
    *(picks("selects", f"{length} entries", length, LOAD) for length in (1, 2, 5, 16)),
    picks("selects", "constant index", 3, "%p = load ptr, ptr getelementptr (ptr, ptr @$_table, i64 2)", [2]),
    picks(
        "selects",
        "backwards from the end",
        4,
        """%back = sub i32 -1, %i
        %at = getelementptr ptr, ptr getelementptr (ptr, ptr @$_table, i64 4), i32 %back
        %p = load ptr, ptr %at""",
        [3, 2, 1, 0],
    ),
    *(
        picks(
            "selects",
            f"index of i{bits}",
            1 << bits,
            f"%cut = trunc i32 %i to i{bits}\n%j = zext i{bits} %cut to i64\n"
            + LOAD.replace("i32 %i", "i64 %j"),
        )
        for bits in (1, 2)
    ),
    picks(
        "selects",
        "two dimensions",
        4,
        """%row = and i32 %i, 1
        %column = lshr i32 %i, 1
        %at = getelementptr [2 x ptr], ptr @$_table, i32 %row, i32 %column
        %p = load ptr, ptr %at""",
        [0, 2, 1, 3],
        ROWS,
    ),
    picks(
        "selects",
        "structures",
        3,
        """%link = getelementptr {i32, ptr}, ptr @$_table, i32 %i
        %j = load i32, ptr %link
        %at = getelementptr {i32, ptr}, ptr @$_table, i32 %j, i32 1
        %p = load ptr, ptr %at""",
        [2, 1, 0],
        FIELDS,
    ),
    picks(
        "selects",
        "shared pointers in constant memory",
        3,
        """%at = getelementptr ptr addrspace(3), ptr addrspace(4) @$_table, i32 %i
        %shared = load ptr addrspace(3), ptr addrspace(4) %at
        %p = addrspacecast ptr addrspace(3) %shared to ptr""",
        table=SHARED,
        space="addrspace(4)",
    ),
    picks(
        "selects",
        "loaded as an integer",
        3,
        "%at = getelementptr ptr, ptr @$_table, i32 %i\n%n = load i64, ptr %at\n%p = inttoptr i64 %n to ptr",
    ),
    picks("selects", "in two functions", 4, BOTH, [0, 0, 2, 2], functions=GETTER),
]
COPIED = [
    picks("stack", "17 entries", 17, LOAD),
    picks("stack", "in two functions", 18, BOTH, [n & ~1 for n in range(18)], functions=GETTER),
    picks(
        "stack",
        "by memcpy",
        3,
        """%copy = alloca [3 x ptr]
        call void @llvm.memcpy(ptr %copy, ptr @$_table, i64 24, i1 false)
        %at = getelementptr ptr, ptr %copy, i32 %i
        %p = load ptr, ptr %at""",
    ),
    picks(
        "stack",
        "by halves",
        2,
        """%at = getelementptr ptr, ptr @$_table, i32 %i
        %high.at = getelementptr i32, ptr %at, i32 1
        %low = load i32, ptr %at
        %high = load i32, ptr %high.at
        %half = insertelement <2 x i32> poison, i32 %low, i32 0
        %both = insertelement <2 x i32> %half, i32 %high, i32 1
        %n = bitcast <2 x i32> %both to i64
        %p = inttoptr i64 %n to ptr""",
    ),
    picks(
        "stack",
        "as a vector",
        2,
        "%both = load <2 x ptr>, ptr @$_table, align 8\n%p = extractelement <2 x ptr> %both, i32 %i",
    ),
    picks(
        "stack",
        "walked by a pointer",
        4,
        """br label %loop
        loop: %at = phi ptr [@$_table, %entry], [%next, %loop]
        %n = phi i32 [0, %entry], [%more, %loop]
        %p = load ptr, ptr %at
        %next = getelementptr ptr, ptr %at, i64 1
        %more = add i32 %n, 1
        %again = icmp ult i32 %n, %i
        br i1 %again, label %loop, label %done
        done:""",
    ),
    picks(
        "stack",
        "lent to a function",
        3,
        "%p = call ptr @$_get(ptr @$_table, i32 %i)",
        functions=GETTER.replace("@$_table", "%table").replace("(i32 %i)", "(ptr %table, i32 %i)"),
    ),
]

finish(*(failures("shared-tables", cases, USUAL, refused=True) for cases in (SELECTED, COPIED)))
