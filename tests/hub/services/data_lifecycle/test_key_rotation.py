import re
from contextlib import suppress
from itertools import pairwise

import pytest
from sqlalchemy import JSON, String

from hub.cluster import config_snapshots, node_registry
from hub.config.agent.agent import Agent
from hub.config.live_transcription import LiveTranscription
from hub.config.provider import Provider
from hub.config.telephony.trunks import PbxRegistration
from hub.core import keyring
from hub.core.crypto import (
    WrongKeyError,
    decrypt_secret,
    encrypt_secret,
    issue_signed_token,
    verify_signed_token,
)
from hub.db.tables import Base, IdentityRow, ResourceRow, Role, UserRow
from hub.services.agents.drafts import write_draft
from hub.services.audit.log import OPERATOR_ACTOR
from hub.services.installation import identity_check, key_rotation
from hub.services.tenant_config.transaction import edit_tenant_config
from hub.transcription.callback_client import derive_tenant_signing_secret
from media.call.config_index import ConfigIndex, derive_contact_user
from tests.support.factories import sample_data
from tests.support.stored_data import dump_all_rows

OLD_KEY = "an old key " * 4
NEW_KEY = "a new key " * 4
TOOL = {"name": "look", "when": "Asked.", "url": sample_data.VENDOR_URL, "authentication": "bearer"}


@pytest.fixture
def secrets(tenant_scope):
    """Store a secret in every table that can hold one, and return all the plaintexts."""
    agent = tenant_scope.get_row(ResourceRow, key="reception")
    with edit_tenant_config(tenant_scope, OPERATOR_ACTOR) as transaction:
        tools = [TOOL | {"credentials": {"secret": encrypt_secret("of a version")}}]
        transaction.save_resource(Agent.parse(agent.document | {"own_tools": tools}), agent)
        tools = [TOOL | {"credentials": {"secret": encrypt_secret("of a draft")}}]
        write_draft(transaction, agent.document | {"own_tools": tools}, agent)
    for name, role, tenant_id in (
        ("root", Role.SYSTEM_ADMIN, None),
        ("ann", Role.TENANT_ADMIN, tenant_scope.tenant.id),
    ):
        user = {"username": name, "name": name, "role": role, "password_hash": "", "tenant_id": tenant_id}
        tenant_scope.session.add(UserRow(**user, totp_secret=encrypt_secret(f"of {name}")))
    tenant_scope.session.commit()
    identity_check.check_secret_key(tenant_scope.session)
    plaintexts = decrypt_all(dump_all_rows())
    assert set(plaintexts) > {sample_data.API_KEY, "of a version", "of a draft", "of root", "of ann"}
    return plaintexts


def decrypt_all(value):
    plaintexts = []
    for text in re.findall(r"[\w-]{22,}=*", str(value), re.ASCII):
        with suppress(WrongKeyError, ValueError):
            plaintexts.append(decrypt_secret(text))
    return sorted(plaintexts)


def rotate_key(aihub):
    return aihub("key", "rotate", "--only-machine")


def test_every_secret_decrypts_with_only_the_new_key(any_database, secrets, aihub):
    old_key = keyring.read_keyring().current
    ciphertext = encrypt_secret("of a call")
    token = issue_signed_token("test", 1)
    assert rotate_key(aihub).exit_code == 0
    assert (decrypt_secret(ciphertext), verify_signed_token("test", token)) == ("of a call", 1)
    assert aihub("key", "retire").exit_code == 0
    assert (decrypt_all(dump_all_rows()), decrypt_all(ciphertext), verify_signed_token("test", token)) == (
        secrets,
        [],
        None,
    )
    assert decrypt_all(
        config_snapshots.fetch_newer_snapshots({})[0].model_dump_json()
        + config_snapshots.fetch_newer_snapshots({})[1].model_dump_json()
    ) == [
        "of a version",
        sample_data.API_KEY,
        sample_data.API_KEY,
    ]
    assert (
        old_key in keyring.get_key_file_path().read_text(),
        keyring.get_key_file_path().stat().st_mode & 0o777,
    ) == (False, 0o600)


def test_every_secret_column_is_reencrypted():
    for table in Base.metadata.tables.values():
        for column in table.columns:
            if isinstance(column.type, String | JSON) and re.search("secret|sealed|credential", column.name):
                assert table in [
                    row_class.__table__ for row_class in (*key_rotation.ENCRYPTED_TABLES, IdentityRow)
                ], column


@pytest.mark.parametrize("rows_done", [0, 3, 10, 15])
def test_crashed_rotation_keeps_secrets_readable_and_resumes(secrets, aihub, monkeypatch, rows_done):
    countdown = iter(range(rows_done, -1, -1))
    reencrypt_row = key_rotation._reencrypt_row
    with monkeypatch.context() as patches:
        patches.setattr(
            key_rotation, "_reencrypt_row", lambda row: 1 / next(countdown) and reencrypt_row(row)
        )
        with pytest.raises(ZeroDivisionError):
            rotate_key(aihub)
    keys = keyring.read_keyring()
    assert decrypt_all(dump_all_rows()) == secrets
    assert (rotate_key(aihub).exit_code, keyring.read_keyring()) == (0, keys)
    keyring.write_key_file(keys.current)
    assert decrypt_all(dump_all_rows()) == secrets


def test_hosts_at_adjacent_rotation_steps_are_compatible(set_env):
    steps = [(OLD_KEY, "", ""), (OLD_KEY, "", NEW_KEY), (NEW_KEY, OLD_KEY, ""), (NEW_KEY, "", "")]

    def set_keys(step):
        set_env(AIHUB_SECRET_KEY=step[0], AIHUB_OLD_SECRET_KEY=step[1], AIHUB_NEXT_SECRET_KEY=step[2])

    for writer_keys, reader_keys in (*pairwise(steps), *pairwise(reversed(steps))):
        set_keys(writer_keys)
        ciphertext = encrypt_secret("a")
        token = issue_signed_token("test", 1)
        set_keys(reader_keys)
        assert (decrypt_secret(ciphertext), verify_signed_token("test", token)) == ("a", 1)


def test_rotation_uses_keys_from_the_environment(secrets, aihub, set_env):
    old_key = keyring.read_keyring().current
    set_env(AIHUB_SECRET_KEY=old_key)
    assert "AIHUB_OLD_SECRET_KEY is not set" in aihub("key", "rotate").output
    set_env(AIHUB_SECRET_KEY=NEW_KEY, AIHUB_OLD_SECRET_KEY=old_key)
    assert [aihub("key", command).exit_code for command in ("rotate", "retire")] == [0, 0]
    set_env(AIHUB_OLD_SECRET_KEY="")
    assert decrypt_all(dump_all_rows()) == secrets


def test_shared_redis_and_active_calls_block_rotation(tenant_scope, aihub):
    assert "There is no old key" in aihub("key", "retire").output
    assert "Other machines would lack the new key" in aihub("key", "rotate").output
    rotate_key(aihub)
    revisions = {"acme": 99, "other": 99}
    node_registry.register_node(
        node_registry.NodeInfo(name="n", sip_host="", sip_port=0, calls=1, revisions=revisions, seen_at=1e12)
    )
    assert "Calls are in progress" in aihub("key", "retire").output
    assert (aihub("key", "retire", "--now").exit_code, keyring.read_keyring().old) == (0, "")


def test_signing_secret_and_registration_contact_survive_rotation(tenant_scope, aihub, set_env):
    set_env(AIHUB_ALLOW_NETWORKS="127.0.0.0/8")
    registration = PbxRegistration(
        name="PBX", host="127.0.0.1", username="hub", password="p", agent="reception"
    )
    with edit_tenant_config(tenant_scope, OPERATOR_ACTOR) as transaction:
        transaction.save_resource(Provider(name="Ears", vendor="builtin", scopes=["realtime_stt"]))
        transaction.save_resource(
            LiveTranscription(name="Live", provider="Ears", callback_url="wss://receiver.invalid")
        )
        transaction.save_resource(registration)
    signing_secret = derive_tenant_signing_secret("acme")
    old_contact = derive_contact_user("acme", registration)
    rotate_key(aihub)
    config_index = ConfigIndex()
    config_index.put_snapshot(*config_snapshots.fetch_newer_snapshots({"other": 99}))
    new_contact = derive_contact_user("acme", registration)
    assert new_contact != old_contact
    assert set(config_index._registrations_by_contact) == {old_contact, new_contact}
    assert derive_tenant_signing_secret("acme") == signing_secret
    aihub("key", "retire")
    tenant_scope.session.expire_all()
    assert (
        tenant_scope.get_row(ResourceRow, key="Live").resource.decrypt_secrets().signing_secret
        == signing_secret
        != derive_tenant_signing_secret("acme")
    )
