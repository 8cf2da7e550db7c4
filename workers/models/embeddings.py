"""English sentence embeddings with MiniLM."""

from collections.abc import Sequence

import numpy as np
from tokenizers import Truncation

from workers.models import downloads, onnx_runtime
from workers.models.onnx_runtime import FloatArray

MAX_TOKENS = 256  # The model's training length. Longer text is truncated.


class MiniLmEmbedder:
    def __init__(self) -> None:
        weights_file, tokenizer_file = downloads.EMBEDDING_FILES
        self._model = onnx_runtime.load_onnx_session(weights_file)
        self._tokenizer = onnx_runtime.load_tokenizer(tokenizer_file)

    def tokenize(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, padding=None, truncation=Truncation(MAX_TOKENS)).ids

    def embed(self, texts: Sequence[str]) -> FloatArray:
        """Return one unit vector for each of `texts`, so that a dot product is their cosine similarity."""
        # No batching: quantization scales a batch as a whole, so each vector would depend on the others.
        return np.stack([self._embed_text(text) for text in texts])

    def _embed_text(self, text: str) -> FloatArray:
        token_ids = np.array([self.tokenize(text)], np.int64)
        inputs = {
            "input_ids": token_ids,
            "attention_mask": np.ones_like(token_ids),
            "token_type_ids": np.zeros_like(token_ids),
        }
        mean: FloatArray = self._model.run(None, inputs)[0][0].mean(axis=0)
        return mean / np.linalg.norm(mean)
