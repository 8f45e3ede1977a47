"""Checks of CuPy, against NumPy in double precision."""

from __future__ import annotations

import os
from typing import Any

import cupy
import numpy as np

from stackpin_smoke import numpy_support
from stackpin_smoke.check import Outcome
from stackpin_smoke.numpy_support import sample


def upload(values: Any) -> Any:
    return cupy.asarray(values.astype(np.float32))


def compare(what: str, result: Any, expected: Any) -> Outcome:
    if not isinstance(result, cupy.ndarray):
        return numpy_support.compare(what, result, expected, "cpu")
    model = os.fsdecode(cupy.cuda.runtime.getDeviceProperties(result.device.id)["name"])
    return numpy_support.compare(what, result.get(), expected, "gpu", model)


def kernel() -> Outcome:
    """NVRTC compiles both kernels, and needs the CUDA runtime's headers to do so."""
    gate = cupy.ElementwiseKernel("float32 x", "float32 y", "y = 2 * tanhf(x) + x * x", "gate")
    total = cupy.ReductionKernel("float32 x", "float32 y", "x", "a + b", "y = a", "0", "total")
    x = sample(64, 200)
    expected = (2 * np.tanh(x) + x * x).sum(1)
    return compare("the kernels' sum", total(gate(upload(x)), axis=1), expected)


def matmul() -> Outcome:
    a, b = sample(512, 384), sample(384, 256)
    return compare("the product", cupy.matmul(upload(a), upload(b)), a @ b)
