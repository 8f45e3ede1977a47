"""Compiles and launches a Triton kernel, as torch.compile does. On the CPU it is interpreted."""

from __future__ import annotations

import os
from contextlib import nullcontext
from importlib.util import find_spec

import torch

from stackpin_smoke import toolchain
from stackpin_smoke.check import CannotApplyError, Outcome, release_of
from stackpin_smoke.torch_support import Comparison, device, sample


def kernel() -> Outcome:
    where = device()
    if where.type == "xla":
        raise CannotApplyError("Triton does not compile for a TPU")
    if not find_spec("triton"):
        raise CannotApplyError("triton is not installed")
    is_interpreted = where.type == "cpu"
    os.environ["TRITON_INTERPRET"] = str(int(is_interpreted))
    toolchain.use_empty_caches()
    if is_interpreted and not find_spec("numpy"):
        raise CannotApplyError("on a CPU it needs Triton's interpreter, which needs NumPy")

    import triton

    # Earlier interpreters give wrong results with NumPy 2.
    if is_interpreted and release_of(triton.__version__) < (3, 2):
        raise CannotApplyError("on a CPU it needs the interpreter of Triton 3.2 or later")

    from stackpin_smoke.triton_kernel import softmax_rows

    rows, width = 32, 200
    values = sample(rows, width)
    result = torch.zeros(rows, width, device=where)
    # Triton builds its launcher in C. The interpreter needs none.
    with nullcontext() if is_interpreted else toolchain.explaining_failure("C"):
        softmax_rows[(rows,)](values.float().to(where), result, width, block=256)
    comparison = Comparison()
    comparison.add("the kernel's softmax", result, values.exp() / values.exp().sum(1, keepdim=True))
    how = "interpreted" if is_interpreted else "compiled"
    return comparison.outcome(f"{how} by Triton {triton.__version__}")
