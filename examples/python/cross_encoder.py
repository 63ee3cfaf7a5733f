"""ms-marco-MiniLM-L6-v2, a six-layer BERT, run from its published weights with NumPy.

sentence-transformers' CrossEncoder gives the same scores, and brings gigabytes of PyTorch with it.
"""

from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import load_file
from tokenizers import Tokenizer, Truncation

MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"
LAYERS, HEADS, HEAD_WIDTH, MAX_TOKENS = 6, 12, 32, 512

Array = NDArray[Any]


class CrossEncoder:
    def __init__(self) -> None:
        self.tokenizer = Tokenizer.from_pretrained(MODEL).compile()
        self.weights: dict[str, Array] = load_file(hf_hub_download(MODEL, "model.safetensors"))

    def score(self, question: str, passage: str) -> float:
        """A logit: above 0, the passage more likely answers the question than not."""
        pair = self.tokenizer.encode((question, passage), truncation=Truncation(max_length=MAX_TOKENS))
        indexes = {"word": pair.ids, "position": list(range(len(pair))), "token_type": pair.type_ids}
        parts = [self.weights[f"bert.embeddings.{name}_embeddings.weight"][i] for name, i in indexes.items()]
        x = self.normalize("bert.embeddings", np.sum(parts, axis=0))
        for layer in range(LAYERS):
            x = self.layer(f"bert.encoder.layer.{layer}", x)
        return float(self.linear("classifier", np.tanh(self.linear("bert.pooler.dense", x[0])))[0])

    def layer(self, name: str, x: Array) -> Array:
        query, key, value = (
            self.linear(f"{name}.attention.self.{part}", x).reshape(-1, HEADS, HEAD_WIDTH).swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        logits = query @ key.swapaxes(1, 2) / HEAD_WIDTH**0.5
        attention = np.exp(logits - logits.max(axis=-1, keepdims=True))
        mixed = (attention @ value / attention.sum(axis=-1, keepdims=True)).swapaxes(0, 1).reshape(x.shape)
        x = self.normalize(
            f"{name}.attention.output", x + self.linear(f"{name}.attention.output.dense", mixed)
        )
        wide = self.linear(f"{name}.intermediate.dense", x)
        gelu = 0.5 * wide * (1 + np.tanh(0.7978845608 * wide * (1 + 0.044715 * wide * wide)))
        return self.normalize(f"{name}.output", x + self.linear(f"{name}.output.dense", gelu))

    def linear(self, name: str, x: Array) -> Array:
        return np.asarray(x @ self.weights[f"{name}.weight"].T + self.weights[f"{name}.bias"])

    def normalize(self, name: str, x: Array) -> Array:
        x = (x - x.mean(axis=-1, keepdims=True)) / np.sqrt(x.var(axis=-1, keepdims=True) + 1e-12)
        return np.asarray(
            x * self.weights[f"{name}.LayerNorm.weight"] + self.weights[f"{name}.LayerNorm.bias"]
        )
