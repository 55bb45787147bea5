"""inductor.py enable|unchanged: has Inductor write a kernel for an H100, and compile it in a worker."""

import json
import sys
from unittest import mock

import heddle_triton
import torch
import torch._inductor.compile_fx
from torch._inductor import config
from torch._inductor.async_compile import AsyncCompile
from torch._inductor.codecache import compiled_fx_graph_hash
from torch._inductor.runtime.hints import DeviceProperties
from triton.backends.compiler import GPUTarget
from triton.compiler import make_backend

config.cpu_backend, config.compile_threads = "triton", 2
config.triton.autotune_pointwise = False
CARD = DeviceProperties("cuda", 0, 132, 90, 9, 65536, 2048, 1024, 32)


class Written(Exception):
    """Stops `torch.compile` once it has a kernel."""


def function(x):
    return torch.nn.functional.gelu(x * 0.1)


def written_kernel():
    """Inductor writes the same Triton for any device. The card's properties go in beside it."""
    with (
        mock.patch.object(DeviceProperties, "create", return_value=CARD),
        mock.patch(
            "torch.utils._triton.triton_backend", return_value=make_backend(GPUTarget("cuda", 90, 32))
        ),
        mock.patch.object(AsyncCompile, "triton", side_effect=Written) as compile_kernel,
    ):
        try:
            torch.compile(function)(torch.ones(4096))
        except Exception:
            if not compile_kernel.called:
                raise
    return compile_kernel.call_args.args[:2]


if __name__ == "__main__":
    AsyncCompile.wait_pool_ready()
    if sys.argv[1] == "enable":
        heddle_triton.enable()
    name, source = written_kernel()
    AsyncCompile.wait_pool_ready()
    assert AsyncCompile.use_process_pool()
    AsyncCompile().triton(name, source).future.result()
    graph = torch.fx.symbolic_trace(function)
    key, _ = compiled_fx_graph_hash(graph, [], {}, [])
    own = heddle_triton._tally._own.total()
    print(json.dumps({"statistics": heddle_triton.statistics(), "own": own, "graph_key": key}))
