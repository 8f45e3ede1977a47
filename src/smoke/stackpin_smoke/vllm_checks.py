"""Checks of vLLM: some of its own kernels, and a few tokens from its engine."""

from __future__ import annotations

import os
import tempfile
from typing import Any

import torch

from stackpin_smoke import toolchain
from stackpin_smoke.check import CheckError, LoggedError, Outcome, require_close
from stackpin_smoke.torch_support import Comparison, device, kind_of, sample

HALF = torch.float16
TOKENS, HEADS, HEAD_SIZE = 16, 4, 64
WIDTH = HEADS * HEAD_SIZE

PROMPT = [17, 101, 42, 250, 3, 99, 180, 7]
NEW_TOKENS = 8
# The largest difference in a token's log-probability, between float16 and float64.
TOLERANCE = 0.03


def rotated(x: Any, cos: Any, sin: Any) -> Any:
    """As GPT-NeoX does it, each value in a head's first half pairs with one in its second."""
    first, second = x.view(TOKENS, HEADS, HEAD_SIZE).chunk(2, -1)
    cos, sin = cos[:, None], sin[:, None]
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1).view_as(x)


def kernels() -> Outcome:
    where = device()

    from vllm import _custom_ops  # noqa: F401

    # It only logs a library that failed to load.
    if not hasattr(torch.ops._C, "rms_norm"):
        raise LoggedError("vLLM's operators are not registered with PyTorch")
    operators, comparison = torch.ops._C, Comparison()

    def upload(values: Any) -> Any:
        return values.to(HALF).to(where)

    x, weight = sample(TOKENS, WIDTH, dtype=HALF), sample(WIDTH, dtype=HALF)
    result = upload(torch.zeros_like(x))
    operators.rms_norm(result, upload(x), upload(weight), 1e-6)
    expected = x * weight / ((x * x).mean(-1, keepdim=True) + 1e-6).sqrt()
    comparison.add("rms_norm", result, expected, HALF)

    gate, up = x.chunk(2, -1)
    result = upload(torch.zeros_like(gate))
    operators.silu_and_mul(result, upload(x))
    comparison.add("silu_and_mul", result, gate / (1 + (-gate).exp()) * up, HALF)

    angles, positions = sample(3 * TOKENS, HEAD_SIZE // 2), 3 * torch.arange(TOKENS)
    table = torch.cat([angles.cos(), angles.sin()], -1).to(HALF).double()
    inputs = {"query": x, "key": sample(TOKENS, WIDTH, dtype=HALF)}
    results = [upload(values) for values in inputs.values()]
    operators.rotary_embedding(positions.to(where), *results, HEAD_SIZE, upload(table), True)
    for (name, values), result in zip(inputs.items(), results):
        expected = rotated(values, *table[positions].chunk(2, -1))
        comparison.add(f"rotary_embedding's {name}", result, expected, HALF)
    return comparison.outcome()


def reference_scores(folder: str, tokens: list[int]) -> Any:
    """Log-probabilities at each new token's place, from Transformers' own Llama on the CPU."""
    import transformers

    model = transformers.LlamaForCausalLM.from_pretrained(folder).double()
    with torch.no_grad():
        logits = model(torch.tensor([PROMPT + tokens[:-1]])).logits
    return logits[0, len(PROMPT) - 1 :].double().log_softmax(-1)


def devices_of(model: Any) -> set[tuple[str, str]]:
    return {kind_of(parameter) for parameter in model.parameters()}


def generate() -> Outcome:
    """As a server would by default, the engine compiles the model and captures CUDA graphs."""
    device()
    toolchain.use_empty_caches()
    os.environ["VLLM_CACHE_ROOT"] = tempfile.mkdtemp()

    import vllm

    from stackpin_smoke.tiny_llama import save_model

    folder = save_model()
    greedy = vllm.SamplingParams(
        temperature=0, max_tokens=NEW_TOKENS, ignore_eos=True, logprobs=1, detokenize=False
    )
    with toolchain.explaining_failure("C"):
        engine = vllm.LLM(
            folder,
            skip_tokenizer_init=True,
            dtype="float16",
            max_num_seqs=4,
            gpu_memory_utilization=0.25,
        )
        (request,) = engine.generate([{"prompt_token_ids": PROMPT}], greedy, use_tqdm=False)
    tokens, scores = list(request.outputs[0].token_ids), request.outputs[0].logprobs
    if len(tokens) != NEW_TOKENS:
        raise CheckError(f"the engine gave {len(tokens)} tokens, not {NEW_TOKENS}")

    expected = reference_scores(folder, tokens)
    chosen = expected[range(NEW_TOKENS), tokens]
    given = torch.tensor([score[token].logprob for score, token in zip(scores, tokens)])
    error = float((given - chosen).abs().max())
    require_close("a token's log-probability", error, TOLERANCE)
    # Rounding may decide a near tie either way.
    require_close("the choice of a token", float((expected.amax(-1) - chosen).max()), 2 * TOLERANCE)

    kinds = sorted(set().union(*engine.apply_model(devices_of)))
    models = [model for _, model in kinds if model]
    return Outcome(
        "+".join(kind for kind, _ in kinds),
        ", ".join([f"{NEW_TOKENS} tokens", f"log-probability error {error:.1e}", *models]),
        {"log_probability_error": error},
    )
