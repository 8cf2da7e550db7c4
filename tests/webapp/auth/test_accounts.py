"""Sign-in, rate limits, password changes and user management."""

import pytest

from hub.db.tables import Role
from tests.support.lookups import find_user_row, get_last_audit_entry
from tests.support.web_client import PASSWORD

NEW_PASSWORD = "a much better password"


def test_sign_in_redirects_to_the_requested_page(create_client):
    web_client = create_client()
    page = web_client.submit_form("/t/acme/calls?number=1", username="OWNER", password=PASSWORD)
    assert page.path == "/t/acme/calls?number=1"


@pytest.mark.parametrize(
    "target", ["https://other.invalid/", "//other.invalid", "/%5Cother.invalid", "/%09/x"]
)
def test_sign_in_never_redirects_to_another_site(create_client, target):
    assert (
        create_client().submit_form(f"/sign-in?next={target}", username="owner", password=PASSWORD).path
        == "/t/acme/?"
    )


@pytest.mark.parametrize("username", ["owner", "nobody"])
def test_wrong_password_does_not_reveal_whether_the_user_exists(create_client, username):
    page = create_client().sign_in(username, "not the password")
    assert page.status == 422
    assert page.get_text("#problems") == "The user name or password is wrong."
    assert page.get_form_values()["username"] == [username]
    assert "not the password" not in page.html


def test_ten_wrong_passwords_rate_limit_only_that_user(create_client):
    web_client = create_client()
    assert [web_client.sign_in("owner", "wrong").status for _ in range(10)] == [422] * 10
    assert web_client.sign_in(" Owner ").status == 429
    assert web_client.sign_in("clerk").status == 200


def test_thirty_wrong_passwords_rate_limit_the_ip_address(create_client):
    web_client = create_client()
    for index in range(30):
        web_client.sign_in(f"user{index}", "wrong")
    assert web_client.sign_in("owner").status == 429


def test_correct_passwords_do_not_count_towards_the_rate_limit(create_client):
    web_client = create_client()
    assert {web_client.sign_in("clerk").status for _ in range(12)} == {200}


def test_signing_out_ends_the_session(tenant_admin_client):
    tenant_admin_client.post_action("/sign-out")
    assert tenant_admin_client.get_page("/t/acme/").get_text("h1") == "Sign in"


def test_changing_the_password_ends_the_other_sessions(create_client, session):
    current_client = create_client("clerk")
    other_client = create_client("clerk")
    assert (
        "password is changed"
        in current_client.submit_form(
            "/account", current=PASSWORD, password=NEW_PASSWORD, again=NEW_PASSWORD
        ).get_text()
    )
    assert other_client.get_page("/").get_text("h1") == "Sign in"
    assert create_client().sign_in("clerk", NEW_PASSWORD).status == 200
    assert get_last_audit_entry(session) == "clerk changed the password of user clerk"


@pytest.mark.parametrize(
    ("form_values", "field"),
    [
        ({"current": "wrong"}, "current"),
        ({"again": NEW_PASSWORD + "!"}, "again"),
        ({"password": "short", "again": "short"}, "password"),
        ({"password": PASSWORD, "again": PASSWORD}, "password"),
    ],
)
def test_invalid_password_change_is_rejected(tenant_admin_client, create_client, form_values, field):
    assert tenant_admin_client.submit_form(
        "/account", {"current": PASSWORD, "password": NEW_PASSWORD, "again": NEW_PASSWORD} | form_values
    ).get_field_error(field)
    assert create_client().sign_in("owner").status == 200


def test_a_new_user_must_replace_the_one_time_password(tenant_admin_client, create_client, session):
    password = tenant_admin_client.submit_form(
        "/t/acme/users/new", name="Second", username="second"
    ).get_text("#password")
    assert get_last_audit_entry(session) == "owner created user second tenant admin"
    web_client = create_client()
    web_client.sign_in("second", password)
    page = web_client.get_page("/t/acme/agents")
    assert page.get_text("h1") == "Choose your password"
    assert (
        web_client.submit_form(page, password=NEW_PASSWORD, again=NEW_PASSWORD).get_text("h1")
        == "Voice Agents"
    )


def test_a_reset_ends_the_users_sessions(tenant_admin_client, create_client, session):
    end_user_client = create_client("clerk")
    password = tenant_admin_client.post_action(
        f"/t/acme/users/{find_user_row(session, 'clerk').id}/reset"
    ).get_text("#password")
    assert end_user_client.get_page("/").get_text("h1") == "Sign in"
    assert end_user_client.sign_in("clerk").status == 422
    assert end_user_client.sign_in("clerk", password).get_text("h1") == "Choose your password"


def test_a_deleted_user_is_signed_out(tenant_admin_client, create_client, session):
    end_user_client = create_client("clerk")
    tenant_admin_client.post_action(f"/t/acme/users/{find_user_row(session, 'clerk').id}/delete")
    assert end_user_client.get_page("/").get_text("h1") == "Sign in"
    assert get_last_audit_entry(session) == "owner deleted user clerk"


def test_tenant_admin_cannot_create_or_modify_a_system_admin(tenant_admin_client, session):
    assert (
        tenant_admin_client.submit_form(
            "/t/acme/users/new", name="X", username="x", role="system_admin"
        ).status
        == 403
    )
    assert (
        tenant_admin_client.submit_form(
            f"/t/acme/users/{find_user_row(session, 'owner').id}", role="system_admin"
        ).status
        == 403
    )
    assert (
        tenant_admin_client.post_action(f"/t/acme/users/{find_user_row(session, 'root').id}/reset").status
        == 404
    )


def test_username_is_unique(tenant_admin_client, session):
    assert "already" in tenant_admin_client.submit_form(
        "/t/acme/users/new", name="X", username="Stranger"
    ).get_field_error("username")
    page = tenant_admin_client.submit_form(
        f"/t/acme/users/{find_user_row(session, 'clerk').id}", username="stranger"
    )
    assert "already" in page.get_field_error("username")


def test_a_system_admin_moves_a_user_to_another_tenant(system_admin_client, create_client, session):
    system_admin_client.submit_form(f"/system/users/{find_user_row(session, 'owner').id}", tenant="other")
    assert create_client("owner").get_page("/").get_text("h1") == "Other Ltd"
    assert system_admin_client.submit_form("/system/users/new", name="X", username="x").get_field_error(
        "tenant"
    )


def test_last_system_admin_cannot_be_deleted_or_demoted(system_admin_client, session):
    path = f"/system/users/{find_user_row(session, 'root').id}"
    assert "last system admin" in system_admin_client.post_action(f"{path}/delete").get_text()
    assert (
        "last system admin"
        in system_admin_client.submit_form(path, role="tenant_admin", tenant="acme").get_text()
    )
    session.expire_all()
    assert find_user_row(session, "root").role is Role.SYSTEM_ADMIN
