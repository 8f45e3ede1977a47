"""Checks of flash-attn and xFormers, whose attention kernels run only on a GPU."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from stackpin_smoke.check import Outcome
from stackpin_smoke.torch_support import Comparison, device


def compare_attention(attend: Callable[..., Any], where: Any) -> Outcome:
    """Both libraries put the tokens before the heads, and PyTorch puts them after."""

    def heads_first(*inputs: Any) -> Any:
        return attend(*(x.transpose(1, 2).contiguous() for x in inputs)).transpose(1, 2)

    comparison = Comparison()
    comparison.add_causal_attention(heads_first, where, torch.float16)
    return comparison.outcome()


def flash_attention() -> Outcome:
    from flash_attn import flash_attn_func

    return compare_attention(lambda *inputs: flash_attn_func(*inputs, causal=True), device())


def xformers_attention() -> Outcome:
    from xformers import ops

    def attend(*inputs: Any) -> Any:
        return ops.memory_efficient_attention(*inputs, attn_bias=ops.LowerTriangularMask())

    return compare_attention(attend, device())
