"""Predicates, branches, calls and the stack, with lanes that go different ways."""

from collections.abc import Iterator

from .form import BLOCK, Form, combine, form, together

NUMBERS = combine(tuple(range(1, 71)))
FIBONACCI = """
.func (.param .b32 result) fibonacci(.param .b32 argument) {
  .local .align 4 .b8 frame[4]; .reg .b32 n, x; .reg .pred p;
  ld.param.b32 n, [argument]; setp.lt.u32 p, n, 2; @p bra done;
  { .param .b32 in, out; sub.u32 x, n, 1; st.param.b32 [in], x;
    call (out), fibonacci, (in); ld.param.b32 x, [out]; }
  st.local.b32 [frame], x;
  { .param .b32 in, out; sub.u32 x, n, 2; st.param.b32 [in], x;
    call (out), fibonacci, (in); ld.param.b32 x, [out]; }
  ld.local.b32 n, [frame]; add.u32 n, n, x;
done:
  st.param.b32 [result], n; ret;
}"""
SWAP = """
.func (.param .align 8 .b8 result[16]) swap(.param .align 8 .b8 pair[16]) {
  .reg .b64 x; .reg .b32 y;
  ld.param.b64 x, [pair]; ld.param.s8 y, [pair+9];
  st.param.b32 [result], y; st.param.b64 [result+8], x; ret;
}"""
UNARY = "".join(
    f"""
.func (.param .b32 result) {name}(.param .b32 argument) {{
  .reg .b32 x; ld.param.b32 x, [argument]; {body}; st.param.b32 [result], x; ret;
}}"""
    for name, body in [("square", "mul.lo.u32 x, x, x"), ("invert", "not.b32 x, x")]
)


def collatz_steps(n: int) -> int:
    steps = 0
    while n != 1:
        n, steps = 3 * n + 1 if n % 2 else n // 2, steps + 1
    return steps


def fibonacci(n: int) -> int:
    a, b = 0, 1
    for _ in range(n):
        a, b = b, a + b
    return a


def forms() -> Iterator[Form]:
    text = "mov.b32 $0, 1; @$1 add.u32 $0, $0, 2; @!$2 add.u32 $0, $0, 4"
    yield form(text, "b32 <- pred pred", lambda p, q: 1 + 2 * p + 4 * (not q))

    text = """.reg .pred p; .reg .b32 bit; mov.b32 $0, 0;
        top: setp.eq.u32 p, $1, 1; @p bra done; add.u32 $0, $0, 1;
        and.b32 bit, $1, 1; setp.eq.u32 p, bit, 0; @p bra even;
        mad.lo.u32 $1, $1, 3, 1; bra top;
        even: shr.u32 $1, $1, 1; bra top;
        done: add.u32 $0, $0, $1"""
    yield form(text, "b32 <- b32", lambda n: collatz_steps(n) + 1, NUMBERS)

    text = """rem.u32 $0, $1, 3; targets: .branchtargets zero, one, two; brx.idx $0, targets;
        two: add.u32 $1, $1, 100; one: add.u32 $1, $1, 1000; zero: mov.b32 $0, $1"""
    yield form(text, "b32 <- b32", lambda n: n + [0, 1000, 1100][n % 3], NUMBERS)

    # An inner scope's register hides the outer one's.
    text = ".reg .b32 t; mov.b32 t, 5; { .reg .b32 t; mul.lo.u32 t, $1, 2; mov.b32 $0, t; } add.u32 $0, $0, t"
    yield form(text, "b32 <- b32", lambda n: 2 * n + 5, NUMBERS)

    call = ".param .b32 in, out; st.param.b32 [in], $1; call (out), {}; ld.param.b32 $0, [out]"
    yield form(call.format("fibonacci, (in)"), "b32 <- b32", fibonacci, combine(tuple(range(12))), FIBONACCI)

    text = ".reg .b64 f, g; mov.u64 f, square; mov.u64 g, invert; selp.b64 f, f, g, $2"
    text += "; unary: .callprototype (.param .b32 _) _ (.param .b32 _); " + call.format("f, (in), unary")
    yield form(text, "b32 <- b32 pred", lambda n, p: n * n if p else ~n, declarations=UNARY)

    text = """.param .align 8 .b8 in[16], out[16]; st.param.b64 [in], $2; st.param.b8 [in+9], $3;
        call.uni (out), swap, (in); ld.param.b32 $0, [out]; ld.param.b64 $1, [out+8]"""
    yield form(text, "b32 b64 <- b64 s8", lambda a, b: (b, a), declarations=SWAP)

    text = """.reg .b64 size, first, second, saved; mul.wide.u32 size, $1, 4; alloca.u64 first, size, 8;
        st.local.b32 [first], $1; stacksave.u64 saved; alloca.u64 second, size, 16; st.local.b32 [second], 7;
        ld.local.b32 $1, [second]; stackrestore.u64 saved; ld.local.b32 $0, [first]; add.u32 $0, $0, $1"""
    yield form(text, "b32 <- b32", lambda n: n + 7, NUMBERS)

    # Every thread takes one lock in turn, which needs the lanes of a warp to run independently.
    text = """.reg .pred p; st.shared.v2.b32 [slot], {0, 0}; bar.sync 0;
        spin: atom.acquire.cta.shared.cas.b32 $0, [tile], 0, 1; setp.ne.u32 p, $0, 0; @p bra spin;
        ld.volatile.shared.b32 $0, [tile+4]; add.u32 $0, $0, $1; st.volatile.shared.b32 [tile+4], $0;
        atom.release.cta.shared.exch.b32 $0, [tile], 0; barrier.sync 0; ld.shared.b32 $0, [tile+4]"""
    yield together(text, "b32 <- b32", lambda rows: [sum(n for (n,) in rows)] * BLOCK, NUMBERS[:BLOCK], BLOCK)
