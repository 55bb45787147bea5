"""Makes Triton compile its LLVM IR to PTX with Heddle.

    import heddle_triton; heddle_triton.enable()

Triton's wheel has an LLVM of its own that loads no plugins, so this runs `heddle compile` in place
of that LLVM's back end. All that Triton does before and after stays as it is.
"""

from heddle_ptx import HeddleError

from ._emulate import emulate
from ._hook import FallbackWarning, disable, enable
from ._tally import statistics

__all__ = ["FallbackWarning", "HeddleError", "disable", "emulate", "enable", "statistics"]
