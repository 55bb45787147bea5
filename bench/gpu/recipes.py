"""The workloads that only a GPU runs: their sizes, their random inputs, and which arrays are compared.

They are whole library calls, whose host code chooses the launches, and Triton kernels that are
compiled for their arguments. Those that the emulator runs too are in bench/workloads/.

Every output must be a function of the inputs alone, so that Heddle can be held to stock LLVM's
bits. CUB's floating-point sums are not: their order depends on timing and on occupancy. They get
whole numbers, small enough that every order gives the exact sum.
"""

from dataclasses import dataclass, replace

from .runner.manifest import Argument, Array, Element, Fill

# A small bundle divides each problem by this. The sizes below stay whole tiles.
SMALL_DIVISOR = 32


@dataclass(frozen=True)
class CudaRecipe:
    """A `WORKLOAD` of the same name in cuda/SOURCE.cu."""

    source: str
    arguments: dict[str, Argument]


@dataclass(frozen=True)
class TritonRecipe:
    """A published kernel. Parameters named in neither table are None, or False if constexpr."""

    file: str
    function: str
    grid: list[int]
    warps: int
    arguments: dict[str, Argument]
    constants: dict[str, object]


def source(element: Element, length: int, low: float = -1, high: float = 1, fill: Fill = "uniform") -> Array:
    return Array(element, length, fill, low, high)


def result(element: Element, length: int, nvcc_tolerance: float = 0) -> Array:
    return Array(element, length, is_output=True, nvcc_tolerance=nvcc_tolerance)


def prefix(element: Element, length: int) -> Array:
    return Array(element, length, is_output=True, is_partial=True)


def in_place(array: Array) -> Array:
    return replace(array, is_output=True)


def cuda(file: str, **arguments: Argument) -> CudaRecipe:
    return CudaRecipe(file, arguments)


def cub(divisor: int) -> dict[str, CudaRecipe]:
    # Not a whole number of tiles, so that the code for the last tile runs too.
    n = 2**26 // divisor + 1001
    half, bins = n // 2, 256
    keys = source("i32", n, 0, 2**30, "runs")
    small_floats = source("fp32", n, -8, 9, "whole")
    samples, counts = source("fp32", n, 0, 1), result("i32", bins)
    # fmt: off
    return {
        # The largest key is left out, because it looks like poison.
        "cub_sort_keys": cuda(
            "cub_radix_sort", n=n, keys=source("u32", n, 0, 2**32 - 1), sorted_keys=result("u32", n)),
        "cub_sort_pairs": cuda(
            "cub_radix_sort", n=half, keys=source("fp64", half), values=source("i32", half, 0, 2**31),
            sorted_keys=result("fp64", half), sorted_values=result("i32", half)),
        "cub_scan_i32": cuda("cub_scan", n=n, values=source("i32", n, 0, 16), sums=result("i32", n)),
        "cub_scan_f64": cuda(
            "cub_scan", n=half, values=source("fp64", half, -2**20, 2**20, "whole"),
            sums=result("fp64", half)),
        "cub_scan_by_key": cuda("cub_scan", n=n, keys=keys, values=small_floats, sums=result("fp32", n)),
        "cub_reduce_sum": cuda("cub_reduce", n=n, values=small_floats, sum=result("fp32", 1)),
        "cub_reduce_argmax": cuda(
            "cub_reduce", n=n, values=source("fp64", n), maximum=result("fp64", 1), index=result("i64", 1)),
        "cub_reduce_by_key": cuda(
            "cub_reduce", n=n, keys=keys, values=small_floats,
            run_keys=prefix("i32", n), sums=prefix("fp32", n), runs=result("i32", 1)),
        "cub_histogram_even": cuda("cub_histogram", n=n, bins=bins, samples=samples, counts=counts),
        "cub_histogram_range": cuda(
            "cub_histogram", n=n, bins=bins, samples=samples, counts=counts,
            levels=source("fp32", bins + 1, 0, 1, "sorted")),
        "cub_select_if": cuda(
            "cub_select", n=n, limit=2**29, values=source("i32", n, 0, 2**30),
            kept=prefix("i32", n), kept_count=result("i32", 1)),
        "cub_select_unique": cuda(
            "cub_select", n=half, values=source("i64", half, 0, 2**60, "runs"),
            kept=prefix("i64", half), kept_count=result("i32", 1)),
    }
    # fmt: on


def curand(divisor: int) -> dict[str, CudaRecipe]:
    threads = 2**20 // divisor

    def generator(element: Element, n: int, tolerance: float) -> CudaRecipe:
        seeds = source("i64", threads, 0, 2**62)
        return cuda("curand", n=n, threads=threads, seeds=seeds, draws=result(element, n, tolerance))

    # Box-Muller takes sqrt(-2 log u), which magnifies the last bit of a u near 1.
    return {
        "curand_xorwow_normal": generator("fp32", 64 * threads, 2e-3),
        "curand_philox_lognormal": generator("fp64", 32 * threads, 1e-9),
    }


def fp64_math(divisor: int) -> dict[str, CudaRecipe]:
    n = 2**25 // divisor

    def function(x: tuple[float, float], y: tuple[float, float]) -> CudaRecipe:
        results = result("fp64", n, 1e-9)
        return cuda("fp64_math", n=n, x=source("fp64", n, *x), y=source("fp64", n, *y), results=results)

    # The ranges keep clear of poles and of overflow.
    return {
        "fp64_gamma": function((0.1, 20), (0.1, 20)),
        "fp64_bessel": function((0.5, 30), (0.5, 30)),
        "fp64_normal": function((0.001, 1.999), (-5, 5)),
    }


def cutlass(divisor: int) -> dict[str, CudaRecipe]:
    m, n, k = 4096 // divisor, 4096, 4096
    a, b, c = source("fp64", m * k), source("fp64", k * n), source("fp64", m * n)
    d = result("fp64", m * n, 1e-12)
    return {"cutlass_dgemm": cuda("cutlass_gemm", m=m, n=n, k=k, a=a, b=b, c=c, d=d)}


def liger(divisor: int) -> dict[str, TritonRecipe]:
    """Layers of a transformer, shaped as in an 8-billion-parameter Llama."""
    rows, width, hidden = 16384 // divisor, 4096, 14336
    activations, weights = source("bf16", rows * width), source("bf16", width)
    gate_rows, tokens = rows // 4, rows // 4
    gradient = source("bf16", gate_rows * hidden)
    gate = in_place(source("bf16", gate_rows * hidden, -4, 4))
    angles = source("bf16", tokens * 128)
    # fmt: off
    return {
        "triton_rmsnorm": TritonRecipe(
            "liger_kernel/ops/rms_norm.py", "_rms_norm_forward_kernel", [rows, 1, 1], 8,
            dict(Y_ptr=result("bf16", rows * width), Y_row_stride=width, X_ptr=activations,
                 X_row_stride=width, W_ptr=weights, W_row_stride=1, RSTD_ptr=result("fp32", rows),
                 RSTD_row_stride=1, n_cols=width, eps=1e-6, offset=0.0),
            dict(casting_mode=0, elementwise_affine=True, BLOCK_SIZE=width)),
        "triton_rope": TritonRecipe(
            "liger_kernel/ops/rope.py", "_triton_rope", [rows, 1, 1], 4,
            dict(q_ptr=in_place(activations), q_row_stride=32 * 128,
                 k_ptr=in_place(source("bf16", rows * 8 * 128)), k_row_stride=8 * 128,
                 cos=angles, cos_row_stride=128, sin=angles, sin_row_stride=128, sl=tokens),
            dict(bs=4, cos_bs=1, n_qh=32, n_kh=8, hd=128, pad_n_qh=32, pad_n_kh=8, pad_hd=128, pad_rd=128,
                 rd=128, BLOCK_SIZE=32)),
        "triton_swiglu_bwd": TritonRecipe(
            "liger_kernel/ops/swiglu.py", "_swiglu_backward_kernel", [gate_rows, 1, 1], 16,
            dict(dc_ptr=gradient, a_ptr=gate, b_ptr=gate, stride=hidden, gate_multiplier=1.0),
            dict(n_cols=hidden, BLOCK_SIZE=16384)),
        "triton_geglu_bwd": TritonRecipe(
            "liger_kernel/ops/geglu.py", "_geglu_tanh_backward_kernel", [gate_rows, 1, 1], 16,
            dict(dc=gradient, a=gate, b=gate, stride=hidden),
            dict(n_cols=hidden, BLOCK_SIZE=16384)),
        "triton_softmax": TritonRecipe(
            "liger_kernel/ops/softmax.py", "_softmax_single_block_forward_kernel", [rows, 1, 1], 8,
            dict(Y_ptr=result("fp32", rows * width), Y_row_stride=width,
                 X_ptr=source("fp32", rows * width, -8, 8), X_row_stride=width, n_cols=width),
            dict(BLOCK_SIZE=width)),
    }
    # fmt: on


def flash_linear_attention(divisor: int) -> dict[str, TritonRecipe]:
    m, n, k = 4096 // divisor, 4096, 4096
    batch, tokens, size = 4, 4096 // divisor, 128

    def heads(count: int) -> Array:
        return source("bf16", batch * tokens * count * size)

    # fmt: off
    return {
        "triton_matmul": TritonRecipe(
            "fla/ops/utils/matmul.py", "matmul_kernel", [1, m // 128, n // 256], 8,
            dict(a=source("fp16", m * k), b=source("fp16", k * n), c=result("fp16", m * n), M=m, N=n, K=k,
                 stride_ab=m * k, stride_am=k, stride_ak=1, stride_bk=n, stride_bn=1,
                 stride_cb=m * n, stride_cm=n, stride_cn=1),
            dict(BM=128, BN=256, BK=64, G=4, ACTIVATION="", ALLOW_TF32=True, X_DIM=1)),
        "triton_attention": TritonRecipe(
            "fla/ops/attn/parallel.py", "parallel_attn_fwd_kernel", [tokens // 128, batch * 32, 1], 8,
            dict(q=heads(32), k=heads(8), v=heads(8), o=result("bf16", heads(32).length),
                 lse=result("fp32", batch * tokens * 32), scale=size**-0.5, T=tokens),
            dict(W=None, B=batch, H=8, HQ=32, G=4, K=size, V=size, BT=128, BS=64, BK=size, BV=size)),
        "triton_chunk_output": TritonRecipe(
            "fla/ops/common/chunk_o.py", "chunk_fwd_kernel_o",
            [size // 64 * tokens // 64, batch * 16, 1], 4,
            dict(q=heads(16), k=heads(16), v=heads(16),
                 h=source("bf16", batch * tokens // 64 * 16 * size * size),
                 g=source("fp32", batch * tokens * 16, -1, 0), o=result("bf16", heads(16).length),
                 scale=size**-0.5, T=tokens),
            dict(H=16, HV=16, K=size, V=size, BT=64, BK=64, BV=64, USE_G=True)),
    }
    # fmt: on


def recipes(is_small: bool) -> dict[str, CudaRecipe | TritonRecipe]:
    divisor = SMALL_DIVISOR if is_small else 1
    families = (cub, curand, fp64_math, cutlass, liger, flash_linear_attention)
    return {name: recipe for family in families for name, recipe in family(divisor).items()}
