"""Places calls to the running hub's demo agent, and classifies the agent's action on each."""

import statistics
from collections.abc import Iterable
from typing import NamedTuple

import yaml

from benchmarks.softphone_calls import place_calls
from cli.supervisor import demo_tenant
from hub.db.tables import CallRow
from hub.services.calls import queries as call_queries
from hub.services.knowledge.chunking import iter_article_chunks
from workers.models.retrieval_bot import responses

_ARTICLES = yaml.safe_load(demo_tenant.DEMO_TENANT_FILE.read_text())["knowledge"]
_TITLES_BY_CHUNK = {
    chunk.text: article["title"] for article in _ARTICLES for chunk in iter_article_chunks(article["text"])
}


class DemoCallResult(NamedTuple):
    transcript: str
    action: str  # An article's title, a transfer number, "hang up", "decline", or else the reply's text.
    latency: float | None


def call_demo_agent(utterances: Iterable[bytes], concurrency: int) -> list[DemoCallResult]:
    return place_calls(
        "demo", "700", utterances, _evaluate_call, concurrency=concurrency, agent_speaks_first=True
    )


def format_latency_summary(results: list[DemoCallResult]) -> str:
    seconds = [result.latency for result in results if result.latency is not None]
    deciles = statistics.quantiles(seconds, n=10, method="inclusive")
    return f"Response latency: p50 {deciles[4]:.2f} s, p90 {deciles[8]:.2f} s, of {len(seconds)} calls."


def _evaluate_call(call: CallRow) -> DemoCallResult:
    _greeting, *utterances = call_queries.list_utterances(call.legs[0])
    transcript = " ".join(utterance.text for utterance in utterances if utterance.speaker == "caller")
    replies = [utterance for utterance in utterances if utterance.speaker == "agent"]
    reply_text = replies[-1].text if replies else "(nothing)"
    latency = replies[-1].delay if replies else None
    if call.transferred_to or call.disconnected_by == "agent":
        return DemoCallResult(transcript, call.transferred_to or "hang up", latency)
    return DemoCallResult(
        transcript,
        "decline"
        if reply_text.startswith(responses.NO_ANSWER)
        else _TITLES_BY_CHUNK.get(reply_text, reply_text),
        latency,
    )
