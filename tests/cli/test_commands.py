"""The commands that need no running hub, and their one-line error messages."""

import shutil
import socket
from datetime import date
from pathlib import Path

import pytest

from cli.commands import tenants
from hub.core.settings import get_settings
from hub.db.engine import open_session
from hub.db.tenant_scope import TenantScope
from hub.providers.base import ModelRetirement
from hub.providers.builtin.provider import BuiltinProvider
from hub.services.accounts import api_tokens, users
from hub.services.installation import identity_check
from tests.support.ports import allocate_port
from tests.support.provider_patches import patch_provider_info

SAMPLE_TENANT_FILE = Path(__file__).parents[1] / "tenant.yaml"


def test_apply_works_before_the_first_start_and_export_round_trips(run_aihub, any_database, tmp_path):
    assert run_aihub("apply", SAMPLE_TENANT_FILE).endswith(
        f"It goes live once a hub runs on {get_settings().data_dir}.\n"
    )
    (tmp_path / "export.yaml").write_text(run_aihub("export", "harbour"), "utf-8")
    assert (
        run_aihub("apply", "--prune", tmp_path / "export.yaml") == "Nothing changed: harbour is up to date.\n"
    )


def test_apply_names_a_model_that_is_shut_down(run_aihub, capsys, monkeypatch, tmp_path):
    patch_provider_info(
        monkeypatch, BuiltinProvider, retirements={"old": ModelRetirement(date(2020, 1, 6), "new")}
    )
    (tmp_path / "old.yaml").write_text(
        "{tenant: old, name: Old, providers: [{name: Local, vendor: builtin, scopes: [tts]}],"
        " text_to_speech: {enabled: true, provider: Local, model: old}}"
    )
    tenants.run_apply(tmp_path / "old.yaml", prune=False)
    assert "Warning: Text to speech: old was shut down on 6 January 2020. Use new." in capsys.readouterr().err


def test_an_error_in_a_tenant_file_gives_its_line_number(run_aihub, monkeypatch):
    monkeypatch.delenv("VOICE_KEY")
    assert run_aihub("apply", SAMPLE_TENANT_FILE, fails=True).startswith(
        f"Error: {SAMPLE_TENANT_FILE}:11: providers.voice.credentials"
    )


def test_token_prints_only_a_valid_token_for_the_tenant(run_aihub):
    run_aihub("apply", SAMPLE_TENANT_FILE)
    with open_session() as session:
        token = run_aihub("token", "harbour").removesuffix("\n")
        assert api_tokens.find_api_token(session, token).tenant.slug == "harbour"
    assert run_aihub("token", "other", fails=True) == "Error: There is no tenant named other."


def test_a_system_token_requires_the_system_option(run_aihub):
    run_aihub("apply", SAMPLE_TENANT_FILE)
    with open_session() as session:
        row = api_tokens.find_api_token(session, run_aihub("token", "--system", "--name", "Portal").strip())
        assert (row.tenant, row.name) == (None, "Portal")
    for arguments in ((), ("harbour", "--system")):
        assert "either a tenant or --system" in run_aihub("token", *arguments, fails=True)


def test_password_replaces_the_old_one(run_aihub):
    run_aihub("apply", SAMPLE_TENANT_FILE)
    with open_session() as session:
        _, old_password = users.create_first_admin(session)
        new_password = run_aihub("password", "Admin").strip()
        assert users.authenticate_user(session, "admin", new_password).must_change_password
        assert not users.authenticate_user(session, "admin", old_password)
    assert run_aihub("password", "root", fails=True) == "Error: There is no user named root."


@pytest.mark.parametrize("command", ["token", "export", "password", "call", "check"])
def test_a_missing_data_directory_is_reported_and_not_created(run_aihub, set_env, tmp_path, command):
    set_env(AIHUB_DATA_DIR=tmp_path / "typo")
    assert f"There is no hub in {tmp_path / 'typo'}." in run_aihub(command, "demo", fails=True)
    assert not (tmp_path / "typo").exists()


def test_a_corrupt_database_is_reported(run_aihub):
    (get_settings().data_dir / "aihub.db").write_text("not a database " * 100)
    assert run_aihub("token", "demo", fails=True).endswith(": file is not a database.")


@pytest.mark.parametrize(
    ("variable", "socket_type"),
    [
        ("AIHUB_HTTP_BIND", socket.SOCK_STREAM),
        ("AIHUB_STREAM_BIND", socket.SOCK_STREAM),
        ("AIHUB_SIP_BIND", socket.SOCK_DGRAM),
    ],
)
def test_a_port_in_use_is_reported(run_aihub, set_env, variable, socket_type):
    with socket.socket(type=socket_type) as occupying_socket:
        occupying_socket.bind(("127.0.0.1", 0))
        port = occupying_socket.getsockname()[1]
        set_env(**{variable: f"127.0.0.1:{port}"})
        message = run_aihub("up", fails=True)
    assert message.endswith(
        f"{port} on 127.0.0.1 is already in use. Stop what uses it, or change {variable}."
    )


def test_the_same_http_and_stream_port_is_reported(run_aihub, set_env):
    port = allocate_port()
    set_env(AIHUB_HTTP_BIND=f"127.0.0.1:{port}", AIHUB_STREAM_BIND=f"127.0.0.1:{port}")
    assert run_aihub("up", fails=True).endswith(
        f"AIHUB_STREAM_BIND both have port {port}. Change one of them."
    )


@pytest.mark.parametrize(
    ("variable", "value", "expected_message"),
    [
        ("PATH", "{tmp}", "Redis is missing. Install the package redis-server"),
        ("REDIS_URL", "unix://:hunter2@{tmp}/none", "Cannot use the Redis that REDIS_URL names"),
        ("REDIS_URL", "localhost:6379", "REDIS_URL is not valid: write it as redis://"),
        (
            "DATABASE_URL",
            "postgresql://me:hunter2@/a?host={tmp}",
            "Cannot use the database that DATABASE_URL",
        ),
        (
            "DATABASE_URL",
            "mysql://me:hunter2@localhost/a",
            "DATABASE_URL is not valid: write it as postgresql",
        ),
        ("AIHUB_DATA_DIR", "{tmp}/data/secret.key/a", "Cannot use {tmp}/data/secret.key/a: Not a directory."),
        ("AIHUB_HTTP_BIND", "8000", "AIHUB_HTTP_BIND is not valid: write it as HOST:PORT"),
        ("AIHUB_HTTP_BIND", "127.0.0.1:0", "There is no port 0. Change AIHUB_HTTP_BIND."),
        ("AIHUB_RTP_PORTS", "3000-2000", "AIHUB_RTP_PORTS is not valid: write it as FIRST-LAST"),
        ("AIHUB_MEDIA_PROCESSES", "0", "AIHUB_MEDIA_PROCESSES is not valid: it should be greater"),
        ("AIHUB_ALLOW_NETWORKS", "office", "AIHUB_ALLOW_NETWORKS is not valid: 'office'"),
        ("AIHUB_SECRET_KEY", "hunter2", "AIHUB_SECRET_KEY is not valid: it should have at least 32"),
    ],
)
def test_a_bad_setting_gets_one_line_without_its_secret(
    run_aihub, set_env, tmp_path, variable, value, expected_message
):
    set_env(**{variable: value.format(tmp=tmp_path)})
    (line,) = run_aihub("up", "--no-models", fails=True).splitlines()
    assert line.startswith(f"Error: {expected_message.format(tmp=tmp_path)}")
    assert "hunter2" not in line


@pytest.mark.parametrize(
    "command",
    [("apply", SAMPLE_TENANT_FILE), ("erase", "harbour", "+15550100123"), ("transcribe", SAMPLE_TENANT_FILE)],
)
def test_a_command_that_changes_files_refuses_the_wrong_storage(run_aihub, command):
    run_aihub("apply", SAMPLE_TENANT_FILE)
    with open_session() as session:
        identity_check.claim_storage(session)
    shutil.rmtree(get_settings().data_dir / "files")
    assert "does not hold this database's files" in run_aihub(*command, fails=True)


def test_defaults_added_by_an_upgrade_do_not_count_as_a_change(run_aihub):
    run_aihub("apply", SAMPLE_TENANT_FILE)
    with open_session() as session:
        tenant = TenantScope.from_slug(session, "harbour").tenant
        tenant.document = {name: value for name, value in tenant.document.items() if name != "retention"}
        session.commit()
    assert "Nothing changed" in run_aihub("apply", SAMPLE_TENANT_FILE)
