"""The text embeddings interface."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray

from hub.providers.client import ApiClient

EMBEDDING_BATCH_SIZE = 64


@dataclass(frozen=True, kw_only=True)
class EmbeddingsCapabilities:
    """The defaults and limits of a vendor's embeddings API."""

    default_model: str = ""  # If empty, the server chooses.
    batch_size: int = EMBEDDING_BATCH_SIZE  # Texts in one request.


class Embeddings(Protocol):
    """The embedding requests of one account."""

    def embed_texts(self, model: str, texts: Sequence[str]) -> NDArray[np.float32]:
        """Return one unit-length row for each of `texts`. An empty `model` means the default."""


class BaseEmbeddings:
    """Base class for a vendor's `Embeddings`. Override `embed_texts`."""

    capabilities: ClassVar[EmbeddingsCapabilities] = EmbeddingsCapabilities()

    def __init__(self, client: ApiClient) -> None:
        self.client = client

    def embed_texts(self, model: str, texts: Sequence[str]) -> NDArray[np.float32]:
        raise NotImplementedError(f"{self.client.label} has no embeddings")
