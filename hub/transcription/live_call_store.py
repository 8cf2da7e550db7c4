"""The Redis store behind the Live Calls page. Media writes the calls and transcripts, and web polls them."""

from collections.abc import Iterable
from datetime import datetime

from pydantic import BaseModel

from hub.cdr.events import CallSide
from hub.cluster import leases
from hub.core.redis_client import get_redis
from hub.transcription.messages import CallParties

TRANSCRIPT_TTL_SECONDS = 5 * 3600  # Longer than any call.
ENDED_TRANSCRIPT_TTL_SECONDS = 60


class LiveCall(BaseModel):
    id: str
    started_at: datetime
    configuration: str
    parties: CallParties
    held: bool = False
    problem: str = ""  # The current provider or receiver error, if any.


class LiveUtterance(BaseModel):
    item_id: str
    speaker: CallSide
    text: str
    start: float
    finished: bool


def build_live_calls_key(tenant: str) -> str:
    return f"live-calls:{tenant}"


def list_live_calls(tenant: str) -> list[LiveCall]:
    """Return the calls of `tenant` that are being transcribed, newest first."""
    [call_leases] = leases.read_leases([build_live_calls_key(tenant)])
    calls = (LiveCall.model_validate_json(lease.value) for lease in call_leases.values())
    return sorted(calls, key=lambda call: call.started_at, reverse=True)


def get_live_transcript(tenant: str, call_id: str) -> list[LiveUtterance]:
    """Return a call's utterances by start time. They expire ENDED_TRANSCRIPT_TTL_SECONDS after its end."""
    utterances = map(
        LiveUtterance.model_validate_json, get_redis().hvals(_build_transcript_key(tenant, call_id))
    )
    return sorted(
        (utterance for utterance in utterances if utterance.text), key=lambda utterance: utterance.start
    )


def write_live_transcripts(changes: Iterable[tuple[str, str, dict[str, LiveUtterance], bool]]) -> None:
    """Store `changes`, each of which is `(tenant, call_id, changed utterances by item ID, has_ended)`."""
    with get_redis().pipeline(transaction=False) as pipeline:
        for tenant, call_id, utterances, has_ended in changes:
            key = _build_transcript_key(tenant, call_id)
            if utterances:
                pipeline.hset(
                    key,
                    mapping={
                        item_id: utterance.model_dump_json() for item_id, utterance in utterances.items()
                    },
                )
            pipeline.expire(key, ENDED_TRANSCRIPT_TTL_SECONDS if has_ended else TRANSCRIPT_TTL_SECONDS)
        pipeline.execute()


def delete_live_transcripts(tenant: str, call_ids: Iterable[str]) -> None:
    with get_redis().pipeline(transaction=False) as pipeline:
        for call_id in call_ids:
            pipeline.delete(_build_transcript_key(tenant, call_id))
        pipeline.execute()


def _build_transcript_key(tenant: str, call_id: str) -> str:
    return f"live-text:{tenant}:{call_id}"
