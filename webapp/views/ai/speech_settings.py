"""AI Hub → Call Transcription, Voicemail Transcription and Text to speech."""

from flask import flash, redirect, url_for
from flask.typing import ResponseReturnValue

from hub.config.speech_features import BatchTranscriptionConfig
from hub.config.tenant import TenantProfile
from hub.providers.base import AiProvider
from hub.providers.registry import VENDORS
from hub.schema.base import ConfigModel
from hub.services.tenant_config import speech_settings
from hub.services.tenant_config.publisher import build_snapshot
from webapp.auth.permissions import ADMIN_ROLES, ProtectedBlueprint, get_actor, get_tenant_scope
from webapp.forms.vendor_form import VendorForm

call_transcription_blueprint = ProtectedBlueprint("call_transcription", tenant=ADMIN_ROLES)
voicemail_transcription_blueprint = ProtectedBlueprint("voicemail_transcription", tenant=ADMIN_ROLES)
text_to_speech_blueprint = ProtectedBlueprint("text_to_speech", tenant=ADMIN_ROLES)


class SpeechSettingsForm(VendorForm[ConfigModel]):
    """The form of one speech feature. A method's `prefix` is "" or a group such as `summary.`."""

    def __init__(self, feature: str) -> None:
        self.config = build_snapshot(get_tenant_scope())
        saved: ConfigModel = getattr(self.config, feature)
        super().__init__(type(saved), saved.to_json_object(), self.config)
        if self.target in ("provider", "summary.provider"):  # The provider changed, so reset the model.
            self.set_value(self.target.replace("provider", "model"), "")
        if (
            isinstance(saved, BatchTranscriptionConfig)
            and (vendor := self.get_selected_vendor())
            and not vendor.stt_class.capabilities.accepts_prompt
        ):
            self.hide_field("prompt")

    def get_selected_vendor(self, prefix: str = "") -> type[AiProvider] | None:
        provider_name = self.get_value(f"{prefix}provider")
        return (
            self._get_provider_vendor(provider_name)
            if provider_name in self.get_options(f"{prefix}provider")
            else None
        )

    def get_provider_options(self, prefix: str = "") -> dict[str, str]:
        names = self.get_options(f"{prefix}provider")
        return {
            name: f"{name} (Deprecated)" if self._get_provider_vendor(name).info.is_deprecated else name
            for name in names
        }

    def _get_provider_vendor(self, provider: str) -> type[AiProvider]:
        return VENDORS[self.config.get_provider(provider).vendor]


def _register_settings_view(blueprint: ProtectedBlueprint) -> None:
    feature = blueprint.name

    @blueprint.route(f"/{feature.replace('_', '-')}", methods=["GET", "POST"])
    def edit_settings() -> ResponseReturnValue:
        form = SpeechSettingsForm(feature)
        title = TenantProfile.model_fields[feature].title
        if form.is_submitted:
            with form.catch_validation_errors():
                speech_settings.save_speech_settings(get_tenant_scope(), get_actor(), feature, form.parse())
                flash(f"{title} is saved.")
                return redirect(url_for(".edit_settings"))
        return form.render(f"speech/{feature}.html", title=title)


for _blueprint in (call_transcription_blueprint, voicemail_transcription_blueprint, text_to_speech_blueprint):
    _register_settings_view(_blueprint)
