"""Checks of ONNX Runtime, against NumPy in double precision."""

from __future__ import annotations

import json
import os
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from stackpin_smoke import errors, onnx_model
from stackpin_smoke.check import (
    CannotApplyError,
    CheckError,
    LoggedError,
    Outcome,
    hardware,
    release_of,
)
from stackpin_smoke.numpy_support import compare, convolve, sample

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
PROVIDERS = {
    "cpu": [CPU],
    "nvidia": [CUDA],
    "amd": ["ROCMExecutionProvider", "MIGraphXExecutionProvider"],
}


def choose_provider() -> str:
    if hardware() not in PROVIDERS:
        raise CannotApplyError("ONNX Runtime has no provider for a TPU")
    wanted, available = PROVIDERS[hardware()], onnxruntime.get_available_providers()
    for provider in wanted:
        if provider in available:
            return provider
    raise CheckError(
        f"this build has no {wanted[0]}, only {', '.join(available)}\n"
        "the CPU's wheel and a GPU's share their files, so install only the GPU's"
    )


def start_session(model: bytes, provider: str) -> Any:
    options = onnxruntime.SessionOptions()
    options.enable_profiling = True
    options.profile_file_prefix = os.path.join(tempfile.mkdtemp(), "profile")
    settings = {}
    if provider == CUDA:
        # This is how it finds NVIDIA's wheels.
        if hasattr(onnxruntime, "preload_dlls"):
            onnxruntime.preload_dlls()
        if release_of(onnxruntime.__version__) >= (1, 18):
            settings["use_tf32"] = "0"
    try:
        session = onnxruntime.InferenceSession(model, options, providers=[(provider, settings)])
    except Exception as error:
        raise LoggedError(errors.describe(error)) from error
    # It only logs a provider that failed to start, and carries on with the CPU.
    if provider not in session.get_providers():
        raise LoggedError(f"{provider} did not start")
    session.disable_fallback()
    return session


def providers_that_ran(session: Any) -> set[str]:
    """A provider that has started may still leave a node to the CPU. The profile shows that."""
    events = json.loads(Path(session.end_profiling()).read_bytes())
    return {event["args"]["provider"] for event in events if "provider" in event.get("args", {})}


def run_node(operator: str, inputs: dict[str, Any], expected: Any) -> Outcome:
    shapes = {name: values.shape for name, values in inputs.items()}
    model = onnx_model.single_node(operator, shapes, expected.shape)
    session = start_session(model, choose_provider())
    (result,) = session.run(None, {name: x.astype(np.float32) for name, x in inputs.items()})
    if not (providers := providers_that_ran(session)):
        raise CheckError("the profile does not say which provider ran the node")
    device = "+".join(sorted({"cpu" if provider == CPU else "gpu" for provider in providers}))
    return compare(operator, result, expected, device, *sorted(providers))


def matmul() -> Outcome:
    a, b = sample(512, 384), sample(384, 256)
    return run_node("MatMul", {"a": a, "b": b}, a @ b)


def convolution() -> Outcome:
    images, kernels = sample(2, 8, 32, 32), sample(16, 8, 3, 3)
    return run_node("Conv", {"images": images, "kernels": kernels}, convolve(images, kernels))
