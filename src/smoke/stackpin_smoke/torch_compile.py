"""The check of torch.compile. Inductor writes C++ for a CPU, and Triton for a GPU."""

from __future__ import annotations

import os
import platform
from typing import Any

import torch

from stackpin_smoke import toolchain
from stackpin_smoke.check import CannotApplyError, CheckError, NotProvenError, Outcome, hardware
from stackpin_smoke.torch_support import Comparison, device, leaf, sample


def gated_norm(x: Any) -> Any:
    """A reduction and pointwise operations, for which Inductor has no library to call."""
    return torch.tanh(x) * torch.rsqrt((x * x).mean(-1, keepdim=True))


def require_cpu_toolchain() -> None:
    """Many images that never compile have no compiler, and on a CPU nothing else needs one."""
    from torch import _dynamo

    if not getattr(_dynamo, "is_dynamo_supported", lambda: True)():
        raise NotProvenError(
            f"torch {torch.__version__} cannot compile on Python {platform.python_version()}",
            "use a newer torch or an older Python",
        )
    if missing := toolchain.missing_for("C++"):
        raise NotProvenError(missing, toolchain.HINT)
    if "TORCHINDUCTOR_CACHE_DIR" not in os.environ:
        raise NotProvenError(
            "the temporary folder is mounted noexec",
            "set TORCHINDUCTOR_CACHE_DIR to a folder that is not",
        )


def compiled() -> Outcome:
    if not hasattr(torch, "compile"):
        raise CannotApplyError(f"torch {torch.__version__} has no torch.compile")
    if hardware() == "tpu":
        raise CannotApplyError("Inductor does not compile for a TPU")
    toolchain.use_empty_caches()
    where, comparison = device(), Comparison()
    if where.type == "cpu":
        require_cpu_toolchain()

    from torch._dynamo import config
    from torch._inductor import metrics

    config.suppress_errors = False
    values, upstream = sample(64, 200), sample(64, 200)
    x = leaf(values, where)
    with toolchain.explaining_failure("C++" if where.type == "cpu" else "C"):
        result = torch.compile(gated_norm, fullgraph=True)(x)
        result.backward(upstream.float().to(where))
    if not (kernels := metrics.generated_kernel_count):
        raise CheckError("Inductor generated no kernel, so the function ran eagerly")

    scale, gate = (values * values).mean(-1, keepdim=True) ** -0.5, values.tanh()
    through_scale = (upstream * gate).mean(-1, keepdim=True) * values * scale**3
    comparison.add("the compiled function", result, gate * scale)
    comparison.add("its gradient", x.grad, upstream * (1 - gate * gate) * scale - through_scale)
    return comparison.outcome(f"{kernels} kernels in {'C++' if where.type == 'cpu' else 'Triton'}")
