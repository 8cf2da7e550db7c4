import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from media.transports.stream_protocol import (
    StreamDtmf,
    StreamIdentified,
    StreamInboundAudio,
    StreamOutboundAudio,
    StreamProtocolError,
)
from media.transports.twilio import TwilioStreamParser

MEDIA_FORMAT = {"encoding": "audio/x-mulaw", "sampleRate": 8000, "channels": 1}
START = {"streamSid": "MZ1", "customParameters": {"stream": "abc"}, "mediaFormat": MEDIA_FORMAT}
JSON_KEYS = st.sampled_from(["payload", "track", "digit", "stream", *START, *MEDIA_FORMAT])
JSON_VALUES = st.recursive(
    st.none() | st.integers() | st.text(max_size=8),
    lambda inner: st.lists(inner) | st.dictionaries(JSON_KEYS, inner),
)


def parse_event(event, body, parser=None):
    return (parser or TwilioStreamParser()).receive_message(json.dumps({"event": event, event: body}))


def test_every_event_type_is_parsed():
    parser = TwilioStreamParser()
    assert parse_event("start", START, parser) == StreamIdentified("abc")
    assert parse_event("media", {"track": "inbound", "payload": "/38="}) == StreamInboundAudio(b"\xff\x7f")
    assert parse_event("media", {"track": "outbound", "payload": "/38="}) == StreamOutboundAudio(b"\xff\x7f")
    assert parse_event("dtmf", {"track": "inbound_track", "digit": "*"}) == StreamDtmf("*")
    assert parse_event("mark", {"name": "x"}) is None
    assert not parser.has_ended
    parse_event("stop", {}, parser)
    assert (parser.has_ended, parser.stream_sid) == (True, "MZ1")


@pytest.mark.parametrize(
    "overrides", [{"customParameters": {}}, {"mediaFormat": MEDIA_FORMAT | {"sampleRate": 16000}}]
)
def test_a_start_without_an_id_or_in_another_format_is_refused(overrides):
    with pytest.raises(StreamProtocolError, match="needs 8 kHz mu-law"):
        parse_event("start", START | overrides)


@given(st.sampled_from(["start", "media", "dtmf", "stop"]), JSON_VALUES, st.binary(max_size=20))
def test_any_message_gives_an_event_none_or_a_protocol_error(event, body, random_bytes):
    with suppress(StreamProtocolError):
        assert isinstance(parse_event(event, body), StreamIdentified | StreamInboundAudio | StreamDtmf | None)
    with suppress(StreamProtocolError):
        assert TwilioStreamParser().receive_message(random_bytes) is None
