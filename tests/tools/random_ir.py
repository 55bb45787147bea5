"""random_ir.py SEED COUNT: prints a program of COUNT random functions, for lli to run.

The functions have tangled control flow, wrapping arithmetic, and stack slots that meet in selects
and phis, are indexed backwards, and sometimes escape. Variables are allocas, for mem2reg to promote.
main prints what each function returns and stores, on several inputs.
"""

import random
import sys
from collections.abc import Iterator

from ir_text import Body

VARIABLES, POINTERS, SLOTS = 5, 4, 5
INPUTS = [0, 1, -1, 2**31 - 1, -(2**31), 1234567, 42]
PRELUDE = """\
@format = constant [7 x i8] c"%d %d\\0A\\00"
@seen = global i32 0
@leaked = global ptr null
declare i32 @printf(ptr, ...)
define i32 @peek(ptr %p) noinline {
  %x = load i32, ptr %p
  ret i32 %x
}"""


class Function(Body):
    def assign(self, value: str) -> None:
        self.effect(f"store i32 {value}, ptr {self.variable()}")

    def condition(self) -> str:
        return self.value(f"icmp {self.rng.choice(['slt', 'ult'])} i32 {self.read()}, {self.read()}")

    def pointer(self) -> str:
        """The last of a slot's four elements."""
        if self.rng.random() < 0.5:
            return self.value(f"load ptr, ptr %p{self.rng.randrange(POINTERS)}")
        return self.value(f"getelementptr i32, ptr %s{self.rng.randrange(SLOTS)}, i32 3")

    def element(self) -> str:
        index = self.value(f"or i32 {self.read()}, -4")
        return self.value(f"getelementptr i32, ptr {self.pointer()}, i32 {self.value(f'add i32 {index}, 1')}")

    def statement(self) -> None:
        kinds = ["compute", "load", "store", "update", "point", "publish", "call", "leak", "cast"]
        match self.rng.choices(kinds, [12, 2, 4, 4, 3, 1, 0.3, 0.3, 0.3])[0]:
            case "compute":
                operation = self.rng.choice(["add", "mul", "xor", "sub"])
                other = self.rng.choice([self.read(), str(self.rng.randrange(2**31))])
                self.assign(self.value(f"{operation} i32 {self.read()}, {other}"))
            case "load":
                self.assign(self.value(f"load i32, ptr {self.element()}"))
            case "store":
                self.effect(f"store i32 {self.read()}, ptr {self.element()}")
            case "update":
                place = self.element()
                total = self.value(f"add i32 {self.value(f'load i32, ptr {place}')}, {self.read()}")
                self.effect(f"store i32 {total}, ptr {place}")
            case "point":
                either = self.value(
                    f"select i1 {self.condition()}, ptr {self.pointer()}, ptr {self.pointer()}"
                )
                self.effect(f"store ptr {either}, ptr %p{self.rng.randrange(POINTERS)}")
            case "publish":
                self.effect(f"store i32 {self.read()}, ptr @seen")
            case "call":
                self.assign(self.value(f"call i32 @peek(ptr {self.element()})"))
            case "leak":
                self.effect(f"store ptr {self.element()}, ptr @leaked")
                self.assign(self.value(f"load i32, ptr {self.value('load ptr, ptr @leaked')}"))
            case _:
                number = self.value(f"ptrtoint ptr {self.element()} to i64")
                self.assign(self.value(f"load i32, ptr {self.value(f'inttoptr i64 {number} to ptr')}"))

    def branch(self, block: int, last: int) -> None:
        """Go forwards, or backwards a few times at most."""
        if self.rng.random() < 0.25:
            count = self.value(f"add i32 {self.value(f'load i32, ptr %trips{block}')}, 1")
            self.effect(f"store i32 {count}, ptr %trips{block}")
            condition, target = self.value(f"icmp ult i32 {count}, 4"), self.rng.randint(0, block)
        else:
            condition, target = self.condition(), self.rng.randint(block + 1, min(last, block + 3))
        self.effect(f"br i1 {condition}, label %b{target}, label %b{block + 1}")

    def text(self, name: str) -> str:
        last = self.rng.randint(1, 8)
        scalars = [f"%v{i}" for i in range(VARIABLES)] + [f"%trips{i}" for i in range(last)]
        for index, scalar in enumerate(scalars):
            self.effect(f"{scalar} = alloca i32")
            self.effect(f"store i32 {'%x' if index < 3 else 0}, ptr {scalar}")
        for slot in range(SLOTS):
            self.effect(f"%s{slot} = alloca [4 x i32]")
            self.effect(f"call void @llvm.memset.p0.i64(ptr %s{slot}, i8 {slot}, i64 16, i1 false)")
        for index in range(POINTERS):
            self.effect(f"%p{index} = alloca ptr")
            self.effect(f"store ptr {self.value(f'getelementptr i32, ptr %s{index}, i32 3')}, ptr %p{index}")
        self.effect("br label %b0")
        for block in range(last):
            self.lines.append(f"b{block}:")
            for _ in range(self.rng.randrange(6)):
                self.statement()
            self.branch(block, last)
        self.lines.append(f"b{last}:")
        self.effect(f"ret i32 {self.read()}")
        header = f"define i32 @{name}(i32 %x) {self.rng.choice(['', 'mustprogress'])} {{"
        return "\n".join([header, *self.lines, "}"])


def program(seed: int, count: int) -> Iterator[str]:
    rng = random.Random(seed)
    yield PRELUDE
    yield from (Function(rng, VARIABLES).text(f"f{index}") for index in range(count))
    yield "define i32 @main() {"
    for index in range(count):
        for case, x in enumerate(INPUTS):
            yield f"  %r{index}.{case} = call i32 @f{index}(i32 {x})"
            yield f"  %s{index}.{case} = load i32, ptr @seen"
            yield f"  call i32 (ptr, ...) @printf(ptr @format, i32 %r{index}.{case}, i32 %s{index}.{case})"
    yield "  ret i32 0\n}"


if __name__ == "__main__":
    print("\n".join(program(int(sys.argv[1]), int(sys.argv[2]))))
