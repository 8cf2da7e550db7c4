"""Paths and factories for the tests of the live transcription pages."""

import time

from hub.cluster import leases
from hub.transcription import live_call_store
from hub.transcription.messages import CallParties
from tests.support.factories import routed_calls, sample_data

LIVE_TRANSCRIPTIONS_PATH = "/t/acme/live-transcriptions"
LIVE_CALLS_PATH = "/t/acme/live-calls"
TRANSCRIBED_CALL_EVENTS = [
    *routed_calls.DIRECT_CALL_EVENTS[:2],
    *routed_calls.LIVE_TRANSCRIPTION_EVENTS,
    routed_calls.DIRECT_CALL_EVENTS[2],
]


def create_live_call(call_id="c1", tenant="acme", error_message="", text=sample_data.ARABIC_TEXT):
    """Store an active call with one interim utterance in Redis, as a media node would."""
    parties = CallParties("+15550100123", "600", "Support", "201", "<i>Ann</i>")
    call = live_call_store.LiveCall(
        id=call_id,
        started_at=sample_data.NOON,
        configuration="Assist",
        parties=parties,
        problem=error_message,
    )
    leases.write_leases(
        [
            (
                live_call_store.build_live_calls_key(tenant),
                call_id,
                leases.Lease(call.model_dump_json(), time.time() + 60),
            )
        ]
    )
    utterance = live_call_store.LiveUtterance(
        item_id="1", speaker="caller", text=text, start=1, finished=False
    )
    live_call_store.write_live_transcripts([(tenant, call_id, {"1": utterance}, False)])
