from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.net import grpc_client
from hub.net.connect import UnreachableError
from hub.providers.google_speech.provider import GoogleSpeechProvider
from hub.schema.model_configs import SttConfig
from tests.doubles.aws import AwsServer
from tests.doubles.google_speech import GoogleSpeechServer
from tests.doubles.http_server import create_certificate
from tests.doubles.stt_base import encode_words
from tests.support.gevent_subprocess import run_under_gevent
from tests.support.waiting import wait_until


@pytest.fixture
def server(allow_loopback):
    with GoogleSpeechServer() as server:
        yield server


@given(st.lists(st.binary(max_size=30), max_size=5), st.integers(1, 20))
def test_messages_are_reassembled_from_any_chunk_size(messages, step):
    data = b"".join(len(message).to_bytes(5) + message for message in messages)
    buffer = bytearray()
    parsed_messages = []
    for offset in range(0, len(data), step):
        buffer += data[offset : offset + step]
        parsed_messages += grpc_client.pop_messages(buffer)
    assert (parsed_messages, buffer) == (messages, b"")


@pytest.mark.parametrize("prefix", [b"\1\0\0\0\0", b"\0\xff\0\0\0"])
def test_a_compressed_or_huge_message_is_refused(prefix):
    with pytest.raises(ValueError, match="compressed or too long"):
        list(grpc_client.pop_messages(bytearray(prefix)))


def test_both_directions_continue_past_the_flow_control_window_over_tls(allow_loopback, trusted_certificate):
    sentence = " ".join(["one two three four five"] * 20)
    with GoogleSpeechServer(trusted_certificate) as server:
        vendor = GoogleSpeechProvider(server.url, server.credentials)
        assert vendor.stt.transcribe(SttConfig(provider="p"), encode_words(sentence)) == sentence


def test_an_unknown_certificate_is_refused(allow_loopback, tmp_path):
    with (
        GoogleSpeechServer(create_certificate(tmp_path)) as server,
        pytest.raises(UnreachableError, match="certificate"),
    ):
        grpc_client.GrpcCall(f"{server.url}/a/b", {})


def test_ssrf_guard_blocks_a_private_address():
    with GoogleSpeechServer() as server, pytest.raises(UnreachableError, match="not a public address"):
        grpc_client.GrpcCall(f"{server.url}/a/b", {})


def test_a_status_is_raised(server):
    call = grpc_client.GrpcCall(f"{server.url}/no/method", {})
    call.send_message(b"")
    with pytest.raises(grpc_client.GrpcStatusError) as caught:
        list(call.iter_messages())
    assert caught.value.code == 12


@pytest.mark.parametrize(("size", "seconds"), [(2_000_000, 20), (100_000, 0.1)])
def test_a_server_that_stops_reading_fails_the_call_without_blocking(server, monkeypatch, size, seconds):
    monkeypatch.setattr(grpc_client, "WRITE_TIMEOUT_SECONDS", seconds)
    server.relay_enabled.clear()
    call = grpc_client.GrpcCall(f"{server.url}/a/b", {})
    call.send_message(bytes(size))
    with pytest.raises(TimeoutError, match="stopped reading"):
        list(call.iter_messages())


def test_closing_frees_the_reader_and_the_connection(server):
    call = grpc_client.GrpcCall(
        f"{server.url}/google.cloud.speech.v1.Speech/StreamingRecognize", {"x-goog-api-key": server.key}
    )
    with ThreadPoolExecutor() as pool:
        reader = pool.submit(list, call.iter_messages())
        wait_until(lambda: server.connections)
        call.close()
        assert reader.result() == []
    call.send_message(b"late")
    wait_until(lambda: server.open_connection_count == 0)


def test_streams_to_google_and_aws_run_side_by_side_under_gevent(allow_loopback, trusted_certificate):
    with GoogleSpeechServer(trusted_certificate) as google, AwsServer(trusted_certificate) as aws:
        run_under_gevent(
            f"""
            import sys
            import gevent
            from hub.net import http_client
            from hub.providers.aws import sentiment
            from hub.providers.registry import VENDORS
            from hub.schema.model_configs import StreamingSttConfig
            from tests.doubles.stt_base import encode_words

            sentiment.RESULT_TIMEOUT_SECONDS = sentiment.REQUEST_TIMEOUT_SECONDS = 30

            def transcribe(vendor, url, secrets, settings):
                config = StreamingSttConfig(provider="p", settings=settings)
                stream = VENDORS[vendor](url, secrets).stt.open_stt_stream(config)
                reader = gevent.spawn(list, stream.iter_events())
                audio = encode_words("one two")
                for offset in range(0, len(audio), 800):
                    stream.send_audio(audio[offset : offset + 800])
                    gevent.sleep(0.01)
                stream.end_input()
                return reader.get()[-1].text

            accounts = [
                ("google_speech", {google.url!r}, {google.service_account!r}, {{}}),
                ("aws", {aws.url!r}, {aws.credentials!r}, {{"sentiment_analysis": True}}),
            ]
            greenlets = [gevent.spawn(transcribe, *account) for account in accounts * 10]
            assert [greenlet.get() for greenlet in greenlets] == ["one two"] * 20
            assert not {{"grpc", "botocore.session"}} & sys.modules.keys()
            http_client.get_guarded_client().close()
            """
        )
