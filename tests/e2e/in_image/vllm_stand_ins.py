"""Runs vLLM's checks on a CPU, with and without faults, and prints each verdict.

Its kernels have no CPU form, so they get vLLM's own PyTorch versions, under their real schemas. Its
engine is real as far as the finished configuration, and Transformers then generates in its place.
"""

import os
from types import SimpleNamespace

import torch
import transformers
from no_driver import load_empty_driver
from stackpin_smoke import vllm_checks
from stackpin_smoke.check import CheckError

os.environ["VLLM_TARGET_DEVICE"] = "cpu"

import vllm
from vllm.logprobs import Logprob
from vllm.model_executor.layers.activation import SiluAndMul
from vllm.model_executor.layers.rotary_embedding import RotaryEmbedding

load_empty_driver()
import vllm._C_stable_libtorch  # noqa: E402

fault = None


def store(name, place, values):
    place.copy_(values * (1.02 if fault == name else 1))


@torch.library.impl("_C::rms_norm", "CPU")
def rms_norm(result, x, weight, epsilon):
    store("rms_norm", result, torch.nn.functional.rms_norm(x, weight.shape, weight, epsilon))


@torch.library.impl("_C::silu_and_mul", "CPU")
def silu_and_mul(result, x):
    store("silu_and_mul", result, SiluAndMul.forward_native(x))


@torch.library.impl("_C::rotary_embedding", "CPU")
def rotary_embedding(positions, query, key, head_size, table, is_neox):
    results = RotaryEmbedding.forward_static(
        positions, query, key, head_size, table.shape[1], table, is_neox
    )
    store("query", query, results[0]), store("key", key, results[1])


class Engine:
    def __init__(self, model, **options):
        settings = vllm.EngineArgs(model=model, **options).create_model_config()
        self.model = transformers.AutoModelForCausalLM.from_pretrained(model).to(settings.dtype)

    def apply_model(self, function):
        return [function(self.model)]

    @torch.no_grad()
    def generate(self, prompts, sampling, use_tqdm):
        tokens, scores = list(prompts[0]["prompt_token_ids"]), []
        for _ in range(sampling.max_tokens - (fault == "length")):
            logits = self.model(torch.tensor([tokens])).logits[0, -1].float()
            logits = (logits * (1.05 if fault == "logits" else 1)).log_softmax(-1)
            tokens.append(int(logits.argmin() if fault == "choice" else logits.argmax()))
            scores.append({tokens[-1]: Logprob(float(logits[tokens[-1]]))})
        output = vllm.CompletionOutput(0, "", tokens[-len(scores) :], None, scores)
        return [SimpleNamespace(outputs=[output])]


vllm.LLM = Engine
for check, faults in (
    (vllm_checks.kernels, ["rms_norm", "silu_and_mul", "query", "key"]),
    (vllm_checks.generate, ["logits", "choice", "length"]),
):
    for fault in (None, *faults):  # noqa: B007
        try:
            print("verdict: pass on", check().device)
        except CheckError as error:
            print("verdict:", str(error).partition(" differs")[0])
