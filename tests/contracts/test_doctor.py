"""`aihub doctor` can probe each capability of each vendor before any configuration uses it."""

from hub.config.provider import Provider
from hub.config.tenant import TenantConfig
from hub.providers.errors import ModelLoadingError
from hub.services.doctor.providers import iter_provider_checks
from tests.contracts.cases import list_all_cases

CASES = list({(case.vendor, case.scope): case for case in list_all_cases()}.values())


def test_a_new_provider_passes(case, server):
    provider_fields = {
        "vendor": case.vendor,
        "url": server.url,
        "credentials": case.build_secrets(server.key),
    }
    provider = Provider(name="p", scopes=[case.scope], **provider_fields).encrypt_secrets(None)
    [check] = iter_provider_checks(TenantConfig(tenant="acme", name="Acme", providers=[provider]))
    result = check()
    assert result.status == "passed", result.detail


def test_model_that_is_downloading_is_a_warning(monkeypatch):
    def raise_model_loading(provider, config):
        raise ModelLoadingError("Downloading whisper-small: 40%.")

    monkeypatch.setattr("hub.services.doctor.providers.probe_provider", raise_model_loading)
    provider = Provider(name="builtin", vendor="builtin", scopes=["stt"])
    [check] = iter_provider_checks(TenantConfig(tenant="acme", name="Acme", providers=[provider]))
    verdict, _, detail = check()
    assert (verdict, detail) == ("warning", "Downloading whisper-small: 40%. Try again once it is ready.")
