"""Checks of bitsandbytes. Each input can be quantized exactly, so no tolerance need cover that."""

from __future__ import annotations

from typing import Any

import bitsandbytes
import torch
from bitsandbytes import functional

from stackpin_smoke.check import CannotApplyError, Outcome, hardware, release_of
from stackpin_smoke.torch_support import Comparison, device, product, sample

OUTPUTS, INPUTS = 128, 256
BLOCK = 64


def bitsandbytes_device() -> Any:
    if hardware() == "tpu":
        raise CannotApplyError("bitsandbytes has no kernels for a TPU")
    if hardware() == "cpu" and release_of(bitsandbytes.__version__) < (0, 48):
        raise CannotApplyError("on a CPU it needs bitsandbytes 0.48 or later")
    return device()


def on_grid(rows: int, width: int, levels: Any) -> Any:
    """Each row holds only `levels`, the largest among them, times a power of two."""
    choices = (sample(rows, width).abs() * 1000).long() % len(levels)
    choices[:, 0] = levels.argmax()
    return levels.double()[choices] * 2.0 ** (torch.arange(rows)[:, None] % 3)


def matmul_4bit() -> Outcome:
    where, comparison = bitsandbytes_device(), Comparison()
    levels = functional.get_4bit_type("nf4", device="cpu")
    weights = on_grid(OUTPUTS * INPUTS // BLOCK, BLOCK, levels).reshape(OUTPUTS, INPUTS)
    for dtype in [torch.float32, torch.float16] if where.type == "cuda" else [torch.float32]:
        packed, state = functional.quantize_4bit(
            weights.to(dtype).to(where), blocksize=BLOCK, quant_type="nf4"
        )
        restored = functional.dequantize_4bit(packed, state)
        comparison.add(f"NF4's round trip in {dtype}", restored, weights, dtype)
        # A single row, as in generation, has a kernel of its own.
        for rows in (1, 32):
            x = sample(rows, INPUTS, dtype=dtype)
            result = bitsandbytes.matmul_4bit(x.to(dtype).to(where), packed.t(), quant_state=state)
            comparison.add(f"{rows} by NF4 in {dtype}", result, product(x, weights.T), dtype)
    return comparison.outcome()


def matmul_8bit() -> Outcome:
    where, comparison = bitsandbytes_device(), Comparison()
    levels = torch.arange(-127, 128) / 128
    x, weights = on_grid(32, INPUTS, levels), on_grid(OUTPUTS, INPUTS, levels)
    layer = bitsandbytes.nn.Linear8bitLt(INPUTS, OUTPUTS, bias=False, has_fp16_weights=False)
    layer.weight = bitsandbytes.nn.Int8Params(
        weights.half(), requires_grad=False, has_fp16_weights=False
    )
    # The move quantizes it. In training mode, a CPU would multiply in floating point.
    layer = layer.to(where).eval()
    comparison.add("the int8 weights", layer.weight.float(), weights / weights[:, :1] * 127)
    result = layer(x.half().to(where))
    comparison.add("the int8 product", result, product(x, weights.T), torch.float16)
    return comparison.outcome()
