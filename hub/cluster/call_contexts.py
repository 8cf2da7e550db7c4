"""Call contexts: the metadata that a PBX supplies for a call whose audio arrives as a raw stream.

The web process creates a context and issues single-use stream IDs for it. Any media node can redeem one,
and stores the outcome for the PBX to fetch. A context can have several streams, each with its own role and
result.
"""

import json
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BaseModel, BeforeValidator, Field
from redis.client import Pipeline

from hub.core.redis_client import get_redis
from hub.schema.base import ConfigModel, SingleLineStr

STREAM_ID_VALIDITY_SECONDS = 60
CONTEXT_TTL_SECONDS = 5 * 3600  # Longer than any call.
MAX_REQUESTS_PER_MINUTE = 1200  # Per tenant, counting stream IDs and updates.
MAX_ANNOTATIONS = 100
OUTCOME_TIMEOUT_SECONDS = 2
TWILIO_PATH = "/twilio"
TWILIO_STREAM_PARAMETER = "stream"
_POLL_INTERVAL_SECONDS = 0.02
_STREAM_KEY_TTL_SECONDS = 600  # Outlives the ID's validity, so that a late stream is reported to its tenant.
_WITHHELD_CALLER_IDS = ("", "anonymous", "private", "restricted", "unavailable", "unknown")

# A "talk" stream is bidirectional audio with the caller. The other roles are receive-only.
StreamRole = Literal["talk", "caller", "callee", "both"]


class ContextLimitError(Exception):
    """A rate or size limit of call contexts was exceeded. The message names the limit."""


class InvalidStreamIdError(Exception):
    """A stream ID is unknown, expired or already used. `tenant` is its tenant, if that is known."""

    def __init__(self, reason: str, tenant: str = "") -> None:
        super().__init__(reason)
        self.tenant = tenant


def _parse_presentation(value: Any) -> Any:
    """Convert a value of Asterisk's CALLERID(num-pres) to whether the number is withheld."""
    if isinstance(value, str) and value.startswith(("allowed", "prohib", "unavailable")):
        return not value.startswith("allowed")
    return value


# Truncated instead of rejected: the caller controls the value, and must not be able to fail the request.
CallerIdStr = Annotated[str, BeforeValidator(lambda text: text[:200] if isinstance(text, str) else text)]


class CallMetadata(ConfigModel):
    callee: SingleLineStr = Field(min_length=1)
    caller: CallerIdStr = ""
    private: Annotated[bool, BeforeValidator(_parse_presentation)] = False
    diverted_from: CallerIdStr = ""
    queue: SingleLineStr = ""
    reference: SingleLineStr = ""  # The PBX's own ID for the call.

    def mask_withheld_caller(self) -> Self:
        """Return the metadata with `caller` set to "anonymous" if the caller ID is private or withheld."""
        is_withheld = self.private or self.caller.lower() in _WITHHELD_CALLER_IDS
        return self.model_copy(update={"caller": "anonymous", "private": True}) if is_withheld else self


class PassiveCallMetadata(CallMetadata):
    """The metadata of a call that the hub only transcribes."""

    answered_by: SingleLineStr = ""
    live_transcription: SingleLineStr = ""
    outgoing: bool = False  # Whether the stream is tapped from the callee's channel, not the caller's.


class PbxCallUpdate(ConfigModel):
    """A change in a call's state that the PBX reports. A field that is None has not changed."""

    queue: SingleLineStr | None = None
    answered_by: SingleLineStr | None = None
    held: bool | None = None
    ended: bool | None = None

    def iter_annotation_texts(self) -> Iterator[str]:
        if self.queue:
            yield f"The phone system reports the queue {self.queue}."
        if self.answered_by:
            yield f"The phone system reports that {self.answered_by} answered."


class PbxAnnotation(BaseModel):
    """A note about a PBX update, to be added to the CDR."""

    text: str
    at: float = Field(default_factory=time.time)


class StreamResult(BaseModel):
    outcome: Literal["waiting", "active", "completed", "failed", "transfer"]
    transfer_to: str | None = None
    reason: str = ""
    call: str | None = None  # The ID of the CDR.


class CallContext(NamedTuple):
    """A handle to a call context in Redis. Every method may raise RedisError."""

    tenant: str
    id: str

    @classmethod
    def create(
        cls, tenant: str, metadata: CallMetadata, role: StreamRole = "talk"
    ) -> tuple[CallContext, str]:
        """Create a context. Return it with the ID of its first stream, which has `role`."""
        context = cls(tenant, uuid.uuid4().hex)
        return context, context.issue_stream_id(role, facts=metadata.mask_withheld_caller().model_dump_json())

    @property
    def redis_key(self) -> str:
        return f"context:{self.tenant}:{self.id}"

    @property
    def exists(self) -> bool:
        return bool(get_redis().hexists(self.redis_key, "facts"))

    def get_metadata(self) -> PassiveCallMetadata:
        return PassiveCallMetadata.model_validate_json(get_redis().hget(self.redis_key, "facts") or "")

    def issue_stream_id(self, role: StreamRole, **fields: str) -> str:
        """Issue a single-use stream ID that is valid for STREAM_ID_VALIDITY_SECONDS, and store `fields`."""
        self._enforce_rate_limit()
        stream = ContextStream(str(uuid.uuid4()), self, role)
        self.write_fields(fields | {role: stream.id})
        get_redis().set(f"stream:{stream.id}", f"{self.tenant} {self.id} {role}", ex=_STREAM_KEY_TTL_SECONDS)
        return stream.id

    def apply_update(self, update: PbxCallUpdate) -> None:
        """Store `update` and its annotations. Raise ContextLimitError if a limit is exceeded."""
        self._enforce_rate_limit()
        annotations = [PbxAnnotation(text=text).model_dump_json() for text in update.iter_annotation_texts()]
        if annotations:
            key = f"{self.redis_key}:remarks"
            if get_redis().llen(key) >= MAX_ANNOTATIONS:
                raise ContextLimitError(
                    f"A call takes {MAX_ANNOTATIONS} reports of queues and of who answered."
                )
            with _pipeline_with_ttl(key) as pipeline:
                pipeline.rpush(key, *annotations)
        self.write_fields({name: str(value) for name, value in update.model_dump(exclude_none=True).items()})

    def list_annotations(self) -> list[PbxAnnotation]:
        return [
            PbxAnnotation.model_validate_json(annotation_json)
            for annotation_json in get_redis().lrange(f"{self.redis_key}:remarks", 0, -1)
        ]

    def get_result(self) -> StreamResult:
        """Return the result of the latest "talk" stream, or of the receive-only streams if there is none."""
        talk_stream_id = get_redis().hget(self.redis_key, "talk")
        result_json = get_redis().hget(
            self.redis_key, f"result:{talk_stream_id!s}" if talk_stream_id else "listened"
        )
        return (
            StreamResult.model_validate_json(result_json) if result_json else StreamResult(outcome="waiting")
        )

    def wait_for_outcome(self) -> StreamResult:
        """Return the final result, after the stream has closed.

        If the PBX closed the stream, the node may not have stored the result yet, so this polls for up to
        OUTCOME_TIMEOUT_SECONDS.
        """
        deadline = time.monotonic() + OUTCOME_TIMEOUT_SECONDS
        result = self.get_result()
        while result.outcome == "active" and time.monotonic() < deadline:
            time.sleep(_POLL_INTERVAL_SECONDS)
            result = self.get_result()
        if result.outcome == "waiting":
            return StreamResult(outcome="failed", reason="The stream did not reach the hub.")
        if result.outcome == "active":
            return StreamResult(outcome="failed", reason="The media node left no outcome.", call=result.call)
        return result

    def claim_node(self, node_name: str) -> str:
        """Assign the passive call to `node_name` unless it is already assigned. Return the owning node."""
        get_redis().hsetnx(self.redis_key, "node", node_name)
        return str(get_redis().hget(self.redis_key, "node"))

    def write_fields(self, fields: dict[Any, str]) -> None:
        if fields:
            with _pipeline_with_ttl(self.redis_key) as pipeline:
                pipeline.hset(self.redis_key, mapping=fields)

    def _enforce_rate_limit(self) -> None:
        key = f"context-requests:{self.tenant}:{int(time.time() // 60)}"
        get_redis().set(key, 0, ex=120, nx=True)
        if get_redis().incr(key) > MAX_REQUESTS_PER_MINUTE:
            raise ContextLimitError(
                f"A tenant has {MAX_REQUESTS_PER_MINUTE:,} stream IDs and reports in a minute."
            )


class ContextStream(NamedTuple):
    """One audio stream of a call context."""

    id: str
    context: CallContext
    role: str

    @classmethod
    def redeem(cls, stream_id: str) -> ContextStream:
        """Consume `stream_id` atomically, so that only one of several concurrent nodes succeeds.

        Raise InvalidStreamIdError if it is unknown, expired or already used.
        """
        stream_key = f"stream:{stream_id}"
        stream_record = get_redis().get(stream_key)
        if not stream_record:
            raise InvalidStreamIdError(
                "The hub does not know this stream ID. Get one from the call-context API."
            )
        tenant, context_id, role = str(stream_record).split()
        context = CallContext(tenant, context_id)
        age_seconds = _STREAM_KEY_TTL_SECONDS - get_redis().ttl(stream_key)
        if age_seconds > STREAM_ID_VALIDITY_SECONDS:
            raise InvalidStreamIdError(
                f"The stream ID is more than {STREAM_ID_VALIDITY_SECONDS} seconds old.", tenant
            )
        active_result = StreamResult(outcome="active").model_dump_json()
        if not get_redis().hsetnx(context.redis_key, f"result:{stream_id}", active_result):
            raise InvalidStreamIdError("The stream ID has been used. Each works once.", tenant)
        return cls(stream_id, context, role)

    def mark_started(self, call_id: str) -> None:
        """Link the CDR `call_id` to this stream's context, and mark the stream as active."""
        get_redis().set(
            f"context-of:{call_id}", f"{self.context.tenant} {self.context.id}", ex=CONTEXT_TTL_SECONDS
        )
        self.store_result(StreamResult(outcome="active", call=call_id))

    def store_result(self, result: StreamResult) -> None:
        name = f"result:{self.id}" if self.role == "talk" else "listened"
        self.context.write_fields({name: result.model_dump_json()})


@contextmanager
def _pipeline_with_ttl(key: str) -> Iterator[Pipeline]:
    """Yield a transaction pipeline that also resets the TTL of `key`, and execute it after the block."""
    with get_redis().pipeline() as pipeline:
        yield pipeline
        pipeline.expire(key, CONTEXT_TTL_SECONDS)
        pipeline.execute()


def find_call_context(call_id: str) -> CallContext | None:
    context_ids = get_redis().get(f"context-of:{call_id}")
    return CallContext(*str(context_ids).split()) if context_ids else None


def erase_number_from_contexts(tenant: str, matches_number: Callable[[str], bool]) -> None:
    """Erase the values and annotations that `matches_number` accepts from the contexts of `tenant`.

    The contexts themselves remain, because their calls may still be active.
    """
    for key in get_redis().scan_iter(f"context:{tenant}:*", count=1000):
        if key.endswith(":remarks"):
            _delete_matching_annotations(key, matches_number)
        else:
            _erase_matching_fields(CallContext(tenant, key.rpartition(":")[2]), matches_number)


def _delete_matching_annotations(key: str, matches_number: Callable[[str], bool]) -> None:
    for annotation_json in get_redis().lrange(key, 0, -1):
        if matches_number(json.loads(annotation_json)["text"]):
            get_redis().lrem(key, 0, str(annotation_json))


def _erase_matching_fields(context: CallContext, matches_number: Callable[[str], bool]) -> None:
    def erase_value(value: Any) -> Any:
        return "erased" if isinstance(value, str) and matches_number(value) else value

    fields: Any = get_redis().hgetall(context.redis_key)
    changes = {}
    for name, text in fields.items():
        if name in ("facts", "listened") or name.startswith("result:"):
            document = json.loads(text)
            erased_document = {key: erase_value(value) for key, value in document.items()}
            if erased_document != document:
                changes[name] = json.dumps(erased_document)
        elif name in PbxCallUpdate.model_fields and matches_number(text):
            changes[name] = erase_value(text)
    context.write_fields(changes)


def get_merged_updates(contexts: Sequence[CallContext]) -> list[PbxCallUpdate]:
    """Return, for each of `contexts`, the latest value of every field that the PBX has reported."""
    field_names = list(PbxCallUpdate.model_fields)
    with get_redis().pipeline(transaction=False) as pipeline:
        for context in contexts:
            pipeline.hmget(context.redis_key, field_names)
        return [
            PbxCallUpdate.model_validate(dict(zip(field_names, values, strict=True)))
            for values in pipeline.execute()
        ]
