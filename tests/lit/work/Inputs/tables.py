"""A constant table is read from global memory only where the lanes differ and nothing can change it."""

from harness import finish
from trials import DEBUG, USUAL, Trial, failures, put

TABLE = "ptr addrspace(4)"
WORDS = ", ".join(f"i32 {number * number + 1}" for number in range(16))
OWN = "%index = and i32 %thread, 15"
SAME = "%block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()\n%index = and i32 %block, 15"
PLAIN = f"%at = getelementptr i32, {TABLE} @$_table, i32 %index\n%r = load i32, {TABLE} %at"
READS = {
    "plain": PLAIN,
    "through a generic pointer": f"""
        %at = getelementptr i32, ptr addrspacecast ({TABLE} @$_table to ptr), i32 %index
        %r = load i32, ptr %at""",
    "backwards from an offset": f"""%back = sub i32 0, %index
        %at = getelementptr i32, {TABLE} getelementptr (i8, {TABLE} @$_table, i64 60), i32 %back
        %r = load i32, {TABLE} %at""",
    "by row, column and field": f"""%row = lshr i32 %index, 2
        %column = and i32 %index, 1
        %at = getelementptr [2 x {{i32, i32}}], {TABLE} @$_table, i32 %row, i32 %column, i32 1
        %r = load i32, {TABLE} %at""",
    "by a narrow index": f"""%narrow = trunc i32 %index to i4
        %at = getelementptr i32, {TABLE} getelementptr (i8, {TABLE} @$_table, i64 32), i4 %narrow
        %r = load i32, {TABLE} %at""",
}


def trial(name, read, index=OWN, kind="internal addrspace(4) constant", **rest):
    table = f"@$_table = {kind} [16 x i32] [{WORDS}], align 16"
    return Trial(name, f"{index}\n{read}\n{put('r', 'i32')}", definitions=table, threads=32, **rest)


def trials():
    stays = {"acts": False, "has": r"ld\.const"}
    for name, read in READS.items():
        yield trial(name, read, has=r"ld\.global\.nc", lacks=r"ld\.const")
    yield trial("the same entry for all", PLAIN, SAME, **stays)
    yield trial("volatile", PLAIN.replace("load", "load volatile"), acts=False)
    for kind in ["addrspace(4) externally_initialized constant", "addrspace(4) global"]:
        yield trial(kind, PLAIN, kind=kind, says="Changeable", **stays)


finish(failures("constant-tables", trials(), USUAL, DEBUG))
