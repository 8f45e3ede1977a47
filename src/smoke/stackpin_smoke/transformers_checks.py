"""Fine-tunes a tiny Llama with Transformers' Trainer and PEFT. Its weights are random."""

from __future__ import annotations

import os
import re
import tempfile
from typing import Any

import peft
import torch
import transformers

from stackpin_smoke.check import CannotApplyError, CheckError, Outcome, hardware
from stackpin_smoke.tiny_llama import VOCABULARY, save_model
from stackpin_smoke.torch_support import device, kind_of

STEPS = 40
# A launcher's variables would make the Trainer wait for other processes.
LAUNCHER = re.compile(r"(LOCAL_)?(RANK|WORLD_SIZE)|(ACCELERATE|PMI|OMPI|MV2|MPI)_.*")


def lone_device() -> Any:
    if hardware() == "tpu":
        raise CannotApplyError("this check does not train on a TPU")
    for name in list(filter(LAUNCHER.fullmatch, os.environ)):
        del os.environ[name]
    # The Trainer would spread a batch over every GPU that it sees.
    visible = "HIP_VISIBLE_DEVICES" if hardware() == "amd" else "CUDA_VISIBLE_DEVICES"
    os.environ[visible] = os.environ.get(visible, "0").split(",")[0]
    return device()


def loss_of(model: Any, tokens: Any) -> float:
    """From the logits, so that it is not the Trainer's own account of itself."""
    with torch.no_grad():
        logits = model(input_ids=tokens.to(model.device)).logits[:, :-1].cpu().double()
    return float((logits.logsumexp(-1) - logits.gather(-1, tokens[:, 1:, None])[..., 0]).mean())


def fine_tune(base: Any) -> Outcome:
    layers = ["q_proj", "v_proj", "up_proj", "down_proj"]
    settings = peft.LoraConfig(r=16, lora_alpha=32, target_modules=layers, task_type="CAUSAL_LM")
    model = peft.get_peft_model(base, settings)
    tokens = torch.randint(VOCABULARY, (4, 16), generator=torch.Generator().manual_seed(0))
    arguments = transformers.TrainingArguments(
        output_dir=tempfile.mkdtemp(),
        max_steps=STEPS,
        learning_rate=5e-3,
        per_device_train_batch_size=len(tokens),
        save_strategy="no",
        report_to=[],
        disable_tqdm=True,
    )
    examples = [{"input_ids": row, "labels": row} for row in tokens]
    first = loss_of(model, tokens)
    transformers.Trainer(model=model, args=arguments, train_dataset=examples).train()
    last = loss_of(model, tokens)
    if not last < first / 2:
        raise CheckError(f"the loss went from {first:.3f} to {last:.3f}, and should have halved")
    kinds = sorted({kind_of(parameter) for parameter in model.parameters()})
    return Outcome(
        "+".join(kind for kind, _ in kinds),
        ", ".join([f"loss {first:.3f} to {last:.3f}", *(name for _, name in kinds if name)]),
        {"loss_ratio": last / first},
    )


def lora() -> Outcome:
    where = lone_device()
    return fine_tune(transformers.AutoModelForCausalLM.from_pretrained(save_model()).to(where))


def qlora() -> Outcome:
    lone_device()

    from stackpin_smoke.bitsandbytes_checks import bitsandbytes_device

    where = bitsandbytes_device()
    in_4_bits = transformers.BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4")
    model = transformers.AutoModelForCausalLM.from_pretrained(
        save_model(), quantization_config=in_4_bits, device_map={"": where}
    )
    if not any(parameter.dtype == torch.uint8 for parameter in model.parameters()):
        raise CheckError("the model was loaded without being quantized")
    # On a CPU with AVX-512, inference would repack the weights in a form that cannot be trained.
    model.train()
    return fine_tune(peft.prepare_model_for_kbit_training(model, use_gradient_checkpointing=False))
