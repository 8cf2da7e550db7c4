"""The provider contracts that apply to the built-in provider, run with its real models."""

import pytest

from hub.providers.health_checks import probe_provider
from hub.schema.model_configs import LlmConfig, StreamingSttConfig, SttConfig, TtsConfig
from tests.support.provider_helpers import REAL_AND_TONE_SPEECH, matches_sample_speech


@pytest.mark.parametrize("config_class", [StreamingSttConfig, SttConfig, TtsConfig, LlmConfig])
def test_the_health_probe_passes(models, config_class):
    assert probe_provider(models, config_class(provider="local")).startswith("It ")


def test_real_stt_recognizes_the_sample_speech_of_the_contracts(models):
    text = models.stt.transcribe(SttConfig(provider="local"), REAL_AND_TONE_SPEECH)
    assert matches_sample_speech(text), text
