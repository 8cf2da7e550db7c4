"""Sentence embeddings for about 50 languages. The model has no ONNX export, so NumPy runs it."""

from collections.abc import Sequence
from threading import Lock, Thread
from typing import Any

import numpy as np
from safetensors import safe_open
from tokenizers import Truncation
from werkzeug.exceptions import ServiceUnavailable

from workers.models import downloads, onnx_runtime
from workers.models.onnx_runtime import FloatArray

MAX_TOKENS = 128
LAYER_COUNT = 12
HEAD_COUNT = 12
_WORD_EMBEDDINGS_TENSOR = "embeddings.word_embeddings.weight"


class MultilingualEmbedder:
    def __init__(self) -> None:
        weights_file, tokenizer_file = downloads.MULTILINGUAL_FILES
        self._tokenizer = onnx_runtime.load_tokenizer(tokenizer_file)
        tensors: Any = safe_open(weights_file.path, "np")
        # This tensor is 80% of the file, so it is read from disk on demand.
        self._word_embeddings = tensors.get_slice(_WORD_EMBEDDINGS_TENSOR)
        self._weights: dict[str, FloatArray] = {
            name: tensors.get_tensor(name) for name in set(tensors.keys()) - {_WORD_EMBEDDINGS_TENSOR}
        }

    def tokenize(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, padding=None, truncation=Truncation(MAX_TOKENS)).ids

    def embed(self, texts: Sequence[str]) -> FloatArray:
        return np.stack([self._embed_tokens(self.tokenize(text)) for text in texts])

    def _embed_tokens(self, token_ids: list[int]) -> FloatArray:
        states = np.concatenate([self._word_embeddings[token_id : token_id + 1] for token_id in token_ids])
        states += self._weights["embeddings.position_embeddings.weight"][: len(token_ids)]
        states = self._apply_layer_norm(
            "embeddings", states + self._weights["embeddings.token_type_embeddings.weight"][0]
        )
        for layer in (f"encoder.layer.{index}" for index in range(LAYER_COUNT)):
            attended = self._apply_dense(
                f"{layer}.attention.output.dense", self._apply_attention(layer, states)
            )
            states = self._apply_layer_norm(f"{layer}.attention.output", states + attended)
            intermediate = _apply_gelu(self._apply_dense(f"{layer}.intermediate.dense", states))
            states = self._apply_layer_norm(
                f"{layer}.output", states + self._apply_dense(f"{layer}.output.dense", intermediate)
            )
        mean: FloatArray = states.mean(axis=0)
        return mean / np.linalg.norm(mean)

    def _apply_attention(self, layer: str, states: FloatArray) -> FloatArray:
        query, key, value = (
            self._apply_dense(f"{layer}.attention.self.{name}", states)
            .reshape(len(states), HEAD_COUNT, -1)
            .swapaxes(0, 1)
            for name in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(1, 2) / query.shape[-1] ** 0.5
        exponentials = np.exp(scores - scores.max(axis=-1, keepdims=True))
        context: FloatArray = exponentials / exponentials.sum(axis=-1, keepdims=True) @ value
        return context.swapaxes(0, 1).reshape(states.shape)

    def _apply_dense(self, name: str, states: FloatArray) -> FloatArray:
        projected: FloatArray = states @ self._weights[f"{name}.weight"].T
        return projected + self._weights[f"{name}.bias"]

    def _apply_layer_norm(self, name: str, states: FloatArray) -> FloatArray:
        centered = states - states.mean(axis=-1, keepdims=True)
        scaled: FloatArray = centered / np.sqrt(centered.var(axis=-1, keepdims=True) + 1e-12)
        return scaled * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]


class LazyMultilingualEmbedder:
    """Downloads and loads the model on first use, because most installations never need it."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._embedder: MultilingualEmbedder | None = None
        self._download_thread: Thread | None = None
        self._error_message = ""

    def get_embedder(self) -> MultilingualEmbedder:
        """Return the embedder, or start its download and raise `ServiceUnavailable`."""
        with self._lock:
            if not self._embedder and all(file.path.exists() for file in downloads.MULTILINGUAL_FILES):
                self._embedder = MultilingualEmbedder()
            if self._embedder:
                return self._embedder
            if not (self._download_thread and self._download_thread.is_alive()):
                self._download_thread = Thread(target=self._download_model, daemon=True)
                self._download_thread.start()
        raise ServiceUnavailable(
            self._error_message or "The multilingual model (480 MB) is being downloaded."
        )

    def _download_model(self) -> None:
        try:
            downloads.download_missing_files(downloads.MULTILINGUAL_FILES)
        except downloads.ModelDownloadError as error:
            self._error_message = str(error)


def _apply_gelu(states: FloatArray) -> FloatArray:
    tanh_term: FloatArray = np.tanh(0.7978845608 * (states + 0.044715 * states * states * states))
    return 0.5 * states * (1 + tanh_term)
