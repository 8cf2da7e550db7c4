"""Live transcription of speech between softphones, through the built-in provider to a receiver."""

import ssl
from functools import cache

import pytest

from tests.doubles.http_server import create_certificate
from tests.doubles.openai import generate_silence
from tests.support.waiting import wait_until
from tests.system.sip.extension_helpers import CALLER_NUMBER, ExtensionTenant
from tests.system.transcript_receiver import TranscriptReceiver
from workers.models import downloads
from workers.models import tts as models_tts

QUESTION, ANSWER = "I am calling about my order.", "Thank you, please wait a moment."


@cache
def synthesize_speech(text):
    return models_tts.synthesize_sentence(
        models_tts.load_voice(*downloads.VOICE_FILES["ljspeech"]), text, "ulaw"
    )


@pytest.fixture(scope="module")
def trusted_certificate(tmp_path_factory):
    return create_certificate(tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="module")
def transcription_hub(_create_module_hub, trusted_certificate):
    return _create_module_hub(SSL_CERT_FILE=trusted_certificate).start("--no-demo")


@pytest.fixture
def connect_queue_call(transcription_hub, start_baresip):
    """Return a function that connects a caller to 202 through a queue with live transcription."""

    def connect_call(**configuration):
        metadata = {"caller": "%CALLER_ID%", "queue": "%CHANNEL_NAME%", "agent": "%CALLEE_ID% %CALLEE_NAME%"}
        tenant = ExtensionTenant(
            transcription_hub,
            start_baresip,
            did={"queue": "Support"},
            providers=[{"name": "local", "vendor": "builtin", "scopes": ["realtime_stt"]}],
            live_transcriptions=[
                {"name": "assist", "provider": "local", "metadata": metadata} | configuration
            ],
            queues=[{"name": "Support", "members": ["201", "202"], "live_transcription": "assist"}],
        )
        phone, caller = (
            tenant.register_phone("202", audio=generate_silence(1)),
            tenant.start_caller(generate_silence(1)),
        )
        caller.dial(tenant.did)
        phone.answer()
        return tenant, caller, phone

    return connect_call


def join_text_by_speaker(sentences):
    """Return each speaker's lowercased text, so that assertions do not depend on endpointing."""
    return {
        speaker: " ".join(text for sentence_speaker, text in sentences if sentence_speaker == speaker).lower()
        for speaker, _ in sentences
    }


def test_a_queue_call_reaches_a_receiver_over_tls_through_its_restart(
    connect_queue_call, trusted_certificate
):
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(trusted_certificate)
    with TranscriptReceiver(tls) as receiver:
        tenant, caller, phone = connect_queue_call(callback_url=receiver.url, headers={"X-Team": "blue"})
        caller.play_audio(synthesize_speech(QUESTION))
        wait_until(lambda: "order" in join_text_by_speaker(receiver.sentences).get("caller", ""))
        receiver.crash()
        phone.play_audio(synthesize_speech(ANSWER))
        wait_until(lambda: "moment" in tenant.read_spooled_events())
        caller.hang_up()
        call = tenant.wait_for_call_to(tenant.did)
        receiver.start()
        wait_until(lambda: receiver.connections[-1].close_code == 1000)
    text_by_speaker = join_text_by_speaker(receiver.sentences)
    assert (
        "moment" in text_by_speaker["callee"],
        "moment" in text_by_speaker["caller"],
        "order" in text_by_speaker["callee"],
    ) == (
        True,
        False,
        False,
    )
    assert [connection.headers["X-Team"] for connection in receiver.connections] == ["blue", "blue"]
    last_message = receiver.messages[-1]
    assert last_message["metadata"] == {"caller": CALLER_NUMBER, "queue": "Support", "agent": "202 Desk 202"}
    assert last_message["call_id"] == call["id"]
    assert last_message["transcribed_data"]["transcript"] in str(call)
