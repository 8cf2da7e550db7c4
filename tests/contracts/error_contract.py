"""The error handling that every capability of every vendor must have.

A suite subclasses `ErrorContract`, and defines the fixture `start_request`: a function that returns the
event stream of one short request, which is not sent until the stream is read.
"""

import json
import socket
from urllib.parse import urlsplit

import pytest

from hub.providers.base import AiProvider
from hub.providers.health_checks import probe_provider
from hub.schema.provider_scopes import ProviderCapability
from tests.support.provider_helpers import (
    also_real,
    call_lazily,
    expect_provider_error,
    only_where,
    uses_openai_protocol,
)
from tests.support.waiting import wait_until

WRONG_KEY = "sk-wrong-and-echoed-back"


def uses_stt_stream(case):
    """Return whether the case transcribes over a stream, so that `SttServerMixin` injects its faults."""
    stt_class = case.provider_class.stt_class
    streams_recordings = (
        case.scope is ProviderCapability.STT
        and stt_class.transcribe_chunk is AiProvider.stt_class.transcribe_chunk
    )
    return stt_class.capabilities.supports_streaming and (
        case.scope is ProviderCapability.REALTIME_STT or streams_recordings
    )


def only_with_fault(fault):
    return only_where(lambda case: fault in case.faults and not uses_stt_stream(case))


class ErrorContract:
    @also_real
    def test_credential_check_and_probe_pass(self, provider, config):
        assert provider.check_credentials().startswith(provider.info.label)
        assert probe_provider(provider, config).startswith("It ")

    @also_real
    def test_bad_key(self, case, provider, start_request):
        public_credentials = {
            field.name: provider.client.secrets.get(field.name, "")
            for field in provider.info.credential_fields
            if not field.masked
        }
        provider.client.secrets = case.build_secrets(WRONG_KEY) | public_credentials
        for error in (
            expect_provider_error(provider, start_request()),
            expect_provider_error(provider, call_lazily(provider.check_credentials)),
        ):
            assert ("refused the API key" if uses_openai_protocol(case) else "refused the") in str(error)
            assert "key" in str(error)
            assert not error.retryable

    @pytest.mark.parametrize(("fault", "hint"), [("rate_limit", "limit"), ("outage", "Try again later")])
    def test_transient_error_is_retryable(self, case, provider, server, start_request, fault, hint):
        if uses_openai_protocol(case) and fault == "rate_limit":
            hint = "rate limit"
        server.inject_fault(fault)
        error = expect_provider_error(provider, start_request())
        assert hint in str(error)
        assert error.retryable
        assert list(start_request())

    def test_stall(self, case, provider, server, start_request):
        provider.client.timeout_seconds = provider.client.batch_timeout_seconds = 0.1
        if uses_stt_stream(case):
            server.is_muted = True
        else:
            server.inject_fault("stall")
        error = expect_provider_error(provider, start_request())
        assert "did not answer in time" in str(error)
        assert error.retryable
        wait_until(lambda: server.open_connection_count == 0)

    def test_drop_in_mid_stream(self, case, provider, server, start_request):
        if uses_stt_stream(case):
            server.schedule_drops(0.1)
        else:
            server.inject_fault("drop")
        error = expect_provider_error(provider, start_request())
        assert "dropped the connection" in str(error)
        assert error.retryable
        assert list(start_request())

    def test_server_that_is_down(self, provider, server, start_request):
        with socket.socket() as non_listening_socket:
            non_listening_socket.bind(("127.0.0.1", 0))
            closed_port = non_listening_socket.getsockname()[1]
            provider.client.url = server.url.replace(f":{urlsplit(server.url).port}", f":{closed_port}")
            error = expect_provider_error(provider, start_request())
        assert "that the server is running" in str(error)
        assert error.retryable

    def test_private_address_is_refused(self, provider, server, start_request, set_env):
        set_env(AIHUB_ALLOW_NETWORKS="")
        error = expect_provider_error(provider, start_request())
        assert "AIHUB_ALLOW_NETWORKS" in str(error)
        assert not error.retryable
        assert server.connections == []

    @only_where(uses_openai_protocol)
    def test_wrong_path(self, provider, server, start_request):
        provider.client.url = server.origin
        assert "Check the provider's URL" in str(expect_provider_error(provider, start_request()))

    @only_with_fault("no_credit")
    def test_no_credit(self, provider, server, start_request):
        server.inject_fault("no_credit")
        error = expect_provider_error(provider, start_request())
        assert "billing" in str(error)
        assert not error.retryable
        assert list(start_request())

    @only_with_fault("garbage")
    def test_malformed_response(self, provider, server, start_request):
        server.inject_fault("garbage")
        error = expect_provider_error(provider, start_request())
        assert "cannot be used" in str(error)
        assert not error.retryable
        assert list(start_request())


def assert_trace_is_loggable(trace_entries, key, max_chars=4000):
    assert {direction for direction, _ in trace_entries} == {"sent", "received"}
    assert not [entry for _, entry in trace_entries if entry.get("type", "").endswith((".delta", ".append"))]
    assert key not in json.dumps(trace_entries)
    assert len(json.dumps(trace_entries)) < max_chars


def assert_cancel_closes_connection(server, start_request):
    """Assert that closing a stream in mid-response disconnects, and that the next request works."""
    server.inject_fault("stall")
    stream = start_request()
    next(stream)
    stream.close()
    wait_until(lambda: server.open_connection_count == 0)
    assert list(start_request())
