"""Temporary overrides of the frozen descriptions on provider classes."""

from copy import replace


def patch_capabilities(monkeypatch, api_class, **changes):
    """Override fields of the `capabilities` of `api_class`, such as a provider's `stt_class`."""
    monkeypatch.setattr(api_class, "capabilities", replace(api_class.capabilities, **changes))


def patch_provider_info(monkeypatch, provider_class, **changes):
    monkeypatch.setattr(provider_class, "info", replace(provider_class.info, **changes))
