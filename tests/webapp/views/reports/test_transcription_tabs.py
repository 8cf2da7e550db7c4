"""A call's transcript and summary: requests, progress polling and downloads."""

from io import BytesIO

import av
import pytest
from sqlalchemy import delete

from hub.db.tables import CallRow, JobRow
from hub.services.jobs import queue as job_queue
from tests.support.factories import routed_calls, sample_data, transcribed_calls

CALLS_API_PATH = "/api/v1/tenants/acme/calls"
SUBTITLE_MARKUP = "<b>a</b> {\\an8} & b\n\n2\n00:00:05,000 --> 00:00:06,000"


@pytest.fixture
def call_id(app, tenant_scope):
    sample_data.enable_call_transcription(tenant_scope)
    return transcribed_calls.create_transcribed_call(tenant_scope)


def list_job_kinds(tenant_scope):
    return [job.kind for job in job_queue.list_jobs(tenant_scope, "transcript", "summary")]


def test_transcript_is_requested_once_and_polled_until_complete(
    any_database, tenant_admin_client, tenant_scope, session, call_id
):
    path = f"/t/acme/calls/{call_id}"
    assert tenant_admin_client.get_page(path).get_texts(".call-tab button") == ["Request Transcript"]
    _, page = (tenant_admin_client.post_action(f"{path}/transcription") for _ in range(2))
    assert list_job_kinds(tenant_scope) == ["transcript"]
    assert page.get_text(".call-tab") == "Waiting for its turn."
    poll_path = page.select(".job")[0]["hx-get"]
    assert tenant_admin_client.get_page(poll_path).status == 204
    transcribed_calls.update_jobs(session, "transcript", progress="2 of 5 pieces")
    assert tenant_admin_client.get_page(poll_path).get_text(".job") == "2 of 5 pieces"
    transcribed_calls.update_jobs(session, "transcript", due_at=None, error_message="<b>No key")
    assert (
        tenant_admin_client.get_page(poll_path).get_text(".call-tab")
        == "The transcript could not be made. <b>No key Retry"
    )
    assert tenant_admin_client.post_action(f"{path}/transcription").select(".job")
    session.execute(delete(JobRow))
    transcribed_calls.create_transcript(tenant_scope, call_id)
    assert (
        tenant_admin_client.get_page(poll_path).get_text(".transcript") == "No speech was found in this call."
    )
    assert tenant_admin_client.post_action(f"{path}/transcription").status == 200
    assert (
        tenant_admin_client.get_page(f"{path}?tab=summary").get_text(".call-tab")
        == "Nothing was said on this call."
    )
    assert list_job_kinds(tenant_scope) == []


def test_a_summary_shows_the_progress_of_the_transcript_that_it_needs(
    tenant_admin_client, api, tenant_scope, session, call_id
):
    responses = [api.post(f"{CALLS_API_PATH}/{call_id}/summary") for _ in range(2)]
    assert [(response.status_code, response.json["state"]) for response in responses] == [
        (202, "working")
    ] * 2
    assert list_job_kinds(tenant_scope) == ["transcript", "summary"]
    transcribed_calls.update_jobs(session, "transcript", progress="1 of 2 pieces")
    assert api.get(f"{CALLS_API_PATH}/{call_id}").json["progress"]["summary"]["progress"] == "1 of 2 pieces"
    session.execute(delete(JobRow))
    transcribed_calls.create_summary(tenant_scope, call_id, "<i>Short</i>\n\nAnd sweet")
    assert tenant_admin_client.get_page(f"/t/acme/calls/{call_id}?tab=summary").get_texts(".summary p") == [
        "<i>Short</i>",
        "And sweet",
    ]
    assert api.post(f"{CALLS_API_PATH}/{call_id}/summary").status_code == 200
    assert api.get(f"{CALLS_API_PATH}/{call_id}").json["summary"]["text"].endswith("And sweet")


@pytest.mark.parametrize(
    ("options", "action", "reason"),
    [
        ({"disable_on_demand": True}, "transcription", "Transcription on demand is switched off."),
        ({"disable_on_demand": True}, "summary", "Transcription on demand is switched off."),
        ({"provider": ""}, "transcription", "Call transcription is not set up."),
        ({"generation": "disabled"}, "summary", "Summaries are switched off."),
    ],
)
def test_the_options_are_enforced(tenant_admin_client, api, tenant_scope, call_id, options, action, reason):
    sample_data.enable_call_transcription(tenant_scope, **options)
    assert not tenant_admin_client.get_page(f"/t/acme/calls/{call_id}?tab={action}").select(
        f"form[action$={action}]"
    )
    assert reason in tenant_admin_client.post_action(f"/t/acme/calls/{call_id}/{action}").html
    assert api.post(f"{CALLS_API_PATH}/{call_id}/{action}").json["error"] == {
        "status": 409,
        "message": reason,
    }
    assert list_job_kinds(tenant_scope) == []


def test_admin_can_retry_an_automatic_transcript_with_on_demand_disabled(
    tenant_admin_client, tenant_scope, session
):
    sample_data.enable_call_transcription(tenant_scope, disable_on_demand=True, disable_automatic=False)
    path = f"/t/acme/calls/{transcribed_calls.create_transcribed_call(tenant_scope)}"
    transcribed_calls.update_jobs(session, "transcript", due_at=None, error_message="No key")
    assert tenant_admin_client.get_page(path).get_texts(".call-tab button") == ["Retry"]
    assert tenant_admin_client.post_action(f"{path}/transcription").select(".job")


@pytest.mark.parametrize("format", ["srt", "vtt"])
def test_subtitles_decode_to_the_original_text(api, tenant_scope, format):
    call_id = transcribed_calls.create_transcribed_call(
        tenant_scope, SUBTITLE_MARKUP, events=routed_calls.QUEUED_CALL_EVENTS
    )
    with av.open(BytesIO(api.get(f"{CALLS_API_PATH}/{call_id}/transcription?format={format}").data)) as file:
        packets = [packet for packet in file.demux() if packet.size]
        assert [(packet.pts, packet.duration) for packet in packets] == [
            (0, 1000),
            (5000, 2000),
            (8000, 2000),
        ]
        first_cue, _, last_cue = (packet.decode()[0].ass.decode().replace("\u2060", "") for packet in packets)
    assert "<b>a</b>" in first_cue
    assert first_cue.endswith("& b 2 00:00:05,000 --> 00:00:06,000")
    assert last_cue.endswith("One moment.")


def test_text_and_json_exports_include_the_agents_dialogue(tenant_admin_client, tenant_scope):
    call_id = transcribed_calls.create_transcribed_call(
        tenant_scope, SUBTITLE_MARKUP, events=routed_calls.QUEUED_CALL_EVENTS
    )
    path = f"/t/acme/calls/{call_id}/transcription"
    assert tenant_admin_client.client.get(path).text.splitlines()[-3:] == [
        f"[0:00] Caller: {' '.join(SUBTITLE_MARKUP.split())}",
        "[0:05] Caller: A person, please.",
        "[0:08] Agent: One moment.",
    ]
    segments = tenant_admin_client.client.get(f"{path}?format=json").json["segments"]
    assert [segment["text"] for segment in segments] == [SUBTITLE_MARKUP, "A person, please.", "One moment."]
    assert tenant_admin_client.get_page(f"{path}?format=doc").status == 400


def test_mono_recording_has_one_waveform_channel(tenant_admin_client, session, call_id):
    session.get(CallRow, call_id).waveform = {"caller": [5, 80], "agent": []}
    session.commit()
    page = tenant_admin_client.get_page(f"/t/acme/calls/{call_id}")
    assert page.get_texts(".channels > span") == ["Both"]
    assert len(page.select(".waveform path")) == 1
