"""Adding what a PBX reports about a call to its CDR."""

from dataclasses import asdict
from operator import itemgetter

from sqlalchemy import update

from hub.cdr.events import NoteEvent
from hub.cluster import call_contexts
from hub.db.engine import open_session
from hub.db.tables import CallRow


def record_pbx_report(context: call_contexts.CallContext, call_update: call_contexts.PbxCallUpdate) -> None:
    """Store `call_update`, and apply it to the CDR if the call is ingested. Raises `RedisError`."""
    context.apply_update(call_update)
    if call_id := context.get_result().call:
        apply_pbx_annotations(call_id)


def apply_pbx_annotations(call_id: str) -> None:
    """Copy the call's annotations from Redis into its CDR. Raises `RedisError`.

    This runs after each report and after ingestion, and is idempotent, so either may come first.
    """
    context = call_contexts.find_call_context(call_id)
    annotations = context.list_annotations() if context else []
    if not annotations:
        return
    with open_session() as session, session.begin():
        # A no-op UPDATE locks the row on both databases, so that concurrent reports cannot overwrite each
        # other.
        session.execute(update(CallRow).filter_by(id=call_id).values(seconds=CallRow.seconds))
        if not (call := session.get(CallRow, call_id)):
            return
        for annotation in annotations:
            offset_seconds = max(0, round(annotation.at - call.started_at.timestamp(), 2))
            note = asdict(NoteEvent(at=offset_seconds, text=annotation.text))
            if not call.legs:
                call.log = call.log if note in call.log else [*call.log, note]
                continue
            leg = next(
                (candidate for candidate in reversed(call.legs) if candidate.start <= offset_seconds),
                call.legs[0],
            )
            if note not in leg.log:
                leg.log = [leg.log[0], *sorted([*leg.log[1:], note], key=itemgetter("at"))]
