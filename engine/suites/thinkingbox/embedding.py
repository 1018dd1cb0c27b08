"""Ranking documents with the e5-small-v2 embedding.

The model is a plain twelve-layer BERT, so NumPy runs it from its published weights, which spares installing PyTorch.

It is the later release of the model that Typesense serves as `ts/e5-small`: the same size, with other weights. It is
fetched from the Hugging Face hub on first use. A worker's first search in each domain takes a few seconds.
"""

import json
import threading
from collections.abc import Mapping
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import load_file
from tokenizers import Tokenizer, Truncation

from engine.errors import InputError

MODEL = "intfloat/e5-small-v2"
Array = NDArray[np.float32]
_SEARCHES = threading.Semaphore(16)  # at once, since OpenBLAS has room for only so many callers


class EmbeddingIndex:
    """Cosine similarity to the first 512 tokens of each document. It is slow enough to be called from a thread."""

    def __init__(self, documents: Mapping[str, str]) -> None:
        self._documents = documents
        self._encode = _encoder().encode
        self._vectors: Array | None = None
        self._building = threading.Lock()

    def rank(self, query: str) -> list[tuple[str, float]]:
        with self._building:
            if self._vectors is None:
                self._vectors = np.stack([self._encode(f"passage: {text}") for text in self._documents.values()])
        with _SEARCHES:
            scores = (self._vectors @ self._encode(f"query: {query}")).tolist()
        return sorted(zip(self._documents, scores, strict=True), key=lambda hit: -hit[1])


class Encoder:
    def __init__(self, config: Path, tokenizer: Path, weights: Path) -> None:
        self._config = json.loads(config.read_bytes())
        self._tokenizer = Tokenizer.from_file(tokenizer).compile()
        self._truncation = Truncation(self._config["max_position_embeddings"])
        self._weights: dict[str, Array] = load_file(weights)
        self.encode = lru_cache(maxsize=4096)(self._encode)

    def _encode(self, text: str) -> Array:
        """The mean of the last layer, at unit length."""
        tokens = self._tokenizer.encode(text, padding=None, truncation=self._truncation).ids
        words, positions, types = (
            self._weights[f"embeddings.{kind}_embeddings.weight"] for kind in ("word", "position", "token_type")
        )
        x = self._normalize(words[tokens] + positions[: len(tokens)] + types[0], "embeddings")
        for number in range(self._config["num_hidden_layers"]):
            layer = f"encoder.layer.{number}"
            x = self._add(x, self._attend(x, f"{layer}.attention.self"), f"{layer}.attention.output")
            x = self._add(x, _gelu(self._linear(x, f"{layer}.intermediate.dense")), f"{layer}.output")
        mean: Array = x.mean(axis=0)
        return mean / np.linalg.norm(mean)

    def _attend(self, x: Array, name: str) -> Array:
        query, key, value = (
            self._linear(x, f"{name}.{part}").reshape(len(x), self._config["num_attention_heads"], -1).swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        scores = (query * query.shape[-1] ** -0.5) @ key.swapaxes(1, 2)
        shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
        mixed: Array = shares @ value / shares.sum(axis=-1, keepdims=True)
        return mixed.swapaxes(0, 1).reshape(x.shape)

    def _add(self, x: Array, update: Array, name: str) -> Array:
        return self._normalize(x + self._linear(update, f"{name}.dense"), name)

    def _linear(self, x: Array, name: str) -> Array:
        return x @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _normalize(self, x: Array, name: str) -> Array:
        spread = np.sqrt(x.var(axis=-1, keepdims=True) + self._config["layer_norm_eps"])
        standard: Array = (x - x.mean(axis=-1, keepdims=True)) / spread
        return standard * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]


def _gelu(x: Array) -> Array:
    """In its tanh form, as NumPy has no erf."""
    result: Array = 0.5 * x * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))
    return result


@cache
def _encoder() -> Encoder:
    try:
        files = [hf_hub_download(MODEL, name) for name in ("config.json", "tokenizer.json", "model.safetensors")]
    except Exception as error:  # the hub's client raises its HTTP library's errors as well as its own
        raise InputError(
            f'search = "embedding" needs {MODEL} from the Hugging Face hub, which can\'t be fetched '
            f'({" ".join(str(error).split())}). Check the connection, or set search = "keyword".'
        ) from None
    return Encoder(*map(Path, files))
