"""Reports → Voicemail, on the page and in the API."""

from datetime import timedelta
from io import BytesIO

import av
import pytest

from hub.db.tables import Role, VoicemailRow, get_utc_now
from hub.services.accounts import users
from hub.services.audit.log import OPERATOR_ACTOR
from hub.services.tenant_config.transaction import edit_tenant_config
from tests.support.environment import get_stored_file_path
from tests.support.factories import routed_calls
from tests.support.lookups import find_resource_row, find_user_row, get_last_audit_entry
from tests.support.web_client import PASSWORD

VOICEMAIL_PATH = "/t/acme/voicemail"
API_PATH = "/api/v1/tenants/acme/voicemail"


@pytest.fixture
def voicemail_id(app, session, tenants):
    """Create a voicemail in each of three mailboxes, and provide the ID of the one for `clerk`.

    In acme, `clerk` owns 201 and `colleague` owns 202. The other tenant also has a 201.
    """
    account = users.UserAccount(name="Colleague", username="colleague", role=Role.END_USER)
    users.create_user(session, OPERATOR_ACTOR, account, tenants["acme"].tenant)
    users.change_password(session, find_user_row(session, "colleague"), PASSWORD)
    routed_calls.create_extension(tenants["acme"], "201", name="Ann", owner="clerk")
    routed_calls.create_extension(tenants["acme"], "202", owner="colleague")
    routed_calls.create_extension(tenants["other"], "201")
    routed_calls.create_voicemail("other", "201", caller="others")
    routed_calls.create_voicemail("acme", "202", caller="colleagues")
    return routed_calls.create_voicemail("acme", "201", caller="<b>clerks")


def list_callers(web_client, path=VOICEMAIL_PATH):
    return web_client.get_page(path).get_texts("tbody bdi.fw-medium, tbody a.fw-medium")


def test_each_user_is_shown_their_own_messages(create_client, voicemail_id):
    assert list_callers(create_client("owner")) == ["<b>clerks", "colleagues"]
    assert list_callers(create_client("clerk")) == ["<b>clerks"]
    assert list_callers(create_client("clerk"), f"{VOICEMAIL_PATH}?extension=202") == []
    assert list_callers(create_client("colleague")) == ["colleagues"]
    assert list_callers(create_client("stranger"), "/t/other/voicemail") == ["others"]


def test_only_admins_get_a_link_to_the_call(create_client, tenant_admin_client, voicemail_id):
    assert not create_client("clerk").get_page(VOICEMAIL_PATH).select("a[href*='/calls']")
    call_page = tenant_admin_client.get_page(
        tenant_admin_client.get_page(VOICEMAIL_PATH).select("tbody a[href*='/calls']")[0]["href"]
    )
    assert "Download the message (0:02)" in call_page.get_text(".route")


@pytest.mark.parametrize(
    ("username", "list_path"),
    [("colleague", VOICEMAIL_PATH), ("stranger", VOICEMAIL_PATH), ("stranger", "/t/other/voicemail")],
)
def test_another_users_message_cannot_be_played_marked_or_deleted(
    create_client, session, voicemail_id, username, list_path
):
    web_client = create_client(username)
    path = f"{list_path}/{voicemail_id}"
    pages = (
        web_client.get_page(f"{path}/audio"),
        web_client.post_action(f"{path}/mark"),
        web_client.post_action(f"{path}/delete"),
    )
    assert [page.status for page in pages] == [404] * 3
    assert not session.get(VoicemailRow, voicemail_id).heard


def test_the_owner_plays_marks_and_deletes_a_message(create_client, session, voicemail_id):
    end_user_client = create_client("clerk")
    path = f"{VOICEMAIL_PATH}/{voicemail_id}"
    with av.open(BytesIO(end_user_client.client.get(f"{path}/audio").data)) as file:
        assert file.duration == 2 * av.time_base
        assert file.streams.audio[0].cctx.layout.nb_channels == 1
    assert end_user_client.post_action(f"{path}/mark").get_texts("tbody .badge") == ["Heard"]
    assert list_callers(end_user_client, f"{VOICEMAIL_PATH}?heard=false") == []
    assert end_user_client.post_action(f"{path}/mark", heard="false").get_texts("tbody .badge") == ["New"]
    audio_path = get_stored_file_path(session.get(VoicemailRow, voicemail_id).audio)
    assert "No messages" in end_user_client.post_action(f"{path}/delete").get_text()
    assert not audio_path.exists()
    assert get_last_audit_entry(session) == f"clerk deleted voicemail of extension 201 call {voicemail_id}"


def test_messages_belong_to_the_extension_and_not_to_its_number(
    any_database, create_client, tenant_admin_client, tenant_scope, voicemail_id
):
    routed_calls.create_extension(tenant_scope, "301", find_resource_row(tenant_scope, "201"), owner="clerk")
    routed_calls.create_extension(tenant_scope, "201", owner="colleague")
    assert list_callers(create_client("clerk"), f"{VOICEMAIL_PATH}?extension=301") == ["<b>clerks"]
    with edit_tenant_config(tenant_scope, OPERATOR_ACTOR) as transaction:
        transaction.delete_resources(find_resource_row(tenant_scope, "301"))
    routed_calls.create_extension(tenant_scope, "301", owner="colleague")
    assert list_callers(create_client("colleague")) == ["colleagues"]
    assert "You have no extension" in create_client("clerk").get_page(VOICEMAIL_PATH).get_text()
    assert tenant_admin_client.get_page(VOICEMAIL_PATH).get_texts("[data-label=For]") == [
        "201 (deleted)",
        "202",
    ]


def test_late_ingested_message_is_hidden_from_the_numbers_new_owner(
    create_client, tenant_admin_client, tenant_scope, voicemail_id
):
    started_at = get_utc_now()
    routed_calls.create_extension(tenant_scope, "301", find_resource_row(tenant_scope, "201"), owner="clerk")
    routed_calls.create_extension(
        tenant_scope, "201", find_resource_row(tenant_scope, "202"), owner="colleague"
    )
    routed_calls.create_voicemail("acme", "201", caller="late", started_at=started_at)
    assert "late" not in list_callers(create_client("colleague"))
    assert "late" in list_callers(tenant_admin_client)


def test_the_api_lists_plays_and_deletes(any_database, api, session, voicemail_id):
    routed_calls.create_voicemail(
        "acme", "201", caller="newest", started_at=get_utc_now() + timedelta(hours=1)
    )
    first_page = api.get(f"{API_PATH}?extension=201&limit=1").json
    second_page = api.get(first_page["next"]).json
    (item,) = second_page["items"]
    assert first_page["items"][0]["caller"] == "newest"
    assert second_page["next"] is None
    assert item["id"] == voicemail_id
    assert item["extension"] == "201"
    assert item["seconds"] == 2
    assert item["heard"] is False
    assert api.get(item["call"]).json["voicemail"] == item
    assert api.get(item["audio"]).data.startswith(b"RIFF")
    assert [api.delete(f"{API_PATH}/{voicemail_id}").status_code for _ in range(2)] == [204, 404]
    assert get_last_audit_entry(session).startswith("API token 1 deleted voicemail")
    assert api.get(item["call"]).json["voicemail"] is None
