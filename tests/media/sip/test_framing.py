import pytest
from hypothesis import given
from hypothesis import strategies as st

from media.sip.exceptions import SipMessageTooLargeError
from media.sip.framing import PING, SipStreamFramer

MESSAGES = [
    b"OPTIONS sip:hub SIP/2.0\r\nContent-Length:     0\r\n\r\n",
    b"INVITE sip:1@hub SIP/2.0\r\nl : 6\r\nX: y\r\n\r\na\r\n\r\nb",
    b"SIP/2.0 200 OK\r\nX-Content-Length: 9\r\n\r\n",
]


@given(st.lists(st.sampled_from([*MESSAGES, PING, b"\r\n"])), st.integers(1, 200))
def test_messages_are_reassembled_from_chunks_of_any_size(parts, size):
    stream = b"".join(parts)
    framer = SipStreamFramer()
    chunks = [stream[offset : offset + size] for offset in range(0, len(stream), size)]
    messages = [message for chunk in chunks for message in framer.receive_data(chunk)]
    assert [message for message in messages if message != PING] == [part for part in parts if part.strip()]


def test_keep_alives_are_yielded():
    assert list(SipStreamFramer().receive_data(PING + MESSAGES[0] + PING)) == [PING, MESSAGES[0], PING]


@pytest.mark.parametrize("data", [b"x" * 17_000, b"BYE x\r\nContent-Length: " + b"9" * 5000 + b"\r\n\r\n"])
def test_an_oversized_message_raises_before_it_is_complete(data):
    with pytest.raises(SipMessageTooLargeError):
        list(SipStreamFramer().receive_data(data))
