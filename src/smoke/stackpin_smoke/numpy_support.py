"""Inputs and references in double precision, for the frameworks whose results NumPy can read."""

from __future__ import annotations

from typing import Any

import numpy as np

from stackpin_smoke.check import CheckError, Outcome, require_close

# With TF32 a product would be out by about 3e-4, so it is kept off.
TOLERANCE = 1e-4


def sample(*shape: int) -> Any:
    """In float64, with values that float32 holds exactly."""
    return np.random.default_rng(shape).standard_normal(shape, np.float32).astype(np.float64)


def convolve(images: Any, kernels: Any) -> Any:
    """Channels come first, and there is no padding."""
    windows = np.lib.stride_tricks.sliding_window_view(images, kernels.shape[2:], axis=(2, 3))
    return np.einsum("nchwij,ocij->nohw", windows, kernels)


def compare(what: str, result: Any, expected: Any, device: str, *remarks: str) -> Outcome:
    if result.dtype != np.float32 or result.shape != expected.shape:
        raise CheckError(f"{what} is {result.dtype}{result.shape}, not float32{expected.shape}")
    error = float(np.max(np.abs(result - expected)) / np.max(np.abs(expected)))
    require_close(what, error, TOLERANCE)
    detail = ", ".join(filter(None, [f"float32 error {error:.1e}", *remarks]))
    return Outcome(device, detail, {"float32_error_ratio": error})
