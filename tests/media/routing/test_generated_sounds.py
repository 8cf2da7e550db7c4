"""Playback of TTS-generated sound files in calls."""

import pytest

from hub.config.provider import Provider
from hub.config.speech_features import TextToSpeechConfig
from hub.config.telephony.sound_files import SoundFile
from hub.services.audit.log import OPERATOR_ACTOR
from hub.services.tenant_config.speech_settings import save_speech_settings
from hub.services.tenant_config.transaction import edit_tenant_config
from tests.doubles.openai import SPEECH_HERTZ, OpenAIServer, measure_tone_seconds
from tests.support.factories.sample_data import create_sample_tenant
from tests.support.job_runner import run_pending_jobs
from tests.support.lookups import find_resource_row

STEPS = [
    {"name": "hello", "type": "play", "sound": "Hello", "next": "message"},
    {"name": "message", "type": "voicemail", "voicemail": "201"},
]


@pytest.fixture
def tenant_scope(session, set_env):
    """Yield a tenant whose text-to-speech provider is the OpenAI double."""
    set_env(AIHUB_ALLOW_NETWORKS="127.0.0.0/8")
    tenant_scope = create_sample_tenant(session, "acme", "+15550100")
    with OpenAIServer() as server:
        account = {"vendor": "openai", "url": server.url, "credentials": {"api_key": server.key}}
        with edit_tenant_config(tenant_scope, OPERATOR_ACTOR) as transaction:
            transaction.save_resource(Provider(name="Cloud", scopes=["tts"], **account))
        tts_settings = TextToSpeechConfig(enabled=True, provider="Cloud", model="tts-1")
        save_speech_settings(tenant_scope, OPERATOR_ACTOR, "text_to_speech", tts_settings)
        yield tenant_scope
        assert server.validation_errors == []


def test_call_flow_and_voicemail_play_a_sound_once_it_is_generated(routing_harness, tenant_scope):
    def place_call():
        routing_harness.configure_tenant(
            sounds=[find_resource_row(tenant_scope, "Hello").document],
            call_flows=[{"name": "Main", "number": "500", "steps": STEPS}],
            desk={"voicemail": {"greeting": "Hello"}},
            revision=tenant_scope.tenant.revision,
        )
        caller = routing_harness.pbx.dial("500")
        routing_harness.run(2.1)
        tone_seconds = measure_tone_seconds(SPEECH_HERTZ, b"".join(caller.frames))
        return tone_seconds, routing_harness.read_record(caller).notes

    with edit_tenant_config(tenant_scope, OPERATOR_ACTOR) as transaction:
        transaction.save_resource(SoundFile(name="Hello", text="Hello" * 10))
    _, notes = place_call()
    assert "has not been generated yet" in notes[0]
    run_pending_jobs()
    seconds, notes = place_call()
    assert (seconds > 1.9, notes) == (True, [])
