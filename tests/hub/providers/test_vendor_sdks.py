"""The `openai` and `deepgram-sdk` packages send their vendors' HTTP requests, under the hub's rules."""

import email
import inspect
import subprocess
import sys
from collections.abc import Callable
from typing import NamedTuple

import pytest

from hub.core.errors import ProviderError
from hub.net import ssrf
from hub.providers.common import http_request
from hub.providers.events import ChatMessage, ToolDefinition
from hub.providers.openai.http_api import OpenAIHttpApi
from hub.providers.registry import VENDORS
from hub.schema.model_configs import BatchSttConfig, LlmConfig, TtsConfig
from hub.schema.provider_scopes import ProviderCapability
from tests.doubles.deepgram import DeepgramServer
from tests.doubles.http_api import DROP, ApiResponse, HttpApiServer
from tests.doubles.openai import OpenAIServer
from tests.doubles.stt_base import encode_words
from tests.support.gevent_subprocess import run_under_gevent
from tests.support.vendor_sdks import set_vendor_sdks_enabled

API_KEY = "key-of-the-tenant"
# Advanced options of every JSON type, none of which the SDKs know.
OPTIONS = '{"text": "a b&ż", "flag": true, "ratio": 0.5, "none": null, "list": [1, "x"], "map": {"a": [2]}}'
AUDIO = ApiResponse(b"\x7f" * 4800, headers={"Content-Type": "audio/basic"})
CHAT_STREAM = ApiResponse(
    b'data: {"choices": [{"delta": {"content": "Hi."}, "finish_reason": "stop"}]}\n\ndata: [DONE]\n\n',
    headers={"Content-Type": "text/event-stream"},
)
DEEPGRAM_TRANSCRIPT = {"results": {"channels": [{"alternatives": [{"transcript": "One."}]}]}}


def stream_chat(provider, model="m"):
    config = LlmConfig(provider="p", model=model, options=OPTIONS)
    messages = [ChatMessage("user", "Zażółć.")]
    return list(provider.llm.stream_chat(config, messages, [ToolDefinition("end_call", "Hangs up.")]))


def transcribe_chunk(provider, model="whisper-1"):
    config = BatchSttConfig(provider="p", model=model, language="de", prompt="Acme, Zed", options=OPTIONS)
    return provider.stt.transcribe_chunk(config, encode_words("one"))


def synthesize_speech(provider, model=""):
    return b"".join(provider.tts.synthesize(TtsConfig(provider="p", model=model, options=OPTIONS), "Hello."))


def embed_texts(provider):
    return provider.embeddings.embed_texts("", ["a"]).tolist()


def list_models(provider):
    return provider.list_models(ProviderCapability.TTS)


class Endpoint(NamedTuple):
    vendor: str
    send_request: Callable
    response: object
    api_key: str = API_KEY

    @property
    def sdk_package(self):
        return "deepgram" if self.vendor == "deepgram" else "openai"

    def call_provider(self, server, *, uses_sdk):
        set_vendor_sdks_enabled(uses_sdk)
        provider = VENDORS[self.vendor](f"{server.origin}/gateway", {"api_key": self.api_key})
        return self.send_request(provider)


ENDPOINTS = {
    "openai-models": Endpoint("openai", list_models, {"data": [{"id": "tts-1"}]}),
    "openai-chat": Endpoint("openai", stream_chat, CHAT_STREAM),
    "openai-embeddings": Endpoint("openai", embed_texts, {"data": [{"index": 0, "embedding": [3, 4]}]}),
    "openai-speech": Endpoint("openai", lambda provider: synthesize_speech(provider, "tts-1"), AUDIO),
    "openai-transcription": Endpoint("openai", transcribe_chunk, {"text": "One."}),
    "azure-chat": Endpoint("azure_openai", stream_chat, CHAT_STREAM),
    "groq-chat": Endpoint("groq", stream_chat, CHAT_STREAM),
    "keyless-chat": Endpoint(
        "openai_compatible", lambda provider: stream_chat(provider, ""), CHAT_STREAM, ""
    ),
    "keyless-speech": Endpoint("openai_compatible", synthesize_speech, AUDIO, ""),
    "keyless-transcription": Endpoint(
        "openai_compatible", lambda provider: transcribe_chunk(provider, ""), {"text": "One."}, ""
    ),
    "deepgram-models": Endpoint("deepgram", list_models, {"tts": [{"canonical_name": "aura-2-a-en"}]}),
    "deepgram-speech": Endpoint("deepgram", synthesize_speech, AUDIO),
    "deepgram-transcription": Endpoint(
        "deepgram", lambda provider: transcribe_chunk(provider, "nova-3"), DEEPGRAM_TRANSCRIPT
    ),
}


@pytest.fixture(params=ENDPOINTS)
def endpoint(request):
    return ENDPOINTS[request.param]


@pytest.fixture
def server(endpoint, set_env):
    set_env(AIHUB_ALLOW_NETWORKS="127.0.0.0/8")
    with HttpApiServer(lambda request: endpoint.response) as server:
        yield server


def normalize_request(request):
    """Return `request` without what may differ: the order of fields, and the multipart boundary."""
    headers = dict(request.headers)
    headers.pop("content-length", None)
    content_type = headers.get("content-type", "")
    body = request.body
    if content_type == "application/json":
        body = request.json
    elif content_type.startswith("multipart/form-data"):
        headers["content-type"] = "multipart/form-data"
        form = email.message_from_bytes(f"Content-Type: {content_type}\r\n\r\n".encode() + body)
        body = sorted((part.items(), part.get_payload(decode=True)) for part in form.get_payload())
    path, _, query = request.target.partition("?")
    return request.method, path, sorted(query.split("&")), headers, body


def expect_error(endpoint, server, *, uses_sdk):
    with pytest.raises(ProviderError) as caught:
        endpoint.call_provider(server, uses_sdk=uses_sdk)
    error = caught.value
    return str(error), error.retryable, error.retry_after_seconds


@pytest.mark.parametrize("uses_sdk", [True, False])
def test_sdk_calls_into_the_ssrf_guard_only_when_enabled(endpoint, server, monkeypatch, uses_sdk):
    calling_packages = set()
    resolve_allowed_addresses = ssrf.resolve_allowed_addresses

    def record_calling_packages(host, port, *, tls):
        calling_packages.update(
            info.frame.f_globals.get("__name__", "").partition(".")[0] for info in inspect.stack(0)
        )
        return resolve_allowed_addresses(host, port, tls=tls)

    monkeypatch.setattr(ssrf, "resolve_allowed_addresses", record_calling_packages)
    assert endpoint.call_provider(server, uses_sdk=uses_sdk)
    assert "hub" in calling_packages
    assert calling_packages & {"openai", "deepgram"} == ({endpoint.sdk_package} if uses_sdk else set())


def test_ssrf_guard_blocks_a_private_address(endpoint, server, set_env):
    set_env(AIHUB_ALLOW_NETWORKS="")
    message, is_retryable, _ = expect_error(endpoint, server, uses_sdk=True)
    assert "127.0.0.1 is not a public address" in message
    assert not is_retryable
    assert server.connections == []


def test_request_and_result_are_the_same_as_without_the_sdk(endpoint, server):
    assert endpoint.call_provider(server, uses_sdk=True) == endpoint.call_provider(server, uses_sdk=False)
    sdk_request, direct_request = server.requests
    assert normalize_request(sdk_request) == normalize_request(direct_request)
    assert len(server.connections) == 1


def test_environment_variables_are_ignored(endpoint, server, set_env):
    endpoint.call_provider(server, uses_sdk=False)
    with HttpApiServer() as other_server:
        set_env(
            OPENAI_API_KEY="key-of-the-operator",
            OPENAI_ADMIN_KEY="admin-key-of-the-operator",
            OPENAI_ORG_ID="org",
            OPENAI_PROJECT_ID="project",
            OPENAI_BASE_URL=other_server.origin,
            OPENAI_CUSTOM_HEADERS="Authorization: Bearer other\nContent-Type: text/plain\nX-Extra: 1",
            DEEPGRAM_API_KEY="key-of-the-operator",
            http_proxy=other_server.origin,
            https_proxy=other_server.origin,
            all_proxy=other_server.origin,
            no_proxy="",
            NO_PROXY="",
        )
        endpoint.call_provider(server, uses_sdk=True)
    direct_request, sdk_request = server.requests
    assert normalize_request(sdk_request) == normalize_request(direct_request)
    assert other_server.connections == []


@pytest.mark.parametrize(
    ("response", "expected_message"),
    [
        (ApiResponse({"error": {"message": API_KEY}, "err_msg": API_KEY}, 401), "refused the API key"),
        (ApiResponse(status=429, headers={"Retry-After": "7"}), "is limiting requests"),
        (ApiResponse(b"<html>", 503), "Try again later"),
        (ApiResponse(status=307, headers={"Location": "/elsewhere"}), "redirects to another address"),
        (ApiResponse(b" " * 20_000, 500), "longer than 10,000 bytes"),
        (ApiResponse(b"tiny", headers={"Content-Encoding": "gzip"}), "it is compressed"),
        (ApiResponse(b"<html>", headers={"Content-Type": "text/html"}), "cannot be used"),
        (ApiResponse(b"<html>", headers={"Content-Type": "text/html; charset=hex"}), "cannot be used"),
        (DROP, "dropped the connection"),
    ],
    ids=["401", "429", "503", "redirect", "oversized-error", "gzip", "html", "binary-charset", "drop"],
)
def test_error_is_the_same_as_without_the_sdk_and_is_not_retried(
    endpoint, server, monkeypatch, response, expected_message
):
    monkeypatch.setattr(http_request, "MAX_RESPONSE_BYTES", 10_000)
    server.respond = lambda request: response
    sdk_error = expect_error(endpoint, server, uses_sdk=True)
    assert len(server.requests) == 1
    assert expected_message in sdk_error[0]
    assert sdk_error == expect_error(endpoint, server, uses_sdk=False)


def test_json_of_the_wrong_type_is_a_provider_error(endpoint, server):
    server.respond = lambda request: ApiResponse([1], headers={"Content-Type": "application/json"})
    message, is_retryable, _ = expect_error(endpoint, server, uses_sdk=True)
    assert "cannot be used" in message
    assert not is_retryable


@pytest.mark.parametrize(
    ("limit_name", "value", "expected_message"),
    [
        ("MAX_RESPONSE_BYTES", 5, "longer than 5 bytes"),
        ("MAX_RESPONSE_SECONDS", -1, "did not answer in time"),
    ],
)
def test_response_limits_apply(endpoint, server, monkeypatch, limit_name, value, expected_message):
    monkeypatch.setattr(http_request, limit_name, value)
    assert expected_message in expect_error(endpoint, server, uses_sdk=True)[0]


def test_builtin_provider_does_not_load_the_sdk():
    set_vendor_sdks_enabled(True)
    assert type(VENDORS["builtin"]("/v1", {}).client.http_api) is OpenAIHttpApi


def test_media_calls_both_vendors_without_importing_an_sdk(set_env):
    set_env(AIHUB_ALLOW_NETWORKS="127.0.0.0/8")
    code = """
        import sys
        import media.server.node
        from hub.providers.registry import VENDORS
        from hub.schema.model_configs import BatchSttConfig

        for vendor, url, key in zip(("openai", "deepgram"), sys.argv[1::2], sys.argv[2::2], strict=True):
            provider = VENDORS[vendor](url, {"api_key": key})
            provider.stt.transcribe_chunk(BatchSttConfig(provider="p"), bytes(1600))
        provider.client.get_http_client().close()
        assert not {"openai", "deepgram", "httpx", "botocore.session"} & sys.modules.keys()
    """
    with OpenAIServer() as openai, DeepgramServer() as deepgram:
        run_under_gevent(code, openai.url, openai.key, deepgram.url, deepgram.key)
    assert len(openai.batch_requests) == len(deepgram.batch_requests) == 1


# Each stops the process's startup at the first step after it has enabled the SDKs.
STARTUP_CODE = {
    "web": "from webapp.app import create_app; create_app()",
    "jobs": "import workers.__main__ as main; main._run_worker = lambda *_: None; main._run_role('jobs')",
}


@pytest.mark.parametrize("process", STARTUP_CODE)
def test_process_imports_each_sdk_on_its_first_concurrent_requests(set_env, process):
    set_env(AIHUB_ALLOW_NETWORKS="127.0.0.0/8")
    code = f"""
import sys
from concurrent.futures import ThreadPoolExecutor
{STARTUP_CODE[process]}
from hub.providers.registry import VENDORS
from hub.schema.model_configs import BatchSttConfig

for vendor, url, key in zip(("openai", "deepgram"), sys.argv[1::2], sys.argv[2::2], strict=True):
    assert vendor not in sys.modules
    stt = VENDORS[vendor](url, {{"api_key": key}}).stt
    with ThreadPoolExecutor(8) as executor:
        list(executor.map(stt.transcribe_chunk, [BatchSttConfig(provider="p")] * 8, [bytes(1600)] * 8))
    assert vendor in sys.modules
"""
    with OpenAIServer() as openai, DeepgramServer() as deepgram:
        command = [sys.executable, "-c", code, openai.url, openai.key, deepgram.url, deepgram.key]
        result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    assert len(openai.batch_requests) == len(deepgram.batch_requests) == 8
