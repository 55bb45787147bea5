"""random_kernel.py SEED: prints a module of random kernels.

They mix every kind of effect that the machine stage tells apart, in tangled control flow, with
enough long-lived values that it has pressure to lower. Accesses stay within their objects, and
often hit the same few elements. Variables are allocas, for mem2reg to promote.
"""

import random
import sys
from collections.abc import Callable

from ir_text import Body

KERNELS, ELEMENTS = 3, 8
GLOBAL, SHARED, CONSTANT = "ptr addrspace(1)", "ptr addrspace(3)", "ptr addrspace(4)"
WRITABLE = [(GLOBAL, "%a"), (GLOBAL, "%b"), (GLOBAL, "%own"), (SHARED, "@tile"), (SHARED, "@other")]
PURE_ASM = [
    "xor.b32 $0, $1, $2;",
    "{ .reg .b32 t; add.u32 t, $1, $2; shl.b32 $0, t, 1; }",
    "{ .reg .pred p; setp.lt.s32 p, $1, $2; selp.b32 $0, $1, $2, p; }",
    "{ .reg .b32 t; add.cc.u32 t, $1, $2; addc.u32 $0, t, 0; }",
]


def prelude(shared_elements: int) -> str:
    table = ", ".join(f"i32 {(index + 3) ** 9 % 2**31}" for index in range(ELEMENTS))
    return f"""\
target triple = "nvptx64-nvidia-cuda"
@tile = internal addrspace(3) global [{shared_elements} x i32] undef, align 16
@other = internal addrspace(3) global [{shared_elements} x i32] undef, align 16
@table = addrspace(4) global [{ELEMENTS} x i32] [{table}]
define i32 @bump(ptr %p, i32 %x) noinline {{
  %old = load i32, ptr %p
  store i32 %x, ptr %p
  ret i32 %old
}}
define i32 @mix(i32 %x, i32 %y) noinline memory(none) nounwind willreturn {{
  %product = mul i32 %x, %y
  ret i32 %product
}}"""


class Kernel(Body):
    PARAMETERS = f"{GLOBAL} %a, {GLOBAL} noalias %own, {GLOBAL} noalias readonly %input, i32 %n"
    VOLATILE_REGISTER = "%clock"

    def __init__(self, rng: random.Random) -> None:
        super().__init__(rng, variables=rng.choice([4, 12, 48]))
        self.statements: list[tuple[Callable[[], None], float]] = [
            (self.compute, 10),
            (self.compute_wide, 1),
            (self.compute_float, 2),
            (self.load, 5),
            (self.store, 5),
            (self.synchronise, 1),
            (self.atomic, 0.7),
            (self.collective, 1),
            (self.call, 0.7),
            (self.assembly, 2),
            (self.walk, 0.7),
            (self.dispatch, 0.2),
        ]
        self.allocas: list[str] = []
        # Each kernel does without some kinds, so that the others meet undisturbed.
        self.statements[1:] = [entry for entry in self.statements[1:] if rng.random() < 0.75]

    def slot(self, kind: str, first: str) -> str:
        """A new variable, which takes its first value here."""
        name = f"%s{len(self.allocas)}"
        self.allocas.append(f"  {name} = alloca {kind}")
        self.effect(f"store {kind} {first}, ptr {name}")
        return name

    def increment(self, counter: str) -> str:
        count = self.value(f"add i32 {self.value(f'load i32, ptr {counter}')}, 1")
        self.effect(f"store i32 {count}, ptr {counter}")
        return count

    def labels(self, count: int) -> list[str]:
        return [f"b{len(self.lines)}.{index}" for index in range(count)]

    def begin(self, label: str) -> None:
        self.lines.append(f"{label}:")

    def assign(self, text: str) -> None:
        self.effect(f"store i32 {self.value(text)}, ptr {self.variable()}")

    def condition(self, operand: Callable[[], str]) -> str:
        return self.value(f"icmp {self.rng.choice(['slt', 'ult', 'ne'])} i32 {operand()}, {operand()}")

    def start(self, kind: str, base: str) -> str:
        """The first of the elements that this thread uses."""
        return base

    def element(self, kind: str, base: str) -> str:
        if self.rng.random() < 0.6:
            index = str(self.rng.randrange(3))
        else:
            index = self.value(f"and i32 {self.read()}, {ELEMENTS - 1}")
        return f"{kind} {self.step(kind, self.start(kind, base), index)}"

    def step(self, kind: str, pointer: str, index: int | str) -> str:
        return self.value(f"getelementptr i32, {kind} {pointer}, i32 {index}")

    def place(self) -> str:
        """A pointer with its type, to anything that a kernel may write."""
        return self.element(*self.rng.choice([*WRITABLE, ("ptr", "%stack"), ("ptr", "%either")]))

    def compute(self) -> None:
        operation = self.rng.choice(["add", "sub", "mul", "xor", "and", "or", "select", "udiv"])
        if operation == "select":
            self.assign(f"select i1 {self.condition(self.read)}, i32 {self.read()}, i32 {self.read()}")
        else:
            other = self.value(f"or i32 {self.read()}, 1") if operation == "udiv" else self.read()
            self.assign(f"{operation} i32 {self.read()}, {other}")

    def compute_wide(self) -> None:
        """The back end adds these with a chain of carries."""
        x, y = (self.value(f"sext i32 {self.read()} to i128") for _ in range(2))
        total = self.value(f"{self.rng.choice(['add', 'sub'])} i128 {self.value(f'shl i128 {x}, 40')}, {y}")
        self.assign(f"trunc i128 {self.value(f'lshr i128 {total}, 50')} to i32")

    def compute_float(self) -> None:
        x, y, z = (self.value(f"sitofp i32 {self.read()} to float") for _ in range(3))
        flag = self.rng.choice(["", "contract"])
        total = self.value(f"fadd {flag} float {self.value(f'fmul {flag} float {x}, {y}')}, {z}")
        # ptx_equiv.py only hashes floating point, so LLVM must not be able to know these bits either:
        # it would prove an index made from x * 0.0 apart from others, and the checker would not.
        self.assign(f"xor i32 {self.value(f'bitcast float {total} to i32')}, %n")

    def volatility(self) -> str:
        return "volatile " if self.rng.random() < 0.1 else ""

    def load(self) -> None:
        if self.rng.random() < 0.2:
            source = self.element(*self.rng.choice([(GLOBAL, "%input"), (CONSTANT, "@table")]))
            self.assign(f"load i32, {source}")
        else:
            self.assign(f"load {self.volatility()}i32, {self.place()}")

    def store(self) -> None:
        self.effect(f"store {self.volatility()}i32 {self.read()}, {self.place()}")

    def synchronise(self) -> None:
        kinds = [
            "call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)",
            "call void @llvm.nvvm.bar.warp.sync(i32 -1)",
            'fence syncscope("block") acq_rel',
        ]
        self.effect(self.rng.choice(kinds))

    def atomic(self) -> None:
        order = self.rng.choice(["monotonic", "acquire", "release"])
        self.assign(f"atomicrmw add {self.element(*self.rng.choice(WRITABLE))}, i32 {self.read()} {order}")

    def collective(self) -> None:
        if self.rng.random() < 0.5:
            self.assign(f"call i32 @llvm.nvvm.shfl.sync.down.i32(i32 -1, i32 {self.read()}, i32 1, i32 31)")
        else:
            self.assign(f"call i32 @llvm.nvvm.vote.ballot.sync(i32 -1, i1 {self.condition(self.read)})")

    def call(self) -> None:
        if self.rng.random() < 0.5:
            self.assign(f"call i32 @bump({self.element('ptr', '%either')}, i32 {self.read()})")
        else:
            self.assign(f"call i32 @mix(i32 {self.read()}, i32 {self.read()})")

    def assembly(self) -> None:
        x, y, place = f"i32 {self.read()}", f"i32 {self.read()}", self.element(GLOBAL, "%a")
        match self.rng.randrange(6):
            case 0:
                self.assign(f'call i32 asm sideeffect "ld.global.u32 $0, [$1];", "=r,l"({place})')
            case 1:
                self.effect(f'call void asm "st.global.u32 [$0], $1;", "l,r,~{{memory}}"({place}, {x})')
            case 2:
                self.assign(f'call i32 asm sideeffect "mov.u32 $0, {self.VOLATILE_REGISTER};", "=r"()')
            case 3:
                self.assign(f'call i32 asm "mad.lo.s32 $0, $0, $2, 1;", "=r,0,r"({x}, {y}) memory(none)')
            case _:
                self.assign(f'call i32 asm "{self.rng.choice(PURE_ASM)}", "=r,r,r"({x}, {y}) memory(none)')

    def touch(self, kind: str, pointer: str, most: int) -> None:
        """Some accesses at and just after a pointer, with no arithmetic."""
        for _ in range(self.rng.randint(1, most)):
            place = f"{kind} {self.step(kind, pointer, self.rng.randrange(3))}"
            if self.rng.random() < 0.5:
                self.effect(f"store i32 {self.value(f'load i32, {place}')}, ptr {self.variable()}")
            elif self.rng.random() < 0.5:
                self.effect(f"store i32 {self.read()}, {place}")
            else:
                # LLVM cannot forward this to a load.
                self.effect(f"store i16 {self.value(f'trunc i32 {self.read()} to i16')}, {place}")

    def advance(self, kind: str, walker: str, header: str) -> None:
        """Ends a latch of a loop over elements."""
        pointer = self.value(f"load {kind}, ptr {walker}")
        self.touch(kind, pointer, most=4)
        self.effect(f"store {kind} {self.step(kind, pointer, 1)}, ptr {walker}")
        self.effect(f"br label %{header}")

    def walk(self) -> None:
        """A loop whose header LLVM copies into the latch, as it is tiny and does not fall through.

        The copy's access belongs to the next iteration, yet names this one's pointer.
        """
        inner, test, latch, header, done = self.labels(5)
        kind, base = self.rng.choice(WRITABLE)
        walker, counter = self.slot(kind, self.start(kind, base)), self.slot("i32", "0")
        self.effect(f"br label %{header}")
        self.begin(inner)
        self.compute()
        count = self.increment(counter)
        self.effect(f"br i1 {self.value(f'trunc i32 {count} to i1')}, label %{inner}, label %{test}")
        self.begin(test)
        self.effect(f"br i1 {self.value(f'icmp ult i32 {count}, 7')}, label %{latch}, label %{done}")
        self.begin(latch)
        self.advance(kind, walker, header)
        self.begin(header)
        self.touch(kind, self.value(f"load {kind}, ptr {walker}"), most=1)
        self.effect(f"br label %{inner}")
        self.begin(done)

    def dispatch(self) -> None:
        """An interpreter's loop. It has several latches, and a jump table."""
        *arms, header, done = self.labels(6)
        kind, base = self.rng.choice(WRITABLE)
        walker = self.slot(kind, self.start(kind, base))
        counter = self.slot("i32", self.value(f"and i32 {self.read()}, 1"))
        self.effect(f"br label %{header}")
        for arm in arms:
            self.begin(arm)
            self.advance(kind, walker, header)
        self.begin(header)
        self.touch(kind, self.value(f"load {kind}, ptr {walker}"), most=4)
        cases = " ".join(f"i32 {count}, label %{arm}" for count, arm in enumerate(arms, 1))
        self.effect(f"switch i32 {self.increment(counter)}, label %{done} [ {cases} ]")
        self.begin(done)

    def selector(self) -> str:
        """What a branch may depend on."""
        return self.read()

    def branch(self, blocks: list[str], index: int, counter: str) -> None:
        """Go forwards, or backwards %n times at most."""
        onward = f"label %{blocks[index + 1]}"
        ahead = [f"label %{self.rng.choice(blocks[index + 1 : index + 4])}" for _ in range(2)]
        match self.rng.choices(["loop", "if", "switch"], [3, 6, 1])[0]:
            case "loop":
                more = self.value(f"icmp ult i32 {self.increment(counter)}, %n")
                back = self.rng.choice([index, self.rng.randint(0, index)])
                self.effect(f"br i1 {more}, label %{blocks[back]}, {onward}")
            case "if":
                self.effect(f"br i1 {self.condition(self.selector)}, {ahead[0]}, {onward}")
            case _:
                cases = f"i32 1, {ahead[0]} i32 5, {ahead[1]}"
                self.effect(f"switch i32 {self.value(f'and i32 {self.selector()}, 7')}, {onward} [ {cases} ]")

    def tangle(self, most: int, sizes: list[int]) -> None:
        """Blocks of statements, with one way in and one way out."""
        blocks = self.labels(self.rng.randint(1, most) + 1)
        counters = [self.slot("i32", "0") for _ in blocks[1:]]
        self.effect(f"br label %{blocks[0]}")
        kinds, weights = zip(*self.statements, strict=True)
        for index, counter in enumerate(counters):
            self.begin(blocks[index])
            for statement in self.rng.choices(kinds, weights, k=self.rng.choice(sizes)):
                statement()
            self.branch(blocks, index, counter)
        self.begin(blocks[-1])

    def prologue(self) -> None:
        self.effect("%thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()")
        self.effect(f"%b = getelementptr i32, {GLOBAL} %a, i32 {self.value('and i32 %n, 1')}")
        self.effect(f"store [{ELEMENTS} x i32] zeroinitializer, ptr %stack")
        self.choose_either()
        for index in range(self.variables):
            scaled = self.value(f"mul i32 %thread, {2 * index + 3}")
            self.effect(f"store i32 {self.value(f'xor i32 {scaled}, %n')}, ptr %v{index}")

    def choose_either(self) -> str:
        """Defines %either, and returns whether it is in global memory."""
        in_global = self.value(f"addrspacecast {GLOBAL} %b to ptr")
        in_shared = self.value(f"addrspacecast {SHARED} @tile to ptr")
        is_low = self.value("icmp ult i32 %thread, %n")
        self.effect(f"%either = select i1 {is_low}, ptr {in_global}, ptr {in_shared}")
        return is_low

    def epilogue(self) -> None:
        for index in range(self.variables):
            result = self.step(GLOBAL, "%own", ELEMENTS + index)
            self.effect(f"store i32 {self.value(f'load i32, ptr %v{index}')}, {GLOBAL} {result}")

    def text(self, name: str) -> str:
        self.allocas += [f"  %stack = alloca [{ELEMENTS} x i32], align 16"]
        self.allocas += [f"  %v{index} = alloca i32" for index in range(self.variables)]
        self.prologue()
        self.tangle(most=8, sizes=[2, 8, 24])
        self.epilogue()
        bounds = self.rng.choice(["", '"nvvm.maxntid"="256" "nvvm.minctasm"="2"'])
        header = f"define ptx_kernel void @{name}({self.PARAMETERS}) {bounds} {{"
        return "\n".join([header, *self.allocas, *self.lines, "  ret void", "}"])


def module(seed: int) -> str:
    rng = random.Random(seed)
    kernels = (Kernel(rng).text(f"k{index}") for index in range(KERNELS))
    return "\n".join([prelude(ELEMENTS), *kernels])


if __name__ == "__main__":
    print(module(int(sys.argv[1])))
