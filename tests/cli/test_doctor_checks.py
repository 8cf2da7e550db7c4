"""The installation checks of `aihub doctor`."""

import shutil
import socket

import pytest
from sqlalchemy import text

from cli.commands import doctor_checks
from hub.cluster import config_snapshots, node_registry
from hub.core import host
from hub.core.settings import Address, get_settings
from hub.db.engine import open_session
from hub.services.doctor import environment
from hub.services.installation import identity_check
from tests.doubles.http_server import create_certificate
from tests.support.health import register_fake_process
from tests.support.smtp_server import run_smtp_server

TENANT_YAML = """
tenant: acme
name: Acme
providers: [{name: cloud, vendor: openai, scopes: [text], credentials: {api_key: sk-0123456789}}]
"""


@pytest.fixture
def installation(run_aihub, disk, tmp_path):
    (tmp_path / "acme.yaml").write_text(TENANT_YAML)
    run_aihub("apply", tmp_path / "acme.yaml")


def get_details_by_subject(*statuses):
    return {
        subject: detail
        for status, subject, detail in doctor_checks.check_installation()
        if status in statuses
    }


def get_statuses(results):
    return [result.status for result in results]


def test_a_stopped_hub_is_checked_as_far_as_it_can_be(installation, run_aihub):
    output = run_aihub("doctor")
    assert "Warning  Hub: It is not running." in output
    for subject in ("Settings", "Database", "Storage", "Schema", "Ports"):
        assert f"Passed   {subject}: " in output
    assert "It opens every stored secret (1)." in output
    assert "No provider was tried." in output


def test_an_older_or_newer_schema_is_reported_and_not_migrated(installation):
    for version, hint in (("0005", "`aihub up` migrates it."), ("9999", "Upgrade this one.")):
        with open_session() as session, session.begin():
            session.execute(text("UPDATE alembic_version SET version_num = :version"), {"version": version})
        assert get_details_by_subject("failed")["Schema"].endswith(hint)
        assert version in get_details_by_subject("failed")["Schema"]


def test_a_wrong_key_lists_the_secrets_that_it_cannot_decrypt(installation, set_env):
    set_env(AIHUB_SECRET_KEY="x" * 32)
    assert "1 of 1 stored secret: acme's provider cloud." in get_details_by_subject("failed")["Secret key"]


def test_storage_of_another_installation_fails(installation):
    with open_session() as session:
        identity_check.claim_storage(session)
    assert not get_details_by_subject("failed")
    shutil.rmtree(get_settings().data_dir / "files")
    assert "does not hold this database's files" in get_details_by_subject("failed")["This machine"]


def test_database_storage_and_disk_failures_hide_no_other_result(installation, disk, set_env):
    (get_settings().data_dir / "files").touch()
    (get_settings().data_dir / "broken.db").write_text("This is not a database. " * 50)
    set_env(DATABASE_URL="sqlite:///broken.db")
    disk.free_bytes = 0
    assert list(get_details_by_subject("failed")) == [
        "The database cannot be used",
        "The storage cannot be used",
        f"The disk of /data on {host.get_host_name()} is full",
    ]
    assert "Mail" in get_details_by_subject("passed")


def test_processes_of_a_running_hub_are_checked(redis, installation):
    register_fake_process("one-0", most_files=1024, skew_seconds=-9)
    register_fake_process("one-jobs-0", "jobs", version="0.0.1", skew_seconds=-9)
    assert list(get_details_by_subject("failed")) == [
        "No batches worker is running",
        "No filing worker is running on one",
        "Clock of one",
    ]
    assert {"Jobs worker one-jobs-0", "Open files on one-0"} <= get_details_by_subject("warning").keys()


def test_stale_config_snapshots_are_detected_on_a_node_and_in_redis(redis, installation):
    register_fake_process("one-0")
    node_registry.register_node(
        node_registry.NodeInfo(name="one-0", sip_host="", sip_port=1, calls=0, revisions={}, seen_at=2e10)
    )
    assert config_snapshots.get_snapshot_revisions()
    assert get_details_by_subject("failed")["Plans"].startswith("one-0 has old settings of acme.")
    redis.delete("{plans}:revisions")
    assert get_details_by_subject("failed")["Plans"].startswith("Redis lacks the latest settings of acme.")


def test_the_sip_probe_fails_without_a_response(monkeypatch):
    monkeypatch.setattr(doctor_checks, "SIP_PROBE_TIMEOUT_SECONDS", 0.01)
    with socket.socket(type=socket.SOCK_DGRAM) as silent_socket:
        silent_socket.bind(("127.0.0.1", 0))
        assert not doctor_checks.probe_sip_options(Address(*silent_socket.getsockname()))
        assert silent_socket.recv(2000).startswith(b"OPTIONS sip:127.0.0.1:")


@pytest.mark.parametrize(
    ("variables", "hint"),
    [
        ({"AIHUB_SIP_BINDS": "x"}, "Did you mean AIHUB_SIP_BIND?"),
        ({"AIHUB_DATABASE_URL": "x"}, "Did you mean DATABASE_URL?"),
        ({"AIHUB_RTP_PORTS": "20000-20099"}, "room for 50 calls"),
        ({"AIHUB_HTTP_BIND": "0.0.0.0:8000"}, "Put a proxy with TLS in front."),
        ({"AIHUB_PUBLIC_URL": "https://hub.test", "AIHUB_HTTP_PROXIES": 1}, "Set AIHUB_STREAM_URL"),
    ],
)
def test_suspicious_settings_give_a_warning(set_env, variables, hint):
    set_env(**variables)
    [result] = environment.check_environment_variables()
    assert (result.status, hint in result.detail) == ("warning", True)


@pytest.mark.parametrize(
    ("bind", "address", "status"),
    [
        ("0.0.0.0", "192.0.2.1", "passed"),
        ("127.0.0.1", "127.0.0.1", "passed"),
        ("0.0.0.0", "0.0.0.0", "failed"),
        ("0.0.0.0", "127.0.0.1", "failed"),
        ("0.0.0.0", "2001:db8::1", "failed"),
        ("127.0.0.1", "192.0.2.1", "failed"),
    ],
)
def test_the_advertised_address_must_match_the_bind_address(set_env, bind, address, status):
    set_env(AIHUB_SIP_BIND=f"{bind}:5060", AIHUB_ADVERTISED_ADDRESS=address)
    assert get_statuses(environment.check_advertised_address()) == [status]


def test_an_expiring_certificate_warns_and_an_invalid_one_fails(set_env, tmp_path, monkeypatch):
    path = create_certificate(tmp_path)
    set_env(AIHUB_TLS_CERTIFICATE=path)
    assert get_statuses(environment.check_certificate()) == ["warning"]
    monkeypatch.setattr(environment, "CERTIFICATE_WARNING_DAYS", 0)
    assert get_statuses(environment.check_certificate()) == ["passed"]
    path.write_text("not PEM")
    assert get_statuses(environment.check_certificate()) == ["failed"]


@pytest.mark.parametrize(
    ("recipient", "status"),
    [("operator@example.com", "passed"), ("", "warning"), ("nobody@example.com", "failed")],
)
def test_the_smtp_check_sends_no_message(set_env, tmp_path, recipient, status):
    set_env(AIHUB_ALERT_EMAIL=recipient)
    with run_smtp_server(set_env, tmp_path) as mailbox:
        assert (get_statuses(environment.check_mail()), mailbox.attempted_messages) == ([status], [])
