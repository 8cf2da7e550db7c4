"""Azure's message framing and SSML, checked by parsers that share no code with them."""

import json
from contextlib import suppress
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hub.providers.azure_speech import stt_protocol
from hub.providers.azure_speech import tts as azure_speech_tts
from tests.doubles.azure_speech import SSML_NAMESPACE, split_binary, split_text

deterministic = settings(derandomize=True, max_examples=60, deadline=None)
request_ids = st.uuids().map(lambda uuid: uuid.hex)
special_texts = st.sampled_from(
    ["\r\n\r\n", "Path: audio", "</voice>", "<!--", "]]>", "&amp;", '"', "'", "\0", "\uffff"]
)
texts = st.lists(special_texts | st.text(max_size=5), max_size=5).map("".join)
bodies = st.dictionaries(st.sampled_from(["Text", "type", "request_id"]), texts)


@deterministic
@given(request_ids, st.binary(max_size=300))
def test_audio_message_round_trips(request_id, data):
    headers, body = split_binary(stt_protocol.encode_audio_message(request_id, data))
    assert (headers["Path"], headers["X-RequestId"], body) == ("audio", request_id, data)


@deterministic
@given(request_ids, bodies)
def test_the_body_cannot_inject_headers(request_id, body):
    headers, parsed_body = split_text(
        stt_protocol.encode_text_message("speech.context", request_id, body).decode()
    )
    assert headers.keys() == ["Path", "X-RequestId", "X-Timestamp", "Content-Type"]
    assert (headers["Path"], parsed_body) == ("speech.context", body)


@deterministic
@given(request_ids, bodies, st.permutations(range(3)), st.sampled_from([str, str.upper]), st.booleans())
def test_headers_are_read_in_any_order_and_case(request_id, body, order, change_case, has_space):
    lines = ["Path:speech.Phrase", f"X-RequestId:{request_id}", "Content-Type:application/json"]
    header_block = "\r\n".join(
        change_case(lines[index]).replace(":", ": " if has_space else ":") for index in order
    )
    message = f"{header_block}\r\n\r\n{json.dumps(body, ensure_ascii=False)}".encode()
    assert stt_protocol.parse_text_message(message) == body | {
        "type": "speech.phrase",
        "request_id": request_id,
    }


@deterministic
@given(st.sampled_from([b"", b"Path:a", b"Path:a\r\n\r\n"]), st.binary(max_size=30))
def test_any_bytes_are_a_message_or_a_value_error(prefix, suffix):
    with suppress(ValueError):
        assert stt_protocol.parse_text_message(prefix + suffix)["type"]


@pytest.mark.parametrize("message", [b"", b"{}", b"Path:\r\n\r\n{}", b"Path:a\r\n\r\n[]", b"\xff"])
def test_a_malformed_message_raises(message):
    with pytest.raises(ValueError, match=r"message|decode"):
        stt_protocol.parse_text_message(message)


def test_a_body_may_be_missing():
    assert stt_protocol.parse_text_message(b"Path:turn.end\r\nX-RequestId:A\r\n\r\n") == {
        "type": "turn.end",
        "request_id": "a",
    }


def keep_printable(text):
    return "".join(char for char in text or "" if char > " " and char not in "\ufffe\uffff")


@deterministic
@given(texts, texts, texts, texts)
def test_ssml_escapes_every_argument(text, voice, locale, rate):
    speak, voice_element, prosody = ElementTree.fromstring(
        azure_speech_tts.build_ssml(text, voice, locale, {"rate": rate})
    ).iter()
    assert [element.tag for element in (speak, voice_element, prosody)] == [
        f"{SSML_NAMESPACE}{tag}" for tag in ("speak", "voice", "prosody")
    ]
    assert [len(element.attrib) for element in (speak, voice_element, prosody)] == [2, 1, 1]
    parsed_values = (prosody.text, voice_element.get("name"), prosody.get("rate"))
    assert list(map(keep_printable, parsed_values)) == list(map(keep_printable, (text, voice, rate)))
