"""The checks that stop a host from joining a hub with a configuration that would lose data."""

import shutil
from pathlib import Path
from threading import Event, Thread

import click
import pytest

from cli.common.bootstrap import open_initialized_session
from cli.supervisor import procfile, roles
from hub.cluster import node_registry
from hub.core import keyring
from hub.core.settings import get_settings
from hub.services import tenant_file
from hub.services.installation import identity_check, key_rotation
from hub.services.installation.identity_check import IdentityMismatchError
from tests.support.stored_data import create_full_call, create_two_tenants

SHARED_SERVICE_VARIABLES = {
    "DATABASE_URL": "postgresql://aihub@127.0.0.1/aihub",
    "REDIS_URL": "redis://127.0.0.1",
}
ANOTHER_KEY = "another key " * 4


def register_node(name):
    node_registry.register_node(
        node_registry.NodeInfo(name=name, sip_host="127.0.0.1", sip_port=5060, calls=0, revisions={})
    )


@pytest.mark.parametrize(
    ("only", "expected_types"),
    [
        ("media", ["media", "worker", "models"]),
        ("web, jobs", ["web", "jobs", "models", "batch-models"]),
        ("worker", ["worker"]),
    ],
)
def test_a_process_type_adds_its_dependencies(set_env, only, expected_types):
    set_env(**SHARED_SERVICE_VARIABLES)
    process_types = roles.select_process_types(only, with_models=True)
    processes = procfile.iter_procfile_processes(process_types)
    assert [process_type for process_type, _ in processes] == expected_types


@pytest.mark.parametrize(
    ("only", "expected_message"),
    [
        ("medai", "--only takes"),
        ("", "--only takes"),
        ("media", r"set DATABASE_URL \(PostgreSQL\) and REDIS_URL"),
    ],
)
def test_only_requires_valid_types_and_shared_services(only, expected_message):
    with pytest.raises(click.ClickException, match=expected_message):
        roles.select_process_types(only, with_models=False)


def test_another_key_is_refused_until_its_loss_is_accepted(any_database, set_env):
    open_initialized_session().close()
    set_env(AIHUB_SECRET_KEY=ANOTHER_KEY)
    with pytest.raises(IdentityMismatchError, match="AIHUB_SECRET_KEY is not this database's key"):
        open_initialized_session()
    open_initialized_session(accept_loss=True).close()
    open_initialized_session().close()


def test_the_old_key_is_not_needed_after_a_rotation(redis, set_env):
    open_initialized_session().close()
    set_env(AIHUB_SECRET_KEY=ANOTHER_KEY, AIHUB_OLD_SECRET_KEY=keyring.read_keyring().current)
    with open_initialized_session() as session:
        key_rotation.reencrypt_all_secrets(session)
    set_env(AIHUB_OLD_SECRET_KEY="")
    open_initialized_session().close()


def test_empty_storage_is_refused_until_the_files_are_copied(session, set_env, tmp_path):
    identity_check.claim_storage(session)
    files = get_settings().data_dir / "files"
    set_env(AIHUB_DATA_DIR=tmp_path / "second")
    with pytest.raises(IdentityMismatchError, match="does not hold this database's files"):
        identity_check.check_storage(session)
    shutil.copytree(files, tmp_path / "second" / "files")
    identity_check.check_storage(session)


def test_an_older_database_does_not_adopt_a_wrong_key(session, set_env):
    set_env(VOICE_KEY="sk-secret")
    tenant_file.apply_tenant_file(session, Path(__file__).parents[1] / "tenant.yaml", prune=False)
    set_env(AIHUB_SECRET_KEY=ANOTHER_KEY)
    with pytest.raises(IdentityMismatchError, match="not this database's key"):
        identity_check.check_secret_key(session)
    set_env(AIHUB_SECRET_KEY="")
    identity_check.check_secret_key(session)


def test_an_older_database_does_not_adopt_storage_that_lacks_its_recordings(session, set_env):
    create_full_call(create_two_tenants(session)[0])
    shutil.rmtree(get_settings().data_dir / "files")
    with pytest.raises(IdentityMismatchError, match="does not hold this database's files"):
        identity_check.claim_storage(session)
    identity_check.reset_identity(session)
    identity_check.claim_storage(session)


def test_redis_is_refused_while_another_installation_uses_it(session, redis):
    redis.set("identity", "another")
    register_node("other-0")
    with pytest.raises(IdentityMismatchError, match="another database"):
        identity_check.check_redis(session)
    node_registry.unregister_node("other-0")
    identity_check.check_redis(session)
    register_node("other-0")
    identity_check.check_redis(session)


def test_a_name_is_refused_while_another_machine_has_it(redis, set_env, monkeypatch):
    set_env(AIHUB_MACHINE_NAME="media")
    monkeypatch.setattr(node_registry, "NODE_TTL_SECONDS", 60)
    register_node("media-2-0")
    roles.check_machine_name_unique()

    def send_heartbeats():
        while not done.wait(0.05):
            register_node("media-0")

    register_node("media-0")
    done = Event()
    heartbeat_thread = Thread(target=send_heartbeats)
    heartbeat_thread.start()
    try:
        with pytest.raises(click.ClickException, match="AIHUB_MACHINE_NAME"):
            roles.check_machine_name_unique()
    finally:
        done.set()
        heartbeat_thread.join()
    monkeypatch.setattr(node_registry, "NODE_TTL_SECONDS", 0.3)  # The node is dead, so its entry expires.
    roles.check_machine_name_unique()
