"""Two-factor sign-in: enrollment, verification, lockout, recovery codes and reset."""

import re
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pyotp
import pytest
from click.testing import CliRunner
from sqlalchemy import select

from cli.main import run_cli
from hub.core import keyring
from hub.core.crypto import decrypt_secret
from hub.db.engine import open_session
from hub.db.tables import RecoveryCodeRow, Role, get_utc_now
from hub.schema.base import InvalidInputError
from hub.services.accounts import two_factor, users
from hub.services.audit.log import OPERATOR_ACTOR
from hub.services.installation import key_rotation
from tests.support.lookups import find_user_row, get_last_audit_entry
from tests.support.web_client import PASSWORD
from webapp.auth import sessions

SETUP_PATH = "/account/two-factor/set-up"
MANAGE_PATH = "/account/two-factor"


class FakeAuthenticator:
    """A TOTP authenticator app whose clock the server shares."""

    def __init__(self):
        self.time = get_utc_now()
        self.secret = ""
        self.recovery_codes = []

    def get_code(self, step_offset=0):
        return pyotp.TOTP(self.secret).at(self.time + timedelta(seconds=30 * step_offset))

    def get_next_code(self):
        self.time += timedelta(seconds=30)
        return self.get_code()

    def get_wrong_code(self):
        return next(
            iter({"000000", "111111", "222222", "333333"} - {self.get_code(offset) for offset in (-1, 0, 1)})
        )

    def enroll(self, web_client, **fields):
        page = web_client.get_page(SETUP_PATH)
        self.secret = page.get_text("#secret")
        result_page = web_client.submit_form(page, code=self.get_code(), password=PASSWORD, **fields)
        self.recovery_codes = result_page.get_text("#codes").split()
        return result_page


@pytest.fixture
def authenticator(monkeypatch):
    fake = FakeAuthenticator()
    monkeypatch.setattr(two_factor, "get_utc_now", lambda: fake.time)
    return fake


@pytest.fixture
def enrolled_client(tenant_admin_client, authenticator):
    authenticator.enroll(tenant_admin_client)
    return tenant_admin_client


def sign_in_with_code(web_client, code, username="owner"):
    return web_client.submit_form(web_client.sign_in(username), code=code)


def has_session(web_client):
    return web_client.get_page("/account").path == "/account?"


def test_enrollment_requires_password_and_code_and_ends_other_sessions(
    tenant_admin_client, create_client, authenticator, session
):
    other_client = create_client("owner")
    page = tenant_admin_client.get_page(SETUP_PATH)
    authenticator.secret = page.get_text("#secret")
    assert page.select("main img[src^='data:image/svg']")
    assert tenant_admin_client.submit_form(
        page, code=authenticator.get_code(), password="wrong"
    ).get_field_error("password")
    assert tenant_admin_client.submit_form(
        page, code=authenticator.get_wrong_code(), password=PASSWORD
    ).get_field_error("code")
    assert not find_user_row(session, "owner").totp_secret
    authenticator.enroll(tenant_admin_client)
    assert len(set(authenticator.recovery_codes)) == 10
    assert has_session(tenant_admin_client) is True
    assert has_session(other_client) is False
    assert get_last_audit_entry(session) == "owner turned on two-factor sign-in for user owner"


def test_secret_and_recovery_codes_are_not_stored_in_plaintext(enrolled_client, authenticator, session):
    stored = find_user_row(session, "owner").totp_secret
    assert stored != authenticator.secret == decrypt_secret(stored)
    digests = "".join(session.scalars(select(RecoveryCodeRow.digest)))
    assert not any(
        code.replace("-", "") in digests or code in digests for code in authenticator.recovery_codes
    )


def test_sign_in_requires_a_code_and_redirects_to_the_requested_page(
    enrolled_client, authenticator, create_client, session
):
    web_client = create_client()
    code_page = web_client.submit_form("/t/acme/agents", username="owner", password=PASSWORD)
    code = authenticator.get_next_code()
    arabic_digits = "".join(chr(0x660 + int(digit)) for digit in code[3:])
    assert web_client.submit_form(code_page, code=f"{code[:3]} {arabic_digits}").path == "/t/acme/agents?"
    assert get_last_audit_entry(session, "sign_in") == "owner signed in as user owner password and code"


def test_password_alone_grants_access_to_no_route(enrolled_client, create_client, app):
    web_client = create_client()
    web_client.sign_in("owner")
    form = {"csrf_token": web_client.get_csrf_token()}
    rules = [
        rule for rule in app.url_map.iter_rules() if rule.rule.startswith(("/t/", "/system", "/account"))
    ]
    assert len(rules) > 100
    for rule in rules:
        path = re.sub(r"<[^>]+>", "1", rule.rule.replace("<tenant>", "acme"))
        for method in rule.methods - {"HEAD", "OPTIONS"}:
            response = web_client.client.open(path, method=method, data=form)
            assert response.status_code == 404 or response.location.startswith("/sign-in"), path


def test_code_alone_does_not_sign_in(enrolled_client, authenticator, create_client):
    web_client = create_client()
    assert web_client.post_action("/sign-in/code", code=authenticator.get_next_code()).path == "/sign-in?"
    assert not has_session(web_client)


@pytest.mark.parametrize("expiry_cause", ["time", "a new password"])
def test_pending_sign_in_expires(
    enrolled_client, authenticator, create_client, session, monkeypatch, expiry_cause
):
    if expiry_cause == "time":
        monkeypatch.setattr(sessions, "PENDING_LOGIN_TIMEOUT_SECONDS", 0)
    web_client = create_client()
    web_client.sign_in("owner")
    if expiry_cause != "time":
        users.reset_password(session, OPERATOR_ACTOR, find_user_row(session, "owner"))
    assert web_client.post_action("/sign-in/code", code=authenticator.get_next_code()).path == "/sign-in?"


def test_code_is_single_use_and_valid_only_within_its_time_window(
    enrolled_client, authenticator, create_client
):
    # This code was already used for enrollment.
    assert sign_in_with_code(create_client(), authenticator.get_code()).get_field_error("code")
    authenticator.time += timedelta(minutes=5)
    assert sign_in_with_code(create_client(), authenticator.get_code(-2)).get_field_error("code")
    assert sign_in_with_code(create_client(), authenticator.get_code(2)).get_field_error("code")
    assert sign_in_with_code(create_client(), authenticator.get_code(-1)).path == "/t/acme/?"
    assert sign_in_with_code(create_client(), authenticator.get_code(-1)).get_field_error("code")


@pytest.mark.parametrize("kind", ["app", "recovery"])
def test_only_one_concurrent_request_can_use_a_code(any_database, enrolled_client, authenticator, kind):
    code = authenticator.get_next_code() if kind == "app" else authenticator.recovery_codes[0]

    def try_code(_):
        with open_session() as session:
            try:
                two_factor.verify_code(session, find_user_row(session, "owner"), code)
            except InvalidInputError:
                return False
            session.commit()
            return True

    with ThreadPoolExecutor(4) as executor:
        assert sum(executor.map(try_code, range(4))) == 1


def test_lockout_blocks_totp_codes_in_every_session_but_not_recovery_codes(
    enrolled_client, authenticator, create_client, session
):
    authenticator.get_next_code()
    for _ in range(two_factor.MAX_CODE_ATTEMPTS):
        assert (
            sign_in_with_code(create_client(), authenticator.get_wrong_code()).get_field_error("code")
            == two_factor.WRONG_CODE_MESSAGE
        )
    assert (
        get_last_audit_entry(session, "sign_in")
        == "not signed in failed to sign in as user owner right password, refused code"
    )
    assert "too many wrong codes" in sign_in_with_code(
        create_client(), authenticator.get_code()
    ).get_field_error("code")
    assert (
        "You have 9 left"
        in sign_in_with_code(create_client(), authenticator.recovery_codes[0].upper()).get_text()
    )
    assert sign_in_with_code(create_client(), authenticator.recovery_codes[0]).get_field_error("code")
    authenticator.time += two_factor.LOCKOUT_DURATION
    assert sign_in_with_code(create_client(), authenticator.get_code()).path == "/t/acme/?"


def test_new_recovery_codes_replace_the_old(enrolled_client, authenticator, create_client):
    new_codes = (
        enrolled_client.submit_form(MANAGE_PATH, password=PASSWORD, code=authenticator.get_next_code())
        .get_text("#codes")
        .split()
    )
    assert sign_in_with_code(create_client(), authenticator.recovery_codes[0]).get_field_error("code")
    assert sign_in_with_code(create_client(), new_codes[0]).path == "/t/acme/?"


def test_disabling_requires_both_factors_and_restores_no_old_session(
    tenant_admin_client, authenticator, create_client
):
    earlier_client = create_client("owner")
    later_client = create_client()
    authenticator.enroll(tenant_admin_client)
    sign_in_with_code(later_client, authenticator.get_next_code())
    assert tenant_admin_client.submit_form(
        MANAGE_PATH, password="wrong", code=authenticator.get_next_code(), _then="turn-off"
    ).get_field_error("password")
    assert tenant_admin_client.submit_form(
        MANAGE_PATH, password=PASSWORD, code=authenticator.get_wrong_code(), _then="turn-off"
    ).get_field_error("code")
    assert (
        "is off"
        in tenant_admin_client.submit_form(
            MANAGE_PATH, password=PASSWORD, code=authenticator.get_code(), _then="turn-off"
        ).get_text()
    )
    assert [
        has_session(client)
        for client in (tenant_admin_client, earlier_client, later_client, create_client("owner"))
    ] == [
        True,
        False,
        False,
        True,
    ]


def test_reenrollment_requires_a_current_code(enrolled_client, authenticator, create_client):
    current_code = authenticator.get_next_code()
    assert authenticator.enroll(enrolled_client).get_field_error("current_code")
    assert authenticator.enroll(enrolled_client, current_code=current_code).status == 200
    assert sign_in_with_code(create_client(), authenticator.get_next_code()).path == "/t/acme/?"


def test_operator_can_require_two_factor_for_admins(
    tenant_admin_client, authenticator, create_client, set_env
):
    set_env(AIHUB_REQUIRE_TWO_FACTOR="true")
    assert tenant_admin_client.get_page("/t/acme/agents").path.startswith(SETUP_PATH)
    assert tenant_admin_client.post_action("/t/acme/tokens").path.startswith(SETUP_PATH)
    assert create_client().sign_in("root").path.startswith(SETUP_PATH)
    assert create_client().sign_in("clerk").path == "/t/acme/?"
    authenticator.enroll(tenant_admin_client)
    assert tenant_admin_client.get_page("/t/acme/agents").path == "/t/acme/agents?"
    page = tenant_admin_client.submit_form(
        MANAGE_PATH, password=PASSWORD, code=authenticator.get_next_code(), _then="turn-off"
    )
    assert "requires two-factor" in page.get_text("#problems")


def test_password_reset_leaves_two_factor_enabled(enrolled_client, create_client, session):
    password = users.reset_password(session, OPERATOR_ACTOR, find_user_row(session, "owner"))
    assert create_client().sign_in("owner", password).path.startswith("/sign-in/code")


@pytest.mark.parametrize(
    ("username", "target_username", "status"),
    [("root", "owner", 200), ("owner", "clerk", 200), ("peer", "owner", 403), ("stranger", "clerk", 404)],
)
def test_only_a_higher_role_resets_two_factor(
    create_client, authenticator, session, tenant_scope, username, target_username, status
):
    users.create_user(
        session, OPERATOR_ACTOR, users.UserAccount(name="Peer", username="peer"), tenant_scope.tenant
    )
    users.change_password(session, find_user_row(session, "peer"), PASSWORD)
    authenticator.enroll(target_client := create_client(target_username))
    admin_client = create_client(username)
    path = f"/t/acme/users/{find_user_row(session, target_username).id}"
    assert ("Reset two-factor" in admin_client.get_page(path).get_text()) == (status == 200)
    assert admin_client.post_action(f"{path}/reset-two-factor").status == status
    assert has_session(create_client(target_username)) == (status == 200) != has_session(target_client)


def test_system_admins_two_factor_is_reset_only_by_the_cli(
    system_admin_client, authenticator, create_client, session, monkeypatch
):
    monkeypatch.setattr("cli.commands.credentials.open_existing_session", open_session)
    authenticator.enroll(system_admin_client)
    user = find_user_row(session, "root")
    assert user.role is Role.SYSTEM_ADMIN
    assert system_admin_client.post_action(f"/system/users/{user.id}/reset-two-factor").status == 403
    assert CliRunner().invoke(run_cli, ["reset-two-factor", "Root"]).exit_code == 0
    assert get_last_audit_entry(session) == "command line reset two-factor sign-in for user root"
    assert not session.scalar(select(RecoveryCodeRow))
    assert has_session(system_admin_client) is False
    assert has_session(create_client("root")) is True


def test_a_tenants_token_resets_only_end_users(enrolled_client, authenticator, create_client, api, session):
    authenticator.enroll(create_client("clerk"))
    for name, status in (("owner", 403), ("clerk", 204)):
        path = f"/api/v1/tenants/acme/users/{find_user_row(session, name).id}/reset-two-factor"
        assert api.post(path).status_code == status
        assert has_session(create_client(name)) == (status == 204)


def test_totp_secret_survives_key_rotation(enrolled_client, authenticator, session, set_env):
    new_key = keyring.generate_key()
    set_env(AIHUB_OLD_SECRET_KEY=keyring.read_keyring().current, AIHUB_SECRET_KEY=new_key)
    key_rotation.reencrypt_all_secrets(session)
    set_env(AIHUB_OLD_SECRET_KEY="")
    assert decrypt_secret(find_user_row(session, "owner").totp_secret) == authenticator.secret
