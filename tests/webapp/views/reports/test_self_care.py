"""Self care: what the owner of an extension, a colleague and another tenant's user can access."""

import pytest
from sqlalchemy import select

from hub.cdr.events import CallEndedEvent, LegAnsweredEvent, LegStartedEvent
from hub.db.tables import JobRow, PassageRow, TranscriptRow
from hub.services.jobs import queue as job_queue
from tests.support.factories import routed_calls, sample_data, transcribed_calls
from tests.support.lookups import find_resource_row

MY_CALLS_PATH = "/t/acme/my-calls"
VOICEMAIL_PATH = "/t/acme/voicemail"
DOWNLOAD_SUFFIXES = ("recording", "transcription", "transcription?format=srt")


@pytest.fixture
def end_user_client(create_client, tenant_scope, tenants):
    """Sign in the owner of 201. `colleague` owns 202, and `outsider` owns the other tenant's 201."""
    sample_data.enable_call_transcription(tenant_scope, allow_in_self_care=True)
    routed_calls.create_extension(tenant_scope, "201", owner="clerk")
    transcribed_calls.create_end_user(tenant_scope, "colleague", "202")
    transcribed_calls.create_end_user(tenants["other"], "outsider", "201")
    return create_client("clerk")


def list_call_ids(web_client, query="", path=MY_CALLS_PATH):
    links = web_client.get_page(f"{path}?{query}").select("tbody a")
    return [link["href"].rpartition("/")[2].partition("?")[0].partition("#")[0] for link in links]


def get_access_statuses(web_client, path):
    action_pages = (web_client.post_action(f"{path}/{action}") for action in ("transcription", "summary"))
    return [
        page.status
        for page in (
            *(web_client.get_page(f"{path}/{suffix}") for suffix in DOWNLOAD_SUFFIXES),
            *action_pages,
        )
    ]


def test_only_the_extensions_owner_finds_and_opens_a_call(
    any_database, end_user_client, create_client, tenant_scope
):
    call_id = transcribed_calls.create_transcribed_call(tenant_scope, "A refund")
    transcribed_calls.create_transcribed_call(tenant_scope, "A refund", test=True)
    assert list_call_ids(end_user_client) == list_call_ids(end_user_client, "q=refund") == [call_id]
    assert list_call_ids(end_user_client, "test=true") == []
    assert end_user_client.client.get(f"{MY_CALLS_PATH}/{call_id}/recording").data.startswith(b"RIFF")
    for username, path in (("colleague", MY_CALLS_PATH), ("outsider", "/t/other/my-calls")):
        web_client = create_client(username)
        assert (
            list_call_ids(web_client, "q=refund", path)
            == list_call_ids(web_client, "extension=201", path)
            == []
        )
        assert {
            web_client.get_page(f"{path}/{call_id}").status,
            *get_access_statuses(web_client, f"{path}/{call_id}"),
        } == {404}
    assert job_queue.list_jobs(tenant_scope, "summary") == []
    assert (
        end_user_client.post_action(f"{MY_CALLS_PATH}/{call_id}/summary").get_text(".job")
        == "Waiting for its turn."
    )


def test_home_lists_only_the_owners_calls_and_new_messages(end_user_client, create_client, tenant_scope):
    call_id = transcribed_calls.create_transcribed_call(tenant_scope)
    new_id = routed_calls.create_voicemail("acme", "201")
    heard_id = routed_calls.create_voicemail("acme", "201")
    end_user_client.post_action(f"{VOICEMAIL_PATH}/{heard_id}/mark")
    message_ids, call_ids = (
        {link["href"].rpartition("/")[2] for link in card.select("li a")}
        for card in end_user_client.get_page("/t/acme/").select("section.card")
    )
    assert message_ids == {new_id}
    assert call_ids == {call_id, new_id, heard_id}
    assert not create_client("colleague").get_page("/t/acme/").select("section.card li a")


def test_call_page_reports_an_empty_voicemail(end_user_client):
    silent_id = routed_calls.create_voicemail("acme", "201", voicemail_audio=b"\xff" * 16_000)
    assert "No message was left" in end_user_client.get_page(f"{MY_CALLS_PATH}/{silent_id}").get_text()


def test_search_result_links_to_the_matching_line(end_user_client, tenant_scope):
    transcribed_calls.create_transcribed_call(tenant_scope, "Hello", "A refund, by e-mail & post")
    [link] = end_user_client.get_page(f"{MY_CALLS_PATH}?q=refund").select("tbody a")
    assert link["href"].endswith("#:~:text=A%20refund%2C%20by%20e%2Dmail%20%26%20post")


def test_calls_stay_with_their_owner_when_a_number_is_reassigned(
    end_user_client, create_client, tenant_scope
):
    call_id = transcribed_calls.create_transcribed_call(tenant_scope, "Hello")
    routed_calls.create_extension(tenant_scope, "301", find_resource_row(tenant_scope, "201"), owner="clerk")
    routed_calls.create_extension(
        tenant_scope, "201", find_resource_row(tenant_scope, "202"), owner="colleague"
    )
    assert list_call_ids(end_user_client, "q=hello") == [call_id]
    assert list_call_ids(create_client("colleague")) == []


def test_transcripts_are_hidden_unless_allowed_in_self_care(any_database, end_user_client, tenant_scope):
    sample_data.enable_call_transcription(tenant_scope)
    call_id = transcribed_calls.create_summary(
        tenant_scope, transcribed_calls.create_transcribed_call(tenant_scope, "A refund"), "Money"
    )
    assert list_call_ids(end_user_client, "q=refund") == list_call_ids(end_user_client, "q=money") == []
    assert not end_user_client.get_page(f"{MY_CALLS_PATH}/{call_id}?tab=summary").select(".call-tab")
    assert end_user_client.client.get(f"{MY_CALLS_PATH}/{call_id}/recording").status_code == 200
    assert end_user_client.get_page(f"{MY_CALLS_PATH}/{call_id}/transcription").status == 403
    new_id = transcribed_calls.create_transcribed_call(tenant_scope)
    assert {
        end_user_client.post_action(f"{MY_CALLS_PATH}/{new_id}/{action}").status
        for action in ("transcription", "summary")
    } == {403}
    assert job_queue.list_jobs(tenant_scope, "transcript", "summary") == []


def test_admin_only_details_are_hidden(end_user_client, tenant_scope, session):
    events = [
        *sample_data.AGENT_CALL_EVENTS[:8],
        *routed_calls.QUEUED_CALL_EVENTS[1:3],
        *routed_calls.QUEUED_CALL_EVENTS[6:],
    ]
    call_id = transcribed_calls.create_transcribed_call(tenant_scope, events=events, caller="anonymous")
    end_user_client.post_action(f"{MY_CALLS_PATH}/{call_id}/summary")
    transcribed_calls.update_jobs(session, "transcript", due_at=None, error_message="Vendor says no")
    paths = (
        call_id,
        f"{call_id}?tab=summary",
        *(f"{call_id}/transcription?format={format}" for format in ("txt", "json")),
    )
    html = (
        "".join(end_user_client.get_page(f"{MY_CALLS_PATH}/{path}").html for path in paths)
        + end_user_client.get_page(MY_CALLS_PATH).html
    )
    assert "Type your order" in html
    assert "could not be made" in html
    admin_only_texts = (
        "search_knowledge",
        "was held",
        "did not answer",
        "+15550100123",
        "event_first",
        "INVITE",
        "Vendor",
    )
    assert [text for text in admin_only_texts if text in html] == []
    assert {
        end_user_client.get_page(f"{MY_CALLS_PATH}/{call_id}?tab={tab}").status
        for tab in ("sip", "events", "network")
    } == {400}


@pytest.mark.parametrize(
    "later_events",
    [
        [LegAnsweredEvent(), LegStartedEvent(at=3, kind="voicemail", key="202", name="")],
        [LegStartedEvent(at=3, kind="extension", key="202", name=""), LegAnsweredEvent(at=3)],
    ],
    ids=["sent to a colleague's voicemail", "taken by a colleague"],
)
def test_call_taken_by_a_colleague_is_listed_without_its_content(
    any_database, end_user_client, create_client, tenant_scope, later_events
):
    ended_event = CallEndedEvent(
        at=9, outcome="answered", outcome_detail="extension", disconnected_by="caller"
    )
    call_id = transcribed_calls.create_summary(
        tenant_scope,
        transcribed_calls.create_transcribed_call(
            tenant_scope, "A secret", events=[routed_calls.DIRECT_CALL_EVENTS[0], *later_events, ended_event]
        ),
        "A secret",
    )
    assert list_call_ids(end_user_client) == [call_id]
    assert list_call_ids(end_user_client, "q=secret") == []
    assert "secret" not in end_user_client.get_page(f"{MY_CALLS_PATH}/{call_id}?tab=summary").html
    assert get_access_statuses(end_user_client, f"{MY_CALLS_PATH}/{call_id}") == [404, 403, 403, 403, 403]


def test_voicemail_is_readable_by_the_mailbox_owner_and_not_by_the_caller(
    any_database, end_user_client, create_client, tenant_scope
):
    call_id = transcribed_calls.create_transcribed_voicemail(
        tenant_scope, "202", "A <b>secret", extension="201"
    )
    colleague_client = create_client("colleague")
    assert list_call_ids(end_user_client) == [call_id]
    assert list_call_ids(end_user_client, "q=secret") == []
    assert list_call_ids(colleague_client, "q=secret") == [call_id]
    assert not end_user_client.get_page(f"{MY_CALLS_PATH}/{call_id}").select("audio")
    assert (
        end_user_client.get_page(f"{VOICEMAIL_PATH}/{call_id}/text").status
        == end_user_client.post_action(f"{VOICEMAIL_PATH}/{call_id}/retry").status
        == 404
    )
    assert end_user_client.get_page(f"{VOICEMAIL_PATH}?q=secret").get_texts(".message-text") == []
    assert colleague_client.get_page(f"{VOICEMAIL_PATH}?q=secret").get_texts(".message-text") == [
        "A <b>secret"
    ]
    assert colleague_client.get_page(f"{VOICEMAIL_PATH}?q=other").get_texts(".message-text") == []


def test_a_message_shows_its_progress_its_failure_or_no_speech(
    end_user_client, tenant_admin_client, tenant_scope, session
):
    silent_id = transcribed_calls.create_transcribed_voicemail(tenant_scope, "201")
    call_id = routed_calls.create_voicemail("acme", "201")
    assert (
        end_user_client.get_page(f"{VOICEMAIL_PATH}/{silent_id}/text").get_text("p")
        == "No speech was found in this message."
    )
    job_queue.ensure_job(tenant_scope, "voicemail_text", call_id, is_interactive=True)
    transcribed_calls.update_jobs(session, "voicemail_text", due_at=None, error_message="No key.")
    assert (
        end_user_client.get_page(f"{VOICEMAIL_PATH}/{call_id}/text").get_text("p")
        == "The message could not be transcribed."
    )
    assert "No key." in tenant_admin_client.get_page(VOICEMAIL_PATH).get_text()
    assert (
        end_user_client.post_action(f"{VOICEMAIL_PATH}/{call_id}/retry").get_text("[hx-get]")
        == "Transcribing. Waiting for its turn."
    )


def test_deleting_a_message_deletes_its_text_and_jobs(
    any_database, end_user_client, api, tenant_scope, session
):
    call_id = transcribed_calls.create_transcribed_voicemail(tenant_scope, "201", "A secret")
    for kind in ("voicemail_text", "voicemail_mail"):
        job_queue.ensure_job(tenant_scope, kind, call_id, is_interactive=True)
    session.commit()
    assert [item["text"] for item in api.get("/api/v1/tenants/acme/voicemail?q=secret").json["items"]] == [
        "A secret"
    ]
    end_user_client.post_action(f"{VOICEMAIL_PATH}/{call_id}/delete")
    assert session.scalar(select(TranscriptRow)) is session.scalar(select(JobRow)) is None
    assert not any(session.scalars(select(PassageRow.words)))
    assert api.get("/api/v1/tenants/acme/calls?q=secret").json["items"] == []
