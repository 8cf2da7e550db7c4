"""`StreamingStt` with each real adapter and its double, on real sockets and under gevent."""

import json

import pytest

from hub.schema.provider_scopes import ProviderCapability
from tests.contracts.cases import list_cases
from tests.doubles.openai import generate_silence
from tests.doubles.stt_base import WORDS, encode_words
from tests.support.gevent_subprocess import run_under_gevent

ENDPOINTING_CASES = [
    case
    for case in list_cases(ProviderCapability.REALTIME_STT)
    if case.provider_class.stt_class.has_endpointing(case.build_config())
]
endpointing_providers = pytest.mark.parametrize("case", ENDPOINTING_CASES, ids=lambda case: case.vendor)

TRANSCRIBE_SCRIPT = """
import json, sys
from copy import replace
from pathlib import Path
from types import SimpleNamespace
import gevent
from hub.providers.registry import VENDORS
from hub.core.speech_types import FinalTranscript
from hub.schema.model_configs import StreamingSttConfig
from media.transcription.streaming_stt import StreamingStt

directory = Path(sys.argv[1])
vendor, url, secrets, stt_settings, limit_seconds = json.loads(sys.argv[2])
provider = VENDORS[vendor](url, secrets)
if limit_seconds:
    capabilities = replace(provider.stt_class.capabilities, max_stream_seconds=limit_seconds)
    provider.stt_class.capabilities = capabilities
audio = (directory / "audio").read_bytes()
events = []
errors = []
sink = SimpleNamespace(
    receive_stt_event=events.append,
    restart_sentence=lambda: None,
    report_gap=lambda *span: errors.append(span),
    report_status=errors.append,
)
stt = StreamingStt(provider, StreamingSttConfig(**stt_settings), sink, 0)
for index in range(len(audio) // 160):
    stt.receive_frame(audio[160 * index :][:160])
    if index % 25 == 0:
        stt.run_maintenance()
    if index % 5 == 0:
        gevent.sleep(0.004)
stt.finish()
stt.close()
sentences = [(item.text, item.start) for item in events if isinstance(item, FinalTranscript) and item.text]
(directory / "result.json").write_text(json.dumps([sentences, list(filter(None, errors))]))
"""


@pytest.fixture
def server(case, set_env):
    set_env(AIHUB_ALLOW_NETWORKS="127.0.0.0/8")
    with case.double() as server:
        yield server
    assert server.validation_errors == []


@pytest.fixture
def transcribe_audio(case, server, tmp_path):
    def transcribe_audio(audio, declared_limit=None):
        (tmp_path / "audio").write_bytes(audio)
        arguments = [
            case.vendor,
            server.url,
            case.build_secrets(server.key),
            case.build_config().model_dump(),
            declared_limit,
        ]
        run_under_gevent(TRANSCRIBE_SCRIPT, tmp_path, json.dumps(arguments))
        sentences, errors = json.loads((tmp_path / "result.json").read_text())
        assert errors == []
        return [text for text, _ in sentences], [start for _, start in sentences]

    return transcribe_audio


@endpointing_providers
def test_hold_and_a_disconnect_in_mid_sentence_neither_lose_nor_duplicate_words(transcribe_audio, server):
    server.schedule_drops(31.5)
    texts, starts = transcribe_audio(
        encode_words("one") + generate_silence(30) + encode_words("two three four five six seven")
    )
    assert " ".join(texts) == "one two three four five six seven"
    assert starts[1] == pytest.approx(30.3, abs=0.5)
    assert len(server.streams) == 2


@endpointing_providers
@pytest.mark.parametrize("declared_limit", [None, 5])
def test_transcription_continues_past_the_providers_stream_limit(transcribe_audio, server, declared_limit):
    server.max_stream_seconds = 5
    texts, starts = transcribe_audio(
        b"".join(encode_words(word) + generate_silence(1.2) for word in WORDS), declared_limit
    )
    assert texts == list(WORDS)
    assert starts == pytest.approx([1.5 * index for index in range(20)], abs=0.6)
    assert len(server.streams) >= 6
