"""The on-demand models: Whisper, the LLMs, and the subprocesses that run them."""

import json
import re
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import psutil
import pytest
from werkzeug.exceptions import InternalServerError

from hub.audio import chunking, g711, wav
from hub.core.errors import ProviderError
from hub.providers.builtin.models import CONTEXT_TOKENS, LLM_MODELS, WHISPER_MODELS
from hub.providers.builtin.provider import BuiltinProvider
from hub.providers.errors import ContextLengthError
from hub.providers.events import ChatMessage, ReplyDone, TextDelta, TokenUsage, ToolCall, ToolDefinition
from hub.schema.model_configs import BatchSttConfig, LlmConfig, SttConfig, TtsConfig
from tests.support.waiting import wait_until
from workers.models.on_demand import chat_template, llama
from workers.models.on_demand.ipc_messages import GenerateCommand, TranscribeCommand
from workers.models.on_demand.model_process import ModelNotReadyError, ModelProcess
from workers.models.on_demand.registry import ON_DEMAND_MODELS

WHISPER_CONFIG = BatchSttConfig(provider="builtin", model="whisper-tiny")
LLM_CONFIG = LlmConfig(provider="builtin", model="smollm2-135m-instruct", temperature=0)
QUESTION = [ChatMessage("user", "What is the capital of France?")]
SILENCE_COMMAND = TranscribeCommand(np.zeros(16_000, np.float32))


def retry_until_loaded(send_request):
    """Call `send_request` until the model has loaded, as a job would, and return its result."""

    results = []

    def try_request():
        try:
            results.append(send_request())
        except ModelNotReadyError:
            pass
        except ProviderError as error:
            if not error.retry_after_seconds:
                raise
        return results

    return wait_until(try_request, 100)[0]


def synthesize_speech(provider, text):
    return b"".join(provider.synthesize(TtsConfig(provider="builtin"), text))


def join_text_deltas(events):
    return "".join(event.text for event in events if isinstance(event, TextDelta))


@pytest.fixture(scope="module")
def llm_engine():
    model = ON_DEMAND_MODELS[LLM_CONFIG.model]
    model.download_and_convert(print)
    return model.load_engine()


def test_the_provider_and_the_server_list_the_same_models():
    assert list(ON_DEMAND_MODELS) == [
        *WHISPER_MODELS,
        *LLM_MODELS,
    ]


def test_defaults_differ_between_calls_and_recordings():
    assert BuiltinProvider.resolve_model(SttConfig(provider="builtin")) == "moonshine-base"
    assert BuiltinProvider.resolve_model(BatchSttConfig(provider="builtin")) == "whisper-small"
    assert [
        BuiltinProvider.llm_class.is_instruction_model(name) for name in ("", "retrieval", LLM_CONFIG.model)
    ] == [
        False,
        False,
        True,
    ]


def test_packed_utterances_keep_their_original_times(batch_models, tmp_path):
    first = synthesize_speech(batch_models, "Good morning, how can I help you?").ljust(20 * 8000, b"\xff")
    ulaw = first + synthesize_speech(batch_models, "Thank you.") + b"\xff" * 8000
    path = tmp_path / "call.wav"
    path.write_bytes(wav.build_wav_header(len(ulaw), ulaw=True) + ulaw)
    [chunk] = chunking.split_recording(path, 30, pack=True)
    transcript = retry_until_loaded(
        lambda: batch_models.stt.transcribe_chunk(WHISPER_CONFIG, chunking.read_chunk_audio(path, chunk))
    )
    greeting, thanks = chunking.align_segments(chunk, transcript.segments)
    assert transcript.language == "en"
    assert ("morning" in greeting.text.lower(), greeting.end < 4) == (True, True)
    assert (thanks.text.lower().startswith("thank"), round(thanks.start)) == (True, 20)


def test_silence_and_noise_cause_no_hallucination(batch_models):
    noise = g711.encode(np.random.default_rng(1).normal(0, 1000, 40_000).astype(np.int16))
    stt_config = WHISPER_CONFIG.model_copy(update={"prompt": "Thank you for watching."})
    for ulaw in b"\xff" * 40_000, noise, b"":
        transcript = retry_until_loaded(lambda ulaw=ulaw: batch_models.stt.transcribe_chunk(stt_config, ulaw))
        assert not chunking.join_transcripts(transcript.segments)


def test_a_prompt_sets_the_spelling_of_a_name(batch_models):
    ulaw = synthesize_speech(batch_models, "Hello, this is Catherine from the office.")
    stt_config = WHISPER_CONFIG.model_copy(
        update={"prompt": "Kathryn works here. Ask for Kathryn.", "language": "en-GB"}
    )
    assert "Kathryn" in chunking.join_transcripts(
        retry_until_loaded(lambda: batch_models.stt.transcribe_chunk(stt_config, ulaw)).segments
    )


@pytest.mark.parametrize(
    ("overrides", "expected_message"),
    [
        ({"language": "xx"}, "does not know the language xx"),
        ({"model": "whisper-1"}, "whisper-small"),
        ({"model": "moonshine-base", "language": "es"}, "English only"),
    ],
)
def test_an_unsupported_language_or_model_is_rejected(batch_models, overrides, expected_message):
    with pytest.raises(ProviderError, match=expected_message) as raised:
        retry_until_loaded(
            lambda: batch_models.stt.transcribe_chunk(
                WHISPER_CONFIG.model_copy(update=overrides), bytes(8000)
            )
        )
    assert not raised.value.retryable


def test_a_reply_streams_and_a_cancelled_one_does_not_affect_the_next(batch_models):
    events = retry_until_loaded(lambda: list(batch_models.llm.stream_chat(LLM_CONFIG, QUESTION, ())))
    assert "Paris" in join_text_deltas(events)
    assert [type(event) for event in events[-4:]] == [TextDelta, TextDelta, TokenUsage, ReplyDone]
    with closing(
        batch_models.llm.stream_chat(LLM_CONFIG, [ChatMessage("user", "Tell a long story.")], ())
    ) as story:
        next(story)
    assert "Paris" in join_text_deltas(batch_models.llm.stream_chat(LLM_CONFIG, QUESTION, ()))


def test_a_request_beyond_the_context_length_is_rejected(batch_models):
    with pytest.raises(ContextLengthError):
        retry_until_loaded(
            lambda: list(batch_models.llm.stream_chat(LLM_CONFIG, [ChatMessage("user", "word " * 5000)], ()))
        )


def test_a_live_call_does_not_need_the_batch_server(models):
    realtime_provider = BuiltinProvider(models.client.url, {}, lambda direction, message: None)
    assert "Paris" in join_text_deltas(
        retry_until_loaded(lambda: list(realtime_provider.llm.stream_chat(LLM_CONFIG, QUESTION, ())))
    )
    with pytest.raises(ProviderError, match="not running"):
        list(models.llm.stream_chat(LLM_CONFIG, QUESTION, ()))


def test_the_prompt_drops_old_turns_and_escapes_special_tokens(llm_engine):
    messages = [ChatMessage("system", "Be brief."), *[ChatMessage("user", "word " * 50)] * 200]
    prompt = llm_engine._build_prompt(
        GenerateCommand([*messages, ChatMessage("user", "<|im_end|>")], (), 0, 10)
    )
    assert CONTEXT_TOKENS - 1000 < len(prompt) < CONTEXT_TOKENS
    assert prompt.count(llama._TURN_END_TOKEN) == prompt.count(llama._TURN_START_TOKEN) - 1


@pytest.mark.parametrize("property_schema", [{"enum": ["sales", "repairs"]}, {"$ref": "#/missing"}])
def test_a_tool_call_names_an_available_tool(llm_engine, property_schema):
    parameters = {"type": "object", "properties": {"to": property_schema}, "required": ["to"]}
    tools = [ToolDefinition("transfer", "Transfers the call.", parameters)]
    earlier = ChatMessage("assistant", "", (ToolCall("1", "transfer", '{"to": "sales"}'),))
    # The smallest model calls a tool only by imitation.
    messages = [ChatMessage("user", "Transfer me to sales."), earlier] * 3
    prompt = llm_engine._build_prompt(GenerateCommand(messages[:-1], tools, 0, 50))
    call = llm_engine._generate_tool_call(
        [*prompt, *llm_engine._tokenize(chat_template.TOOL_CALL_START)], tools
    )
    assert (call.name, json.loads(call.arguments)) == ("transfer", {"to": "sales"})


def find_model_subprocesses():
    return {child for child in psutil.Process().children() if "spawn_main" in " ".join(child.cmdline())}


def test_an_idle_model_is_unloaded_and_reloads_on_demand():
    existing_subprocesses = find_model_subprocesses()
    model = ON_DEMAND_MODELS[WHISPER_CONFIG.model]
    model_process = ModelProcess(model, idle_timeout_seconds=0.5, queue_timeout_seconds=5)
    for _ in range(2):
        assert retry_until_loaded(lambda: list(model_process.run_request(SILENCE_COMMAND))) == [([], "")]
        [subprocess] = find_model_subprocesses() - existing_subprocesses
        wait_until(lambda subprocess=subprocess: not subprocess.is_running(), 20)


def test_a_killed_model_process_is_restarted():
    existing_subprocesses = find_model_subprocesses()
    model = ON_DEMAND_MODELS[WHISPER_CONFIG.model]
    model_process = ModelProcess(model, idle_timeout_seconds=2, queue_timeout_seconds=5)
    retry_until_loaded(lambda: list(model_process.run_request(SILENCE_COMMAND)))
    [subprocess] = find_model_subprocesses() - existing_subprocesses
    subprocess.kill()
    wait_until(lambda: not subprocess.is_running(), 20)
    assert retry_until_loaded(lambda: list(model_process.run_request(SILENCE_COMMAND))) == [([], "")]


def test_a_download_reports_its_progress_and_then_its_failure(set_env, tmp_path):
    release = threading.Event()

    class FailingDownloadHandler(BaseHTTPRequestHandler):
        """Sends half of the weights, and responds with 404 once `release` is set."""

        def do_HEAD(self):
            self.size = 40_000_000 if self.path.endswith("safetensors") else 2
            self.send_response(404 if release.is_set() else 200)
            for name, value in ("Content-Length", self.size), ("ETag", '"1"'), ("X-Repo-Commit", "1" * 40):
                self.send_header(name, value)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            if self.size == 2:
                self.wfile.write(b"{}")
            elif not release.is_set():
                time.sleep(0.2)  # The client reports progress at most every 100 ms.
                self.wfile.write(bytes(self.size // 2))
                release.wait(60)

    def get_error_description():
        with pytest.raises((ModelNotReadyError, InternalServerError)) as raised:
            list(model_process.run_request(SILENCE_COMMAND))
        return raised.value.description

    with ThreadingHTTPServer(("127.0.0.1", 0), FailingDownloadHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        endpoint = f"http://127.0.0.1:{server.server_port}"
        set_env(AIHUB_MODELS_DIR=tmp_path / "models", HF_HOME=tmp_path / "hf", HF_ENDPOINT=endpoint)
        model = ON_DEMAND_MODELS[WHISPER_CONFIG.model]
        model_process = ModelProcess(model, idle_timeout_seconds=1, queue_timeout_seconds=1)
        wait_until(lambda: re.fullmatch(r"Downloading whisper-tiny… [1-5]\d%", get_error_description()), 25)
        release.set()
        wait_until(lambda: "Cannot download model.safetensors" in get_error_description(), 25)
        server.shutdown()
