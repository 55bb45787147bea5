"""Prints a kernel for each math intrinsic, type and fast-math flag."""

import itertools

UNARY = "sin cos tan asin acos atan sinh cosh tanh exp exp2 exp10 log log2 log10"
SIGNATURES = {
    **dict.fromkeys(UNARY.split(), ("T", "T %a")),
    **dict.fromkeys(["pow", "atan2"], ("T", "T %a, T %b")),
    **dict.fromkeys(["modf", "sincos", "sincospi"], ("{T, T}", "T %a")),
    **dict.fromkeys(["lround", "lrint"], ("I", "T %a")),
    **dict.fromkeys(["llround", "llrint"], ("L", "T %a")),
    "powi": ("T", "T %a, i32 %n"),
}
TYPES = ["half", "bfloat", "float", "double"]

cases = itertools.product(SIGNATURES.items(), TYPES, ["{}", "<2 x {}>", "<3 x {}>"], ["", "afn"])
for index, ((name, (result, arguments)), scalar, shape, flag) in enumerate(cases):
    if not (flag and (result in "IL" or name not in ("sin", "cos", "tanh", "sincos", "log2"))):
        text = f"""define ptx_kernel void @k{index}(ptr %p, T %a, T %b, i32 %n) {{
          %r = call {flag} {result} @llvm.{name}({arguments})
          store {result} %r, ptr %p
          ret void
        }}"""
        for letter, element in (("T", scalar), ("I", "i32"), ("L", "i64")):
            text = text.replace(letter, shape.format(element))
        print(text)
