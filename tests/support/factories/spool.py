"""A factory for spooled calls, in the format that media processes write."""

from datetime import UTC, datetime

from hub.cdr.events import (
    AUDIO_FILES,
    CALL_EVENT_ADAPTER,
    EVENTS_FILE,
    AgentJoinedEvent,
    CallEndedEvent,
    CallStartedEvent,
    UtteranceEvent,
    VendorEvent,
)

AGENT_JOINED_EVENT = AgentJoinedEvent(
    slug="desk", name="Desk", engine="realtime", providers=["voice"], models=["large"]
)
CONVERSATION_EVENTS = (
    AGENT_JOINED_EVENT,
    VendorEvent(at=0.1, id="event-1", provider="voice", direction="received", message={"type": "hello"}),
    UtteranceEvent(at=2, until=3, speaker="agent", text="Nine to five."),
    UtteranceEvent(at=1, until=2, speaker="caller", text="When are you open?"),
    CallEndedEvent(at=4, outcome="answered", outcome_detail="voice_agent", disconnected_by="caller"),
)


def write_spooled_call(
    data_dir, id="call-1", entries=CONVERSATION_EVENTS, audio=(b"\x10" * 800, b"\xf0" * 400), **fields
):
    """Write a call to the spool in `data_dir` and return its directory. `fields` go to its start event."""
    defaults = {"tenant": "acme", "caller": "100", "callee": "700", "trunk": "pbx"}
    started = CallStartedEvent(id=id, **defaults | {"started_at": datetime(2027, 1, 2, tzinfo=UTC)} | fields)
    directory = data_dir / "spool" / "0" / f".{id}"
    directory.mkdir(parents=True)
    (directory / EVENTS_FILE).write_bytes(
        b"".join(CALL_EVENT_ADAPTER.dump_json(event) + b"\n" for event in (started, *entries))
    )
    for name, channel in zip(AUDIO_FILES, audio, strict=False):
        (directory / name).write_bytes(channel)
    return directory.rename(directory.with_name(id))
