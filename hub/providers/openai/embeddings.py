"""Embeddings through OpenAI's `/embeddings` endpoint."""

from base64 import b64decode
from collections.abc import Sequence

import numpy as np
import orjson
from numpy.typing import NDArray

from hub.providers.embeddings import BaseEmbeddings, EmbeddingsCapabilities
from hub.providers.openai.client import OpenAICompatibleClient, build_model_field


class OpenAICompatibleEmbeddings(BaseEmbeddings):
    client: OpenAICompatibleClient

    def embed_texts(self, model: str, texts: Sequence[str]) -> NDArray[np.float32]:
        rows = []
        model_field = build_model_field(model or self.capabilities.default_model)
        batch_size = self.capabilities.batch_size
        with self.client.error_translator.translate_errors():
            for start in range(0, len(texts), batch_size):
                batch = texts[start : start + batch_size]
                body = model_field | {"input": batch, "encoding_format": "base64"}
                with self.client.http_api.create_embeddings(body) as response:
                    embeddings = {
                        item["index"]: item["embedding"] for item in orjson.loads(response.read())["data"]
                    }
                rows += [_decode_vector(embeddings[index]) for index in range(len(batch))]
            vectors = np.nan_to_num(np.array(rows, np.float32))
            vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
        return vectors


class OpenAIEmbeddings(OpenAICompatibleEmbeddings):
    capabilities = EmbeddingsCapabilities(default_model="text-embedding-3-small")


def _decode_vector(embedding: str | list[float]) -> NDArray[np.float32]:
    """Decode base64, or a list of numbers, which some servers send regardless of `encoding_format`."""
    if isinstance(embedding, str):
        return np.frombuffer(b64decode(embedding), np.float32)
    return np.array(embedding, np.float32)
