"""Video instructions as an author may write them by hand."""

from harness import finish
from trials import DEBUG, USUAL, Trial, failures, get, put

PLAIN = "$0, $1, $2, $3;"


def trial(text, constraints="=r,r,r,r", manner="", then="%r = xor i32 %v, 1", **rest):
    body = "".join(
        f"%{name}.at = add i32 %thread, {64 * row}\n{get(name, 'i32', f'%{name}.at')}"
        for row, name in enumerate("abc")
    )
    body += f'%v = call i32 asm {manner} "{text}", "{constraints}"(i32 %a, i32 %b, i32 %c)\n{then}\n'
    return Trial(f"{manner} {text} {then}", body + put("r", "i32"), threads=64, **rest)


def trials():
    yield trial(
        f"vadd4.u32.u32.u32 {PLAIN}", manner="sideeffect", acts=False, says="Volatile: .*without `volatile`"
    )
    yield trial(f"vadd4.u32.u32.u32 {PLAIN}", "=r,0,r,r")
    yield trial("vsub4.s32.s32.s32.sat $0, $3, $1, $2;")
    yield trial("vsub2.u32.u32.u32 $0, $2, $2, $2;")
    for type in ("u32", "s32"):
        for name in ("vmin4", "vmax2", "vavrg4", "vabsdiff2"):
            yield trial(f"{name}.{type}.{type}.{type}.sat {PLAIN}")
        yield trial(f"vabsdiff2.{type}.{type}.{type}.add {PLAIN}")
    yield trial(f"vabsdiff4.s32.s32.s32.add {PLAIN}")
    both = "%mask = mul i32 %v, {}\n%r = add i32 %mask, %v".format
    yield trial(f"vset4.s32.s32.gt {PLAIN}", then=both(255))
    yield trial(f"vset2.u32.u32.le {PLAIN}", then=both(255))
    for text in [
        f"vadd4.s32.u32.u32.sat {PLAIN}",
        f"vadd4.u32.u32.u32.add {PLAIN}",
        f"vset4.u32.s32.lt {PLAIN}",
        f"vset4.u32.u32.lt.add {PLAIN}",
        "vadd4.u32.u32.u32 $0.b10, $1, $2, $3;",
        "vadd4.u32.u32.u32 $0, $1.b0123, $2, $3;",
        "vadd2.u32.u32.u32 $0, $1, $2.h01, $3;",
        f"vadd4.u32.u32.u32 {PLAIN} not.b32 $0, $0;",
        f"vabsdiff4.u32.u32.u32 {PLAIN}",
    ]:
        yield trial(text, acts=False)


finish(failures("video", trials(), USUAL, DEBUG))
