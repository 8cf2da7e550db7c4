"""Autocomplete suggestions for model, voice and language fields."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from flask import url_for

from hub.config.model_deprecations import find_model_shutdown
from hub.config.provider import Provider
from hub.providers.base import AiProvider, ModelCatalog
from hub.providers.registry import VENDORS
from hub.schema.provider_scopes import ProviderCapability
from hub.services import model_list_cache
from hub.text.languages import LANGUAGES, get_base_language

MAX_VOICE_BUTTONS = 12


class Suggestions(dict[str, str]):
    """The labels of the suggested values."""

    url = ""  # Where to fetch the complete list, if the account's catalog is not cached.


@dataclass
class ProviderSuggestions:
    """The vendor's built-in suggestions, followed by the rest of the account's catalog."""

    LIST_NAMES: ClassVar = "models", "reasoning_models", "voices", "languages"

    vendor: type[AiProvider]
    capability: ProviderCapability
    language: str = ""
    catalog: ModelCatalog = field(default_factory=ModelCatalog)
    uncached_provider: str = ""  # The provider's name, if its catalog has not been fetched yet.

    @classmethod
    def from_provider(
        cls, provider: Provider, capability: ProviderCapability, language: str = ""
    ) -> ProviderSuggestions:
        catalog = model_list_cache.get_cached_catalog(provider, capability)
        return cls(
            VENDORS[provider.vendor],
            capability,
            language,
            catalog or ModelCatalog(),
            "" if catalog else provider.name,
        )

    @property
    def models(self) -> Suggestions:
        models = (*self.vendor.get_models(self.capability), *self.catalog.models)
        labels = {
            model: "Beta" if model in self.vendor.info.beta_models else ""
            for model in models
            if not find_model_shutdown(self.vendor, model)
        }
        return self._build_suggestions("models", labels)

    @property
    def reasoning_models(self) -> Suggestions:
        labels = {
            model: label
            for model, label in self.models.items()
            if self.vendor.llm_class.is_instruction_model(model)
        }
        return self._build_suggestions("reasoning_models", labels)

    @property
    def voices(self) -> Suggestions:
        labels = {
            voice: self.vendor.get_voice_api_class(self.capability).voice_labels.get(voice, "")
            for voice in self.vendor.get_voice_api_class(self.capability).list_voices(self.language)
        }
        return self._build_suggestions("voices", labels | dict(self.catalog.voices))

    @property
    def featured_voices(self) -> dict[str, str]:
        labels = self.vendor.get_voice_api_class(self.capability).voice_labels
        return {
            voice: labels.get(voice, voice)
            for voice in self.vendor.get_voice_api_class(self.capability).list_voices(self.language)[
                :MAX_VOICE_BUTTONS
            ]
        }

    @property
    def languages(self) -> Suggestions:
        codes = (*filter(self.vendor.supports_language, LANGUAGES), *self.catalog.languages)
        names = {}
        for code in codes:
            language = LANGUAGES.get(get_base_language(code))
            names[code] = language.name if language else ""
        return self._build_suggestions("languages", names)

    def _build_suggestions(self, list_name: str, labels: Mapping[str, str]) -> Suggestions:
        suggestions = Suggestions(labels)
        if self.uncached_provider:
            suggestions.url = url_for(
                "providers.list_suggestions",
                provider=self.uncached_provider,
                scope=self.capability,
                language=self.language,
                part=list_name,
            )
        return suggestions
