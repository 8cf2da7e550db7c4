"""Selecting and calling a tenant's embedding model."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import select

from hub.cdr.usage_counter import UsageCounter
from hub.config.provider import Provider
from hub.db.tables import ArticleRow, ResourceRow
from hub.db.tenant_scope import TenantScope
from hub.monitoring import provider_health
from hub.providers.builtin.models import EMBEDDING_MODEL, MULTILINGUAL_EMBEDDING_MODEL
from hub.providers.builtin.provider import BuiltinProvider

EMBEDDING_BATCH_SIZE = 32  # Small, so that the built-in model server can serve calls between batches.
_BUILT_IN_PROVIDER = Provider.parse(
    {"name": "Built-in", "vendor": BuiltinProvider.info.key, "scopes": ["text"]}
)


@dataclass(frozen=True)
class Embedder:
    provider: Provider
    model: str

    @classmethod
    def from_tenant(cls, tenant_scope: TenantScope) -> Embedder:
        """Return the configured embedder, or else the built-in model that suits the tenant's languages."""
        profile = tenant_scope.tenant.profile
        provider = _BUILT_IN_PROVIDER
        model = profile.embeddings.model
        if profile.embeddings.provider:
            provider = Provider.parse(
                tenant_scope.get_row(
                    ResourceRow, kind=Provider.kind, key=profile.embeddings.provider
                ).document
            )
        if provider.vendor == _BUILT_IN_PROVIDER.vendor and not model:
            has_non_english_article = tenant_scope.session.scalar(
                select(tenant_scope.select(ArticleRow).filter_by(is_non_english=True).exists())
            )
            model = (
                MULTILINGUAL_EMBEDDING_MODEL
                if has_non_english_article or profile.language != "en"
                else EMBEDDING_MODEL
            )
        return cls(provider, model)

    @property
    def model_id(self) -> str:
        """Identifies the vector space. Only vectors with the same ID are comparable."""
        return f"{self.provider.vendor} {self.provider.url} {self.model}"

    def embed_texts(self, texts: Sequence[str], usage_counter: UsageCounter) -> NDArray[np.float32]:
        vendor = self.provider.create_client(usage_counter=usage_counter)
        # The default is not one of the tenant's providers, and search works without it, so its health is not
        # tracked.
        with (
            nullcontext()
            if self.provider is _BUILT_IN_PROVIDER
            else provider_health.track_provider_health(self.provider.name, "embeddings")
        ):
            return np.concatenate(
                [
                    vendor.embeddings.embed_texts(self.model, texts[start : start + EMBEDDING_BATCH_SIZE])
                    for start in range(0, len(texts), EMBEDDING_BATCH_SIZE)
                ]
            )
