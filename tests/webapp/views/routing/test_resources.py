"""Extensions, groups, registrations, DIDs, sounds and the number plan."""

import os
from io import BytesIO

import pytest

from hub.audio.wav import build_pcm_wav
from hub.cluster import config_snapshots, leases
from hub.services.sound_files import storage as sound_storage
from tests.doubles.openai_script import generate_tone
from tests.support.environment import get_stored_file_path
from tests.support.factories import routing_resources, sample_data
from tests.support.lookups import find_resource_row, find_user_row, get_last_audit_entry, write_lease


@pytest.fixture(autouse=True)
def create_routing_resources(tenant_scope):
    routing_resources.create_routing_resources(tenant_scope)


def get_resource_path(tenant_scope, key):
    row = find_resource_row(tenant_scope, key)
    return f"/t/acme/{row.kind.replace('_', '-')}/{row.id}"


def build_upload(content, name="Hold music.wav"):
    return BytesIO(content), name


def test_new_extension_shows_its_sip_credentials_once(tenant_admin_client, tenant_scope):
    page = tenant_admin_client.get_page("/t/acme/extensions/new")
    (password,) = page.get_form_values()["password"]
    assert page.get_texts(".copyable") == ["127.0.0.1:5060", "acme-204"]
    assert len(password) > 20
    assert password != tenant_admin_client.get_page("/t/acme/extensions/new").get_form_values()["password"][0]
    page = tenant_admin_client.submit_form(page, number="700")
    assert page.get_field_error("number") == "The agent reception has this number too."
    tenant_admin_client.submit_form(page, number="210", owner="clerk")
    assert password not in tenant_admin_client.get_page(get_resource_path(tenant_scope, "210")).html
    tenant_admin_client.submit_form(get_resource_path(tenant_scope, "210"), name="Renamed")
    assert find_resource_row(tenant_scope, "210").resource.decrypt_secrets().password == password


def test_an_extension_that_moves_behind_a_trunk_loses_its_password(tenant_admin_client, tenant_scope):
    page = tenant_admin_client.submit_form(
        get_resource_path(tenant_scope, "201"), _place="trunk", _action="redraw:_place"
    )
    assert page.get_texts("#field-trunk option") == ["Choose…", "Carrier"]
    assert tenant_admin_client.submit_form(page).get_field_error("trunk")
    tenant_admin_client.submit_form(page, trunk="Carrier")
    assert find_resource_row(tenant_scope, "201").resource.trunk == "Carrier"
    assert find_resource_row(tenant_scope, "201").resource.password == ""


def test_references_follow_a_renumbered_extension(tenant_admin_client, tenant_scope):
    tenant_admin_client.submit_form(get_resource_path(tenant_scope, "201"), number="301")
    assert find_resource_row(tenant_scope, "Sales").resource.members == ["301", "202"]
    assert find_resource_row(tenant_scope, "Main menu").resource.find_step("Message").voicemail == "301"


def test_voicemail_used_as_a_destination_cannot_be_disabled(tenant_admin_client, tenant_scope):
    page = tenant_admin_client.submit_form(
        get_resource_path(tenant_scope, "201"), {"voicemail.enabled": "off"}
    )
    assert "In the queue Sales: The extension 201 has its voicemail switched off." in page.get_text(
        "#problems"
    )


@pytest.mark.parametrize("username", ["owner", "stranger", "nobody"])
def test_only_the_tenants_end_users_own_extensions(tenant_admin_client, tenant_scope, username):
    assert "no end user" in tenant_admin_client.submit_form(
        get_resource_path(tenant_scope, "201"), owner=username
    ).get_field_error("owner")


@pytest.mark.parametrize(
    ("user_update", "expected_owner"),
    [
        ({"username": "Porter"}, "porter"),
        ({"role": "tenant_admin"}, ""),
        ({"tenant": "other"}, ""),
        (None, ""),
        ({"username": "owner"}, "clerk"),
    ],
)
def test_an_extensions_owner_follows_the_user(system_admin_client, tenant_scope, user_update, expected_owner):
    system_admin_client.submit_form(get_resource_path(tenant_scope, "201"), owner="clerk")
    user_path = f"/system/users/{find_user_row(tenant_scope.session, 'clerk').id}"
    if user_update:
        system_admin_client.submit_form(user_path, user_update)
    else:
        system_admin_client.post_action(f"{user_path}/delete")
    assert find_resource_row(tenant_scope, "201").resource.owner == expected_owner
    assert find_resource_row(tenant_scope, "201").resource.decrypt_secrets().password == sample_data.API_KEY
    assert config_snapshots.fetch_newer_snapshots({"other": 99})[0].extensions[0].owner == expected_owner


def test_phones_and_registrations_show_their_live_state(tenant_admin_client, tenant_scope):
    assert tenant_admin_client.get_page("/t/acme/extensions").get_texts("[id^=state]") == [
        "Not registered",
        "Behind Carrier , as +447700900123",
        "No password",
    ]
    assert "No media node has taken it up" in tenant_admin_client.get_page("/t/acme/registrations").get_text()
    address = ("192.0.2.7", 5062)
    binding = leases.PhoneBinding(
        contact="sip:a", user_agent="<b>", transport="tls", remote=address, local=address, node=address
    )
    write_lease(leases.build_phones_key("acme", find_resource_row(tenant_scope, "201").resource), binding)
    write_lease(
        leases.build_registrant_key("acme", "Head office"),
        leases.RegistrationStatus(state="failed", problem="403 Forbidden"),
    )
    for path in ("/t/acme/extensions", get_resource_path(tenant_scope, "201")):
        assert "Registered <b> at 192.0.2.7:5062, over TLS" in tenant_admin_client.get_page(path).get_text()
    for path in ("/t/acme/registrations", get_resource_path(tenant_scope, "Head office")):
        assert "Failed 403 Forbidden" in tenant_admin_client.get_page(path).get_text()


def test_extensions_and_registrations_can_be_edited_while_redis_is_down(
    app, set_env, tmp_path, create_client, tenant_scope
):
    set_env(REDIS_URL=f"unix://{tmp_path}/absent.sock")
    tenant_admin_client = create_client("owner")
    for key in ("201", "Head office"):
        assert (
            "Redis does not answer"
            in tenant_admin_client.get_page(get_resource_path(tenant_scope, key)).get_text()
        )
        page_text = tenant_admin_client.submit_form(
            get_resource_path(tenant_scope, key), name="Renamed"
        ).get_text()
        assert "is saved" in page_text
        assert "Redis does not answer" in page_text


def test_a_registration_needs_a_destination_and_its_password_for_a_new_server(
    tenant_admin_client, tenant_scope
):
    page = tenant_admin_client.get_page(get_resource_path(tenant_scope, "Head office"))
    assert "Choose who answers" in tenant_admin_client.submit_form(page, destination="none").get_text(
        "#problems"
    )
    assert "enter this again" in tenant_admin_client.submit_form(page, host="other.invalid").get_field_error(
        "password"
    )
    assert "not a public address" in tenant_admin_client.submit_form(
        page, host="127.0.0.1", password="x"
    ).get_field_error("host")


def test_queue_members_are_reordered(tenant_admin_client, tenant_scope):
    page = tenant_admin_client.submit_form(
        get_resource_path(tenant_scope, "Sales"), members=["201", "202", "203"], _action="redraw:members"
    )
    for action in ("up:members.2", "down:members.0", "remove:members.2"):
        page = tenant_admin_client.submit_form(page, _action=action)
    assert page.get_texts(".ordered bdi") == ["203", "Front desk (201)"]
    tenant_admin_client.submit_form(page)
    assert find_resource_row(tenant_scope, "Sales").resource.members == ["203", "201"]


def test_overflow_loop_is_rejected(tenant_admin_client, tenant_scope):
    page = tenant_admin_client.submit_form(
        get_resource_path(tenant_scope, "Sales"),
        {"overflow.destination": "ring_group", "overflow.ring_group": "Workshop"},
    )
    assert "with no wait" in page.get_field_error("overflow.ring_group")
    tenant_admin_client.submit_form(
        page, {"overflow.destination": "call_flow", "overflow.call_flow": "Main menu"}
    )
    assert [target.key for target in find_resource_row(tenant_scope, "Sales").resource.overflow.targets] == [
        "Main menu"
    ]


@pytest.mark.parametrize(
    ("kind", "expected_options"),
    [
        ("extension", ["201", "202", "203"]),
        ("voicemail", ["201", "202"]),
        ("queue", ["Sales"]),
        ("ring_group", ["Workshop"]),
        ("call_flow", ["Main menu"]),
    ],
)
def test_a_did_leads_to_any_kind_of_destination(
    tenant_admin_client, system_admin_client, tenants, kind, expected_options
):
    tenant_scope = tenants["acme"]
    page = tenant_admin_client.submit_form(
        get_resource_path(tenant_scope, "+15550100"), destination=kind, _action="redraw:destination"
    )
    assert [option["value"] for option in page.select(f"#field-{kind} option")] == ["", *expected_options]
    tenant_admin_client.submit_form(
        page, {kind: expected_options[0]}, service_plan="Gold", rating_extension="201"
    )
    did = find_resource_row(tenant_scope, "+15550100")
    assert [(target.field, target.key) for target in did.resource.targets] == [(kind, expected_options[0])]
    assert did.resource.service_plan == "Gold"
    assert did.resource.rating_extension == "201"
    system_admin_client.submit_form(f"/system/dids/{did.id}", tenant="other")
    assert find_resource_row(tenants["other"], "+15550100").resource.targets == []


def test_trunk_keeps_its_password_on_a_move_and_clears_it_with_its_username(system_admin_client, tenants):
    system_admin_client.submit_form(
        "/system/trunks/new", name="Branch", tenant="acme", username="b", password=sample_data.API_KEY
    )
    system_admin_client.submit_form(
        f"/system/trunks/{find_resource_row(tenants['acme'], 'Branch').id}", tenant="other"
    )
    moved_row = find_resource_row(tenants["other"], "Branch")
    assert moved_row.resource.decrypt_secrets().password == sample_data.API_KEY
    system_admin_client.submit_form(f"/system/trunks/{moved_row.id}", username="", addresses="192.0.2.9")
    assert find_resource_row(tenants["other"], "Branch").resource.password == ""


def test_the_number_plan_lists_every_number_and_an_agents_transfer_suggests_them(
    tenant_admin_client, tenant_scope
):
    page = tenant_admin_client.get_page("/t/acme/number-plan")
    assert page.get_texts("td:first-child") == ["201", "202", "203", "500", "600", "700", "+15550100", "+44"]
    editor = tenant_admin_client.submit_form(
        get_resource_path(tenant_scope, "reception"), _action="add:transfers"
    )
    assert "Sales (queue)" in editor.get_texts("#field-transfers-0-number-suggestions option")
    tenant_admin_client.publish_agent(
        editor, {"transfers.0.name": "to_sales", "transfers.0.number": "600", "transfers.0.warm": "on"}
    )
    assert find_resource_row(tenant_scope, "reception").resource.transfers[0].warm


def test_a_sound_is_uploaded_played_replaced_and_deleted(tenant_admin_client, tenant_scope):
    tenant_admin_client.submit_form(
        "/t/acme/sounds/new", file=build_upload(build_pcm_wav(generate_tone(300, 2)))
    )
    sound = find_resource_row(tenant_scope, "Hold music").resource
    sound_path = get_resource_path(tenant_scope, "Hold music")
    assert sound.seconds == 2
    assert tenant_admin_client.client.get(f"{sound_path}/audio").data == build_pcm_wav(generate_tone(300, 2))
    assert (
        tenant_admin_client.client.get(f"{sound_path}/audio", headers={"Range": "bytes=0-3"}).data == b"RIFF"
    )
    tenant_admin_client.submit_form(sound_path, file=build_upload(generate_tone(300, 3), "new.ulaw"))
    assert get_last_audit_entry(tenant_scope.session) == "owner changed sound file Hold music audio, seconds"
    assert "is deleted" in tenant_admin_client.post_action(f"{sound_path}/delete").get_text()
    assert (
        "is used by the call flow Main menu"
        in tenant_admin_client.post_action(f"{get_resource_path(tenant_scope, 'Welcome')}/delete").get_text()
    )


def test_replaced_audio_is_kept_for_active_calls_and_then_deleted(tenant_admin_client, tenant_scope):
    old_file = get_stored_file_path(
        find_resource_row(tenant_scope, "Welcome").resource.get_storage_key("acme")
    )
    os.utime(old_file, (0, 0))
    tenant_admin_client.submit_form(
        get_resource_path(tenant_scope, "Welcome"), file=build_upload(generate_tone(300, 3), "new.ulaw")
    )
    assert old_file.exists()
    new_file = get_stored_file_path(
        find_resource_row(tenant_scope, "Welcome").resource.get_storage_key("acme")
    )
    for file in (old_file, new_file):
        os.utime(file, (0, 0))
    tenant_admin_client.submit_form(get_resource_path(tenant_scope, "201"), name="Renamed")
    assert old_file.exists() is False
    assert new_file.exists() is True


def test_a_failed_upload_names_its_cause_and_a_failed_save_keeps_the_file(
    tenant_admin_client, tenant_scope, monkeypatch
):
    new_sound_path = "/t/acme/sounds/new"
    assert (
        tenant_admin_client.submit_form(new_sound_path, name="A").get_field_error("file")
        == "Choose the file to upload."
    )
    assert (
        tenant_admin_client.submit_form(new_sound_path, file=build_upload(b"", "a.mp3")).get_field_error(
            "file"
        )
        == "a.mp3 is empty."
    )
    page = tenant_admin_client.submit_form(
        new_sound_path, name="Welcome", file=build_upload(generate_tone(300, 3), "a.ulaw")
    )
    assert page.get_field_error("name")
    tenant_admin_client.submit_form(page, name="Second")
    assert find_resource_row(tenant_scope, "Second").resource.seconds == 3
    monkeypatch.setattr(sound_storage, "MAX_SOUND_FILE_BYTES", 10**6)
    assert (
        tenant_admin_client.submit_form(
            new_sound_path, file=build_upload(bytes(10**6 + 1), "a.ulaw")
        ).get_field_error("file")
        == "a.ulaw is larger than 1 MB."
    )


def test_another_tenants_audio_cannot_be_referenced(create_client, tenant_scope):
    page = create_client("stranger").submit_form(
        "/t/other/sounds/new", name="A", audio=find_resource_row(tenant_scope, "Welcome").resource.audio
    )
    assert "does not have this audio" in page.get_text("#problems")
