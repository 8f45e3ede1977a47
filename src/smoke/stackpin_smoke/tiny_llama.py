"""A Llama of two layers with random weights, for checks that need a model and have no network."""

from __future__ import annotations

import tempfile

import torch
import transformers

VOCABULARY = 256


def save_model() -> str:
    """Gives its folder. It has no tokenizer."""
    settings = transformers.LlamaConfig(
        vocab_size=VOCABULARY,
        hidden_size=128,
        intermediate_size=256,
        num_hidden_layers=2,
        # Every attention kernel takes heads of 64.
        num_attention_heads=2,
        max_position_embeddings=128,
        # With the default, all tokens would be almost equally likely whatever the layers did.
        initializer_range=0.08,
    )
    torch.manual_seed(0)
    folder = tempfile.mkdtemp()
    transformers.LlamaForCausalLM(settings).save_pretrained(folder)
    return folder
