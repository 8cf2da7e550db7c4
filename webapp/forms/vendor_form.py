"""Forms whose fields depend on the vendor of the selected provider."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from hub.config.model_deprecations import find_model_shutdown
from hub.config.provider import Provider
from hub.providers.base import AiProvider
from hub.providers.registry import VENDORS
from hub.schema.base import ConfigModel, InvalidInputError, JsonObject
from hub.schema.provider_scopes import ProviderCapability
from webapp.forms.field import FormField
from webapp.forms.field_metadata import FieldMetadata, FieldShape, get_field_metadata
from webapp.forms.form import ModelForm
from webapp.forms.suggestions import ProviderSuggestions


class VendorForm[ModelT: ConfigModel](ModelForm[ModelT]):
    def get_settings_model(self, model: type[ConfigModel], sibling_values: JsonObject) -> type[ConfigModel]:
        """Return the model of the vendor-specific `settings` field that is among `sibling_values`."""
        return ConfigModel

    def get_metadata(self, model: type[ConfigModel], name: str, sibling_values: JsonObject) -> FieldMetadata:
        metadata = super().get_metadata(model, name, sibling_values)
        if name == "settings" and metadata.shape is FieldShape.MAPPING:
            return replace(
                metadata,
                label="Settings",
                shape=FieldShape.GROUP,
                value_type=self.get_settings_model(model, sibling_values),
            )
        return metadata

    def prune_settings(self, name: str) -> None:
        """Keep only the settings under `name` that the vendor has and that differ from its defaults."""
        metadata, values = self._resolve_field(name)
        vendor_settings = {
            key: value for key, value in values.items() if key in get_field_metadata(metadata.value_type)
        }
        with suppress(InvalidInputError):
            vendor_settings = metadata.value_type.parse(vendor_settings).model_dump(
                mode="json", exclude_defaults=True
            )
        self.set_value(name, vendor_settings)

    def find_vendor(self, provider_name: Any) -> type[AiProvider] | None:
        provider = self._find_provider(provider_name)
        return VENDORS[provider.vendor] if provider else None

    def get_suggestions(self, name: str, capability: str, language: str = "") -> ProviderSuggestions | None:
        """Return the suggestions of the provider in the field `name`, or None if none is selected."""
        provider = self._find_provider(self.get_value(name))
        return (
            ProviderSuggestions.from_provider(provider, ProviderCapability(capability), language)
            if provider
            else None
        )

    def build_model_field(self, name: str, suggestions: ProviderSuggestions, default: str) -> FormField:
        """Build a model field with the vendor's label, and any beta or deprecation notice."""
        vendor = suggestions.vendor
        model = self.get_value(name) or default
        if label := vendor.info.required_model_labels.get(suggestions.capability):
            field = self.build_field(
                name, label=label, help=f"As it is in your {vendor.info.label} account.", required=True
            )
        elif label := vendor.info.optional_model_labels.get(suggestions.capability):
            field = self.build_field(
                name,
                label=label,
                help=f"Only if your {vendor.info.label} account has one.",
            )
        else:
            beta_notice = f"{model} is in beta. " if model in vendor.info.beta_models else ""
            field = self.build_field(name, help=beta_notice + self._resolve_field(name)[0].help)
        shutdown = find_model_shutdown(vendor, model)
        if shutdown and shutdown.message not in field.warnings:
            field.warnings.append(shutdown.message)
        return field

    def _find_provider(self, name: Any) -> Provider | None:
        providers = self.tenant.providers if self.tenant else []
        return next((provider for provider in providers if provider.name == name), None)
