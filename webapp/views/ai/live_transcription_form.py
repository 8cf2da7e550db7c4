"""The form of a live transcription config, whose settings depend on the selected STT vendor."""

from contextlib import suppress

from flask import request

from hub.config.live_transcription import LiveTranscription
from hub.config.snapshot import ConfigSnapshot
from hub.db.tables import ResourceRow
from hub.providers.base import AiProvider
from hub.providers.registry import VENDORS
from hub.schema.base import ConfigModel, InvalidInputError, JsonObject, ValidationIssue
from hub.schema.model_configs import StreamingSttConfig
from hub.schema.provider_scopes import ProviderCapability
from webapp.forms.suggestions import ProviderSuggestions
from webapp.forms.vendor_form import VendorForm
from webapp.views import crud

SERVICE_FIELD = "_service"


def _build_defaults(config: ConfigSnapshot) -> JsonObject:
    """Preselect the provider if the tenant has exactly one with streaming STT."""
    provider_names = [
        provider.name for provider in config.providers if ProviderCapability.REALTIME_STT in provider.scopes
    ]
    return {"provider": provider_names[0]} if len(provider_names) == 1 else {}


class LiveTranscriptionForm(VendorForm[LiveTranscription]):
    def __init__(self, row: ResourceRow | None, config: ConfigSnapshot) -> None:
        self.config = config
        saved = crud.dump_without_secrets(row.resource if row else None) or _build_defaults(config)
        self.services = {
            key: vendor.info.label
            for key, vendor in VENDORS.items()
            if ProviderCapability.REALTIME_STT in vendor.info.scopes
        }
        self.service = request.form.get(SERVICE_FIELD, self._get_vendor_key(saved))
        self.vendor: type[AiProvider] | None = (
            VENDORS[self.service] if self.service in self.services else None
        )
        if self.service != self._get_vendor_key(saved):
            saved["settings"] = {}
        super().__init__(LiveTranscription, saved, config)
        self.providers = {
            name: name
            for name in self.get_options("provider")
            if config.get_provider(name).vendor == self.service
        }
        if self.target == SERVICE_FIELD:  # The vendor changed, so reset what depends on it.
            self.values |= {
                "provider": next(iter(self.providers), ""),
                "model": "",
                "language": "",
                "settings": {},
            }

    def get_settings_model(self, model: type[ConfigModel], sibling_values: JsonObject) -> type[ConfigModel]:
        return self.vendor.stt_class.capabilities.settings_model if self.vendor else ConfigModel

    def parse(self) -> LiveTranscription:
        issues = []
        if not self.vendor:
            issues.append(ValidationIssue((SERVICE_FIELD,), "Choose one."))
        elif self.get_value("provider") not in self.providers:
            issues.append(ValidationIssue(("provider",), "Choose one of this service's providers."))
        try:
            super().parse()
        except InvalidInputError as error:
            issues += (issue for issue in error.issues if issue.field_path != ("provider",))
        try:
            self.get_settings_model(self.model, self.values).parse(self.get_value("settings"))
        except InvalidInputError as error:
            issues += (issue.with_prefix("settings") for issue in error.issues)
        if issues:
            raise InvalidInputError(*issues)
        return LiveTranscription.parse(self.values)

    @property
    def service_suggestions(self) -> ProviderSuggestions | None:
        """The selected vendor's suggestions, even if it has no provider yet."""
        if self.get_value("provider") in self.providers:
            return self.get_suggestions("provider", ProviderCapability.REALTIME_STT)
        return ProviderSuggestions(self.vendor, ProviderCapability.REALTIME_STT) if self.vendor else None

    @property
    def default_model(self) -> str:
        """The vendor's default model for the tenant's language."""
        stt_config = StreamingSttConfig(provider="any", language=self.config.language)
        return self.vendor.resolve_model(stt_config) if self.vendor else ""

    @property
    def endpoint(self) -> str:
        """The URL that the selected provider receives the audio at, if its vendor takes one."""
        if not (
            self.vendor and self.vendor.info.accepts_url and self.get_value("provider") in self.providers
        ):
            return ""
        return self.config.get_provider(self.get_value("provider")).url or self.vendor.info.default_url

    @property
    def is_redacting(self) -> bool:
        with suppress(InvalidInputError):
            stt_config = StreamingSttConfig.parse({"provider": "any", "settings": self.get_value("settings")})
            return bool(self.vendor and self.vendor.stt_class.has_redaction(stt_config))
        return False

    def _get_vendor_key(self, saved: JsonObject) -> str:
        return self.config.get_provider(saved["provider"]).vendor if saved else ""
