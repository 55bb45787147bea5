"""Hold the divergence analysis against `heddle run`, on random kernels with calls, locks and aggregates.

Each seed makes a module of kernels that have no race. For every other one the block's shape is known.
"""

import json
import random
import sys
from collections import Counter
from pathlib import Path

import levels
from equivalence import run
from seeded import try_seeds

KERNELS, VARIABLES = 25, 5
SHAPES = [[64, 1, 1], [32, 2, 1], [16, 4, 1], [40, 1, 1], [5, 3, 3]]
REGISTERS = ["tid.x", "tid.x", "tid.y", "laneid", "ctaid.x", "ctaid.x", "ntid.x", "nctaid.x"]
GLOBALS = """target triple = "nvptx64-nvidia-cuda"
@lock = addrspace(1) global i32 0
@counter = addrspace(1) global i32 0
@table = addrspace(1) global [8 x i32] [i32 3, i32 1, i32 4, i32 1, i32 5, i32 9, i32 2, i32 6]
"""


class Function:
    """Writes a body over variables on the stack, which mem2reg turns into phis."""

    def __init__(self, chance: random.Random, callees: list[str], may_wait: bool) -> None:
        self.chance, self.callees, self.may_wait = chance, callees, may_wait
        self.lines = [f"%v{n} = alloca i32" for n in range(VARIABLES)]
        self.lines += [f"store i32 %{chance.choice('ab')}, ptr %v{n}" for n in range(VARIABLES)]

    def let(self, instruction: str, name: str = "") -> str:
        name = name or f"%x{len(self.lines)}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def assign(self, value: str) -> None:
        self.lines.append(f"store i32 {value}, ptr %v{self.chance.randrange(VARIABLES)}")

    def operand(self) -> str:
        match self.chance.randrange(8):
            case 0:
                return self.let(f"call i32 @llvm.nvvm.read.ptx.sreg.{self.chance.choice(REGISTERS)}()")
            case 1 | 2:
                return str(self.chance.choice([0, 1, 2, 3, 5, 16, 31, 32, -32]))
        return self.let(f"load i32, ptr %v{self.chance.randrange(VARIABLES)}")

    def below(self, power_of_two: int) -> str:
        return self.let(f"and i32 {self.operand()}, {power_of_two - 1}")

    def condition(self) -> str:
        left = self.operand() if self.chance.randrange(2) else self.below(2)
        return self.let(f"icmp {self.chance.choice(['eq', 'ne', 'slt', 'ult'])} i32 {left}, {self.operand()}")

    def arithmetic(self) -> None:
        kind = self.chance.choice(["add", "add", "sub", "mul", "and", "or", "xor", "lshr", "shl"])
        right = self.chance.choice([1, 2, 5, 6]) if "sh" in kind else self.operand()
        self.assign(self.let(f"{kind} i32 {self.operand()}, {right}"))

    def select(self) -> None:
        self.assign(self.let(f"select i1 {self.condition()}, i32 {self.operand()}, i32 {self.operand()}"))

    def load(self) -> None:
        address = self.let(f"getelementptr i32, ptr addrspace(1) @table, i32 {self.below(8)}")
        self.assign(self.let(f"load i32, ptr addrspace(1) {address}"))

    def aggregate(self) -> None:
        """Some of its parts are never set."""
        kind, whole = self.chance.choice(["{i32, i32, i32}", "[3 x i32]", "<3 x i32>"]), "poison"
        word, index = ("element", "i32 ") if kind[0] == "<" else ("value", "")
        for part in self.chance.sample(range(3), self.chance.randint(1, 3)):
            whole = self.let(f"insert{word} {kind} {whole}, i32 {self.operand()}, {index}{part}")
        self.assign(self.let(f"extract{word} {kind} {whole}, {index}{self.chance.randrange(3)}"))

    def call(self, callee: str = "", name: str = "") -> None:
        callee = callee or self.chance.choice(self.callees)
        self.assign(self.let(f"call i32 @{callee}(i32 {self.operand()}, i32 {self.operand()})", name))

    def twin_calls(self) -> None:
        callee, n = self.chance.choice(self.callees), len(self.lines)
        self.lines.append(f"br i1 {self.condition()}, label %yes{n}, label %no{n}")
        for side in ("yes", "no"):
            self.lines.append(f"{side}{n}:")
            self.call(callee, f"%twin.{n}.{side}")
            self.lines.append(f"br label %join{n}")
        self.lines.append(f"join{n}:")

    def critical_section(self) -> None:
        n = len(self.lines)
        self.lines += [f"br label %spin{n}", f"spin{n}:"]
        pair = self.let("cmpxchg ptr addrspace(1) @lock, i32 0, i32 1 acquire monotonic")
        has_won = self.let(f"extractvalue {{i32, i1}} {pair}, 1")
        self.lines += [f"br i1 {has_won}, label %locked{n}, label %spin{n}", f"locked{n}:"]
        ticket = self.let(self.chance.choice(["load i32, ptr addrspace(1) @counter", "call i32 @peek()"]))
        self.lines.append(f"store i32 {self.let(f'add i32 {ticket}, 1')}, ptr addrspace(1) @counter")
        self.lines.append("store atomic i32 0, ptr addrspace(1) @lock release, align 4")
        self.assign(ticket)

    def collective(self) -> None:
        match self.chance.randrange(3):
            case 0:
                call = f"shfl.sync.idx.i32(i32 -1, i32 {self.operand()}, i32 {self.below(32)}, i32 31)"
            case 1:
                call = f"vote.ballot.sync(i32 -1, i1 {self.condition()})"
            case _:
                call = f"barrier.cta.red.popc.aligned.all(i32 0, i1 {self.condition()})"
        self.assign(self.let(f"call i32 @llvm.nvvm.{call}"))

    def branch(self, depth: int) -> None:
        n = len(self.lines)
        self.lines.append(f"br i1 {self.condition()}, label %yes{n}, label %no{n}")
        for side in ("yes", "no"):
            self.lines.append(f"{side}{n}:")
            self.statements(depth + 1, self.chance.randint(0, 2))
            self.lines.append(f"br label %join{n}")
        self.lines.append(f"join{n}:")

    def loop(self, depth: int) -> None:
        n = len(self.lines)
        trips = self.below(4)
        self.lines.insert(0, f"%i{n} = alloca i32")
        self.lines += [f"store i32 0, ptr %i{n}", f"br label %head{n}", f"head{n}:"]
        trip = self.let(f"load i32, ptr %i{n}")
        self.assign(trip)
        self.statements(depth + 1, self.chance.randint(1, 2))
        leaves = self.condition() if self.chance.random() < 0.3 else "false"
        self.lines += [f"br i1 {leaves}, label %after{n}, label %latch{n}", f"latch{n}:"]
        self.lines.append(f"store i32 {self.let(f'add i32 {trip}, 1')}, ptr %i{n}")
        goes_on = self.let(f"icmp ult i32 {trip}, {trips}")
        self.lines += [f"br i1 {goes_on}, label %head{n}, label %after{n}", f"after{n}:"]

    def statements(self, depth: int, count: int) -> None:
        choices = 4 * [self.arithmetic] + [self.select, self.load, self.aggregate]
        choices += [self.call, self.twin_calls] if self.callees else []
        choices += [self.critical_section] if self.chance.random() < 0.15 else []
        choices += [self.collective] if self.may_wait and depth == 0 else []
        choices += [lambda: self.branch(depth), lambda: self.loop(depth)] if depth < 2 else []
        for _ in range(count):
            self.chance.choice(choices)()

    def text(self, head: str, count: int) -> str:
        self.statements(0, count)
        last = "ret void" if "void" in head else f"ret i32 {self.operand()}"
        return "\n".join([f"define {head}(i32 %a, i32 %b) {{", *self.lines, last, "}\n"])


def module(chance: random.Random, has_whole_warps: bool) -> str:
    text = (
        GLOBALS + "define internal i32 @peek() {\n%n = load i32, ptr addrspace(1) @counter\nret i32 %n\n}\n"
    )
    for kernel in range(KERNELS):
        inner, outer = f"inner{kernel}", f"outer{kernel}"
        text += Function(chance, [], False).text(f"internal i32 @{inner}", 3)
        text += Function(chance, [inner], False).text(f"internal i32 @{outer}", 3)
        text += Function(chance, [inner, outer], has_whole_warps).text(f"ptx_kernel void @k{kernel}", 8)
    return text


def check(seed: int, folder: Path) -> Counter[str]:
    chance, shape = random.Random(seed), SHAPES[seed % len(SHAPES)]
    source, launch = folder / "kernels.ll", folder / "launch.json"
    source.write_text(module(chance, shape[0] * shape[1] == 64))
    run("opt", "-passes=mem2reg", "-S", source, "-o", source)
    arguments = [{"u32": chance.randrange(40)} for _ in "ab"]
    launches = [
        {"kernel": f"k{n}", "grid": [2], "block": shape, "arguments": arguments} for n in range(KERNELS)
    ]
    launch.write_text(json.dumps({"format": 1, "arrays": {}, "launches": launches}))
    return Counter({"kernels": KERNELS}) + levels.hold(source, launch, shape if seed % 2 else None)


if __name__ == "__main__":
    sys.exit(try_seeds(check, __doc__, "claims held"))
