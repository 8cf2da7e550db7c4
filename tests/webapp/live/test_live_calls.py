"""Live transcripts, during the call and after it is ingested."""

from hub.cdr.events import TranscriptGapEvent, TranscriptionStartedEvent, TranscriptSegmentEvent
from tests.support.factories import routed_calls, sample_data
from tests.support.live_pages import LIVE_CALLS_PATH, TRANSCRIBED_CALL_EVENTS, create_live_call

POLL_HEADERS = {"HX-Request": "true"}


def get_transcription(api, call_id):
    return api.get(f"/api/v1/tenants/acme/calls/{call_id}").json["transcription"]


def test_active_calls_show_text_and_errors_only_to_their_tenant(tenant_admin_client, create_client):
    assert "No call is being transcribed" in tenant_admin_client.get_page(LIVE_CALLS_PATH).get_text()
    create_live_call(error_message="The receiver cannot be reached.")
    for page in (
        tenant_admin_client.get_page(LIVE_CALLS_PATH),
        tenant_admin_client.get_page(f"{LIVE_CALLS_PATH}/c1"),
    ):
        assert page.get_text("main h2") == "+15550100123 → <i>Ann</i> ( 201 )"
        assert page.get_texts(".transcript p[dir=auto]") == [sample_data.ARABIC_TEXT]
        assert page.get_text(".notice-warning") == "The receiver cannot be reached."
    other_admin_client = create_client("stranger")
    assert not other_admin_client.get_page("/t/other/live-calls").select(".transcript")
    assert other_admin_client.get_page("/t/other/live-calls/c1").status == 404
    assert create_client("clerk").get_page(LIVE_CALLS_PATH).status == 403


def test_page_polls_until_the_call_is_ingested_and_then_links_to_it(tenant_admin_client):
    pending_response = tenant_admin_client.client.get(f"{LIVE_CALLS_PATH}/c1", headers=POLL_HEADERS)
    assert pending_response.status_code == 200
    assert "once it is filed" in pending_response.text
    call_id = sample_data.create_call("acme", TRANSCRIBED_CALL_EVENTS)
    link = f"/t/acme/calls/{call_id}?tab=transcription"
    ingested_response = tenant_admin_client.client.get(f"{LIVE_CALLS_PATH}/{call_id}", headers=POLL_HEADERS)
    assert ingested_response.status_code == 286
    assert link in ingested_response.text
    assert [anchor["href"] for anchor in tenant_admin_client.get_page(LIVE_CALLS_PATH).select("td a")] == [
        link
    ]


def test_the_pages_work_without_redis(tenant_admin_client, set_env, tmp_path):
    sample_data.create_call("acme", TRANSCRIBED_CALL_EVENTS)
    set_env(REDIS_URL=f"unix://{tmp_path}/none.sock")
    assert "Redis does not answer" in tenant_admin_client.get_page(f"{LIVE_CALLS_PATH}/c1").get_text()
    page = tenant_admin_client.get_page(LIVE_CALLS_PATH)
    assert "Redis does not answer" in page.get_text()
    assert page.get_texts("td a") == ["Open in the CDR"]


def test_transcript_is_stored_in_order_and_includes_late_events(api):
    late_events = [
        TranscriptSegmentEvent(at=8, until=9, speaker="callee", text="Bye\0"),
        TranscriptSegmentEvent(at=8, until=9, speaker="caller", text=""),
        TranscriptGapEvent(at=5.5, until=7),
    ]
    assert get_transcription(
        api, sample_data.create_call("acme", [*TRANSCRIBED_CALL_EVENTS, *late_events])
    ) == {
        "source": "live",
        "configuration": "Assist",
        "provider": "Ears",
        "model": "m-1",
        "language": "en",
        "redacted": False,
        "whole": False,
        "gaps": [{"start": 5.5, "end": 8}],
        "segments": [
            {"speaker": "callee", "start": 1, "end": 2.5, "text": "Hello <b>there</b>", "sentiment": None},
            {
                "speaker": "caller",
                "start": 3,
                "end": 5,
                "text": sample_data.ARABIC_TEXT,
                "sentiment": "NEGATIVE",
            },
            {"speaker": "callee", "start": 8, "end": 9, "text": "Bye\ufffd", "sentiment": None},
        ],
    }


def test_transcript_is_complete_only_if_the_call_ended(api):
    unfinished_events = [*routed_calls.DIRECT_CALL_EVENTS[:2], *routed_calls.LIVE_TRANSCRIPTION_EVENTS[:3]]
    assert get_transcription(
        api, sample_data.create_call("acme", [*unfinished_events, routed_calls.DIRECT_CALL_EVENTS[2]])
    )["whole"]
    assert not get_transcription(api, sample_data.create_call("acme", unfinished_events))["whole"]
    assert get_transcription(api, sample_data.create_call("acme", routed_calls.DIRECT_CALL_EVENTS)) is None


def test_call_log_synchronizes_the_transcript_with_the_recording(tenant_admin_client):
    path = f"/t/acme/calls/{sample_data.create_call('acme', TRANSCRIBED_CALL_EVENTS)}"
    page = tenant_admin_client.get_page(path)
    assert page.get_texts(".transcript li") == [
        "0:01 Callee Hello <b>there</b>",
        f"0:03 Caller Negative {sample_data.ARABIC_TEXT}",
        "0:06 Text may be missing from here until 0:08.",
    ]
    assert [(segment["data-at"], segment["data-until"]) for segment in page.select(".utterance")] == [
        ("1.0", "2.5"),
        ("3.0", "5.0"),
    ]
    assert tenant_admin_client.client.get(f"{path}/transcription").text.splitlines()[-3:] == [
        "[0:01] Callee: Hello <b>there</b>",
        f"[0:03] Caller: {sample_data.ARABIC_TEXT}",
        "[0:06] (text may be missing until 0:08)",
    ]


def test_redacted_call_warns_that_its_recording_is_not_redacted(tenant_admin_client):
    started_event = TranscriptionStartedEvent(
        configuration="Assist", provider="Ears", model="", language="en", redacted=True
    )
    events = [started_event, *routed_calls.LIVE_TRANSCRIPTION_EVENTS[1:3], routed_calls.DIRECT_CALL_EVENTS[2]]
    recorded_page, unrecorded_page = (
        tenant_admin_client.get_page(
            f"/t/acme/calls/{sample_data.create_call('acme', events, recorded_seconds=seconds)}"
        )
        for seconds in (9, 0)
    )
    assert "The recording's audio is not redacted." in recorded_page.get_text()
    assert "Redacted" in unrecorded_page.get_texts(".badge")
    assert not unrecorded_page.select(".notice-warning, button.seek")
