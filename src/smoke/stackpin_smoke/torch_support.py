"""What the checks of PyTorch and its extensions share: the device, inputs, and comparison."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch

from stackpin_smoke.check import CheckError, Outcome, hardware, require_close

# The largest error, over the largest value. Rounding the result alone can cost bfloat16 4e-3 and
# float16 5e-4. With TF32 float32 would be out by about 3e-4, so it is kept off.
TOLERANCES = {torch.float64: 1e-11, torch.float32: 1e-4, torch.float16: 5e-3, torch.bfloat16: 2e-2}

_generator = torch.Generator().manual_seed(0)


def device() -> Any:
    if hardware() == "cpu":
        return torch.device("cpu")
    if hardware() == "tpu":
        from torch_xla.core import xla_model

        return xla_model.xla_device()
    if not (torch.version.hip if hardware() == "amd" else torch.version.cuda):
        raise CheckError(f"torch {torch.__version__} is not built for {hardware().upper()} GPUs")
    # Unlike is_available(), this raises with the cause. ROCm builds also call the device cuda.
    torch.cuda.init()
    return torch.device("cuda", 0)


def sample(*shape: int, dtype: Any = torch.float32) -> Any:
    """On the CPU in float64, with values that `dtype` holds exactly."""
    return torch.randn(shape, generator=_generator).to(dtype).double()


def leaf(values: Any, where: Any, dtype: Any = torch.float32) -> Any:
    return values.detach().to(dtype).to(where).clone().requires_grad_()


def product(a: Any, b: Any) -> Any:
    """a @ b from elementwise operations, so that it shares no code with what it judges."""
    rows = [(row.unsqueeze(-1) * b).sum(-2) for row in a.unbind(-2)]
    return torch.stack(rows, -2)


def causal_attention(query: Any, key: Any, value: Any) -> Any:
    scores = product(query, key.transpose(-2, -1)) / math.sqrt(query.shape[-1])
    weights = scores.exp().tril()
    return product(weights / weights.sum(-1, keepdim=True), value)


def kind_of(tensor: Any) -> tuple[str, str]:
    """The device that holds it, and the model of an accelerator."""
    if tensor.device.type == "cuda":
        return "gpu", torch.cuda.get_device_name(tensor.device)
    if tensor.device.type == "xla":
        from torch_xla import runtime

        return runtime.device_type().lower(), "through XLA"
    return tensor.device.type, ""


class Comparison:
    """Holds results to their references, and remembers where they were computed."""

    def __init__(self) -> None:
        self.errors: dict[str, float] = {}
        self.kinds: set[tuple[str, str]] = set()

    def add(self, what: str, result: Any, expected: Any, dtype: Any = torch.float32) -> None:
        if result.dtype != dtype or result.shape != expected.shape:
            raise CheckError(
                f"{what} is {result.dtype}{list(result.shape)}, not {dtype}{list(expected.shape)}"
            )
        self.kinds.add(kind_of(result))
        expected = expected.detach().double()
        difference = result.detach().cpu().double() - expected
        error = float(difference.abs().max() / expected.abs().max())
        # A TPU multiplies in bfloat16 whatever the type.
        require_close(what, error, TOLERANCES[torch.bfloat16 if hardware() == "tpu" else dtype])
        name = str(dtype).removeprefix("torch.")
        self.errors[name] = max(error, self.errors.get(name, 0.0))

    def add_causal_attention(self, attend: Callable[..., Any], where: Any, dtype: Any) -> Any:
        """Also holds its three gradients to theirs. Gives the result."""
        inputs = [sample(2, 2, 128, 64, dtype=dtype).requires_grad_() for _ in range(3)]
        upstream = sample(2, 2, 128, 64, dtype=dtype)
        expected = causal_attention(*inputs)
        expected.backward(upstream)

        leaves = [leaf(values, where, dtype) for values in inputs]
        result = attend(*leaves)
        result.backward(upstream.to(dtype).to(where))
        self.add(f"attention in {dtype}", result, expected, dtype)
        for name, ours, theirs in zip(("query", "key", "value"), leaves, inputs):
            self.add(f"the {name}'s gradient in {dtype}", ours.grad, theirs.grad, dtype)
        return result

    def outcome(self, *remarks: str) -> Outcome:
        errors = [f"{name} error {error:.1e}" for name, error in self.errors.items()]
        models = sorted(model for _, model in self.kinds)
        return Outcome(
            "+".join(sorted({kind for kind, _ in self.kinds})),
            ", ".join(filter(None, [*remarks, *errors, *models])),
            {f"{name}_error_ratio": error for name, error in self.errors.items()},
        )
