"""Sending a synthetic conversation to a callback receiver, in the format of a real call."""

import time
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple
from uuid import uuid4

import orjson

from hub.cdr.events import CallSide
from hub.config.live_transcription import LiveTranscription
from hub.config.tenant import TenantConfig
from hub.net.websocket_client import WebSocketClient
from hub.transcription import callback_client
from hub.transcription.messages import (
    CallbackMessage,
    CallParties,
    CompletedPayload,
    DeltaPayload,
    InterimPayload,
    TranscriptionPayload,
    render_metadata,
)

SAMPLE_PARTIES = CallParties("+15550100123", "600", "Support", "201", "Front desk")
SAMPLE_CONVERSATION: tuple[tuple[CallSide, float, float, str], ...] = (
    ("callee", 0.4, 2.1, "Hello, how can I help?"),
    ("caller", 2.8, 4.6, "This is a test call."),
    ("callee", 5.2, 6.9, "I hear you well. Goodbye."),
)
MESSAGE_INTERVAL_SECONDS = 0.05
PING_TIMEOUT_SECONDS = 5


class SampleCallResult(NamedTuple):
    call_id: str
    sent: list[str]
    problem: str


def send_sample_call(tenant: TenantConfig, configuration: LiveTranscription) -> SampleCallResult:
    """Send `SAMPLE_CONVERSATION` to the receiver of the stored `configuration`. No provider is used."""
    call_id = f"test-{uuid4().hex}"
    sent = []
    metadata = render_metadata(configuration.metadata, SAMPLE_PARTIES)
    try:
        with closing(callback_client.connect_callback(tenant.tenant, configuration, call_id)) as socket:
            for sequence, payload in enumerate(_iter_sample_messages(tenant, configuration), 1):
                message = CallbackMessage(
                    metadata=metadata, transcribed_data=payload, call_id=call_id, sequence=sequence
                )
                frame = orjson.dumps(message)
                socket.send_text(frame)
                sent.append(frame.decode())
                time.sleep(MESSAGE_INTERVAL_SECONDS)
            _wait_until_read(socket)
    except callback_client.CallbackConnectionError as error:
        return SampleCallResult(call_id, sent, str(error))
    except OSError as error:
        return SampleCallResult(
            call_id, sent, f"The receiver may not have read it all: {str(error).rstrip('.')}."
        )
    return SampleCallResult(call_id, sent, "")


def _iter_sample_messages(
    tenant: TenantConfig, configuration: LiveTranscription
) -> Iterator[TranscriptionPayload]:
    stt_config = configuration.build_stt_config(tenant.language)
    vendor = tenant.find_vendor(stt_config)
    for number, (speaker, start, end, text) in enumerate(SAMPLE_CONVERSATION, 1):
        item_id = f"item_{number}"
        first_word, *other_words = text.split()
        if not (vendor and vendor.stt_class.has_redaction(stt_config)):
            if configuration.guesses:
                yield InterimPayload(item_id=item_id, speaker=speaker, guess=first_word.lower())
            for word in (first_word, *(f" {other_word}" for other_word in other_words)):
                yield DeltaPayload(item_id=item_id, speaker=speaker, delta=word)
        yield CompletedPayload(item_id=item_id, speaker=speaker, transcript=text, start=start, end=end)


def _wait_until_read(socket: WebSocketClient) -> None:
    """Wait for a pong, which shows that the receiver has read every earlier message."""
    deadline = time.monotonic() + PING_TIMEOUT_SECONDS

    def check_deadline() -> None:
        if time.monotonic() > deadline:
            raise TimeoutError(f"it did not answer a ping in {PING_TIMEOUT_SECONDS} seconds")

    socket.on_pong = lambda _: socket.close()
    socket.send_ping(b"end")
    for _ in socket.iter_messages(check_deadline):
        pass
