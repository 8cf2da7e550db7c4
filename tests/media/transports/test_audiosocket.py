from contextlib import suppress
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from media.transports.audiosocket import SAMPLE_RATES_BY_TYPE, AudioSocketParser, serialize_message
from media.transports.stream_protocol import (
    StreamDtmf,
    StreamIdentified,
    StreamInboundAudio,
    StreamProtocolError,
)
from tests.doubles.openai_script import generate_samples, measure_tone_seconds

STREAM_ID = "00010203-0405-0607-0809-0a0b0c0d0e0f"
MESSAGES = st.one_of(
    st.builds(serialize_message, st.just(0x01), st.binary(min_size=16, max_size=16)),
    st.builds(
        serialize_message,
        st.sampled_from(list(SAMPLE_RATES_BY_TYPE)),
        st.binary(max_size=200).map(lambda half: half * 2),
    ),
    st.builds(serialize_message, st.integers(2, 15), st.binary(max_size=3)),
)


def parse_chunks(*chunks):
    parser = AudioSocketParser()
    return [event for chunk in chunks for event in parser.receive_data(chunk)]


def test_uuid_audio_and_dtmf_messages_are_parsed():
    data = b"\x01\x00\x10" + bytes(range(16)) + b"\x10\x00\x04\x7c\x7d\x84\x82" + b"\x03\x00\x01#"
    assert parse_chunks(data) == [
        StreamIdentified(STREAM_ID),
        StreamInboundAudio(b"\x80\x00"),
        StreamDtmf("#"),
    ]


def test_unknown_types_and_digits_are_skipped_and_parsing_stops_at_hangup():
    assert parse_chunks(
        b"\x02\x00\x01x\x03\x00\x01x\x03\x00\x0212\x03\x00\x015\x00\x00\x00\x03\x00\x016"
    ) == [StreamDtmf("5")]


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"\xff\x00\x01\x04", "error 0x04"),
        (b"\x01\x00\x02ab", "16 bytes"),
        (b"\x10\x00\x01a", "half a sample"),
    ],
)
def test_invalid_and_error_messages_raise(data, reason):
    with pytest.raises(StreamProtocolError, match=reason):
        parse_chunks(data)


@pytest.mark.parametrize(("message_type", "rate"), SAMPLE_RATES_BY_TYPE.items())
def test_resampling_keeps_pitch_and_duration_and_removes_frequencies_above_4_khz(message_type, rate):
    def transcode_tone(hertz):
        pcm = generate_samples(hertz, 1, rate).tobytes()
        chunks = (
            serialize_message(message_type, pcm[offset : offset + 634]) for offset in range(0, len(pcm), 634)
        )
        return b"".join(event.ulaw for event in parse_chunks(*chunks))

    assert 7980 <= len(transcode_tone(1000)) <= 8000
    assert measure_tone_seconds(1000, transcode_tone(1000)) >= 0.98
    assert rate == 8000 or measure_tone_seconds(3000, transcode_tone(5000)) == 0


@given(st.lists(MESSAGES).map(b"".join), st.lists(st.integers(0, 2000)))
def test_tcp_segment_boundaries_do_not_affect_parsing(data, boundaries):
    chunks = [data[start:end] for start, end in pairwise([0, *sorted(boundaries), None])]
    assert parse_chunks(*chunks) == parse_chunks(data)


@given(st.lists(MESSAGES | st.binary(max_size=8)))
def test_any_bytes_give_events_or_a_protocol_error(chunks):
    with suppress(StreamProtocolError):
        assert all(
            isinstance(event, StreamIdentified | StreamInboundAudio | StreamDtmf)
            for event in parse_chunks(*chunks)
        )
