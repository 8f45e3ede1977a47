"""Checks of PyTorch's kernels, against elementwise arithmetic in float64 on the CPU."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch
from torch.nn import functional

from stackpin_smoke.check import CannotApplyError, CheckError, Outcome, hardware
from stackpin_smoke.torch_support import Comparison, device, leaf, product, sample


def matmul_types(where: Any) -> list[Any]:
    if where.type == "cpu":
        return [torch.float64, torch.float32, torch.bfloat16]
    if where.type == "xla":
        return [torch.float32, torch.bfloat16]
    has_bfloat16 = hardware() == "amd" or torch.cuda.get_device_capability(where) >= (8, 0)
    return [torch.float64, torch.float32, torch.float16, *([torch.bfloat16] * has_bfloat16)]


def matmul() -> Outcome:
    where, comparison = device(), Comparison()
    for dtype in matmul_types(where):
        shapes = ((256, 192), (192, 128), (128,))
        a, b, bias = (sample(*shape, dtype=dtype) for shape in shapes)
        expected = product(a, b)
        x, y, z = (values.to(dtype).to(where) for values in (a, b, bias))
        comparison.add(f"matmul in {dtype}", torch.matmul(x, y), expected, dtype)
        # With a bias, PyTorch calls cuBLASLt, which is another library.
        comparison.add(f"addmm in {dtype}", torch.addmm(z, x, y), expected + bias, dtype)
    return comparison.outcome()


def convolution_library(images: Any) -> str:
    """Without cuDNN, PyTorch would quietly use a slow kernel of its own."""
    if not images.is_cuda:
        return ""
    cudnn = torch.backends.cudnn
    if not cudnn.is_acceptable(images):
        raise CheckError("PyTorch was built without cuDNN or MIOpen, or has it turned off")
    return f"{'MIOpen' if hardware() == 'amd' else 'cuDNN'} {cudnn.version()}"


def convolution() -> Outcome:
    # Convolutions take TF32 by default. PyTorch 2.9 renamed the setting.
    if hasattr(torch.backends.cudnn, "conv"):
        torch.backends.cudnn.conv.fp32_precision = "ieee"
    else:
        torch.backends.cudnn.allow_tf32 = False
    where, comparison = device(), Comparison()
    images, kernels = sample(2, 8, 18, 18).requires_grad_(), sample(16, 8, 3, 3).requires_grad_()
    upstream = sample(2, 16, 16, 16)
    windows = images.unfold(2, 3, 1).unfold(3, 3, 1)
    expected = (windows[:, None] * kernels[None, :, :, None, None]).sum((2, 5, 6))
    expected.backward(upstream)

    x, w = leaf(images, where), leaf(kernels, where)
    library = convolution_library(x)
    result = functional.conv2d(x, w)
    result.backward(upstream.float().to(where))
    comparison.add("the convolution", result, expected)
    comparison.add("the gradient of its input", x.grad, images.grad)
    comparison.add("the gradient of its weights", w.grad, kernels.grad)
    return comparison.outcome(library)


def attention() -> Outcome:
    if not hasattr(functional, "scaled_dot_product_attention"):
        raise CannotApplyError(f"torch {torch.__version__} has no fused attention")
    where, comparison = device(), Comparison()
    attend = partial(functional.scaled_dot_product_attention, is_causal=True)
    kernels = set()
    # On a GPU, only a 16-bit type reaches the flash and cuDNN kernels.
    for dtype in [torch.float32, torch.float16] if where.type == "cuda" else [torch.float32]:
        result = comparison.add_causal_attention(attend, where, dtype)
        # The backward node is named after the kernel that PyTorch chose.
        node = result.grad_fn.name()
        kernels.add(next((k for k in ("Flash", "Efficient", "Cudnn") if k in node), "math").lower())
    return comparison.outcome(f"kernel: {' and '.join(sorted(kernels))}")


def backward() -> Outcome:
    """Two layers, with the reference's gradients worked out without autograd."""
    where, comparison = device(), Comparison()
    inputs, targets = sample(64, 32), sample(64, 8)
    first, second = sample(32, 48) / 8, sample(48, 8) / 8
    hidden = product(inputs, first).tanh()
    output_gradient = 2 * (product(hidden, second) - targets) / targets.numel()
    hidden_gradient = product(output_gradient, second.T) * (1 - hidden * hidden)

    w1, w2 = leaf(first, where), leaf(second, where)
    outputs = torch.tanh(inputs.float().to(where) @ w1) @ w2
    functional.mse_loss(outputs, targets.float().to(where)).backward()
    comparison.add("the first layer's gradient", w1.grad, product(inputs.T, hidden_gradient))
    comparison.add("the second layer's gradient", w2.grad, product(hidden.T, output_gradient))
    return comparison.outcome()
