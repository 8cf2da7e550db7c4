"""Usage metering, which is the same for every vendor."""

import pytest

from hub.cdr.usage_counter import LimitExceededError, UsageCounter, UsageSource
from hub.core.errors import ProviderError
from hub.providers.base import AiProvider, ProviderInfo
from hub.providers.events import ChatMessage, ReplyDone, TextDelta, TokenUsage
from hub.providers.google_realtime import server_events
from hub.providers.llm import BaseLlm
from hub.providers.openai.server_events import OpenAIServerEventParser
from hub.providers.stt import BaseStt
from hub.schema.model_configs import BatchSttConfig, LlmConfig

SOURCE = UsageSource("Main", "plain", "small")
CHAT_REQUEST = LlmConfig(provider="Main", model="small"), [ChatMessage("user", "x" * 40)], ()


class StubLlm(BaseLlm):
    events = TextDelta("12345678"), TextDelta("9"), TokenUsage(20, 10), ReplyDone()

    def stream_chat(self, config, messages, tools):
        yield from self.events


class StubStt(BaseStt):
    def transcribe(self, config, ulaw):
        if not any(ulaw):
            raise ProviderError("Refused.")
        return "Hello."


class StubProvider(AiProvider):
    info = ProviderInfo(key="plain", label="Plain", scopes=())
    stt_class = StubStt
    llm_class = StubLlm


@pytest.fixture
def usage_counter():
    return UsageCounter()


@pytest.fixture
def provider(usage_counter):
    return StubProvider("", {}).with_metering("Main", usage_counter)


def test_the_reported_count_replaces_the_estimate(provider, usage_counter):
    events = provider.llm.stream_chat(*CHAT_REQUEST)
    next(events)
    assert usage_counter.drain() == [(SOURCE, {"input_tokens": 10, "output_tokens": 2})]
    list(events)
    assert usage_counter.drain() == [(SOURCE, {"input_tokens": 10, "output_tokens": 8})]


def test_tokens_are_estimated_without_a_reported_count(provider, usage_counter, monkeypatch):
    monkeypatch.setattr(StubLlm, "events", (TextDelta("123456789"), ReplyDone()))
    list(provider.llm.stream_chat(*CHAT_REQUEST))
    assert usage_counter.drain() == [(SOURCE, {"input_tokens": 10, "output_tokens": 3})]


def test_audio_is_counted_once_and_not_for_a_rejected_request(provider, usage_counter):
    config = BatchSttConfig(provider="Main", model="small")
    provider.stt.transcribe_chunk(config, b"\x01" * 12_000)
    with pytest.raises(ProviderError):
        provider.stt.transcribe_chunk(config, bytes(8000))
    assert usage_counter.drain() == [(SOURCE, {"milliseconds": 1500})]


def test_the_spending_limit_stops_a_request_before_it_is_sent(provider, usage_counter):
    usage_counter.limit_error = LimitExceededError()
    with pytest.raises(LimitExceededError, match="spending limit"):
        next(provider.llm.stream_chat(*CHAT_REQUEST))


def test_audio_tokens_are_counted_separately():
    usage = {"input_tokens": 132, "output_tokens": 121}
    usage |= {"input_token_details": {"audio_tokens": 13}, "output_token_details": {"audio_tokens": 91}}
    parser = OpenAIServerEventParser()
    response = {"id": "r", "usage": usage}
    messages = [{"type": f"response.{step}", "response": response} for step in ("created", "done")]
    assert TokenUsage(119, 30, 13, 91) in [
        event for message in messages for event in parser.parse_event(message)
    ]

    token_details = [{"modality": "TEXT", "tokenCount": 100}, {"modality": "AUDIO", "tokenCount": 25}]
    usage = {"promptTokenCount": 125, "promptTokensDetails": token_details, "thoughtsTokenCount": 7}
    usage |= {"responseTokenCount": 25, "responseTokensDetails": token_details[1:]}
    assert server_events._parse_usage(usage) == TokenUsage(100, 7, 25, 25)


def test_out_of_range_counts_are_clamped():
    assert TokenUsage.from_totals(-5, 10**30, 3, None) == TokenUsage(0, 10**8)
