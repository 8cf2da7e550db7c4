import io
import itertools
import shutil
import tarfile

import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from hub import storage
from hub.cluster import config_snapshots, node_registry
from hub.config.knowledge import Article
from hub.core import keyring
from hub.core.settings import get_settings
from hub.db.engine import get_engine, get_schema_revision, open_session
from hub.db.tables import IndexSegmentRow, TicketRow, get_utc_now
from hub.db.tenant_scope import TenantScope
from hub.services.articles.service import save_article
from hub.services.audit.log import OPERATOR_ACTOR
from hub.services.backup import archive, restore, table_dump
from hub.services.backup import create as backup_create
from hub.services.backup.archive import InvalidBackupError
from hub.services.installation import identity_check
from hub.services.privacy import call_deletion
from hub.services.tenant_config import publisher
from hub.services.tenant_config.transaction import edit_tenant_config
from tests.support.factories import sample_data
from tests.support.stored_data import create_full_call, dump_all_files, dump_all_rows, search_indexed_calls


@pytest.fixture
def switch_host(set_env, tmp_path):
    """Provide a function that switches to an empty data directory, with the environment `variables`."""
    numbers = itertools.count()

    def switch_to_new_host(**variables):
        get_engine().dispose()
        data_directory = tmp_path / f"machine-{next(numbers)}"
        data_directory.mkdir()
        set_env(**{"AIHUB_DATA_DIR": data_directory, "DATABASE_URL": "", "AIHUB_STORAGE_URL": ""} | variables)

    return switch_to_new_host


@pytest.fixture
def backup_path(tenant_scope, tmp_path):
    create_full_call(tenant_scope)
    spool_directory = get_settings().spool_dir / "node" / "call"
    spool_directory.mkdir(parents=True)
    (spool_directory / "entries.jsonl").write_text("{}\n")
    backup_create.create_backup(tmp_path / "hub.tar")
    return tmp_path / "hub.tar"


def dump_contents():
    """Return all rows, files and keys, without the values that a restore deliberately changes."""
    rows = dump_all_rows()
    del rows["passages"]
    rows["tenants"] = [row | {"revision": 0} for row in rows["tenants"]]
    rows["audit"] = [row for row in rows["audit"] if row["action"] != "restored"]
    return rows, dump_all_files(), keyring.read_keyring()


def is_installation_empty():
    file_names = [entry.name for entry in get_settings().data_dir.rglob("*") if entry.is_file()]
    with get_engine().connect() as connection:
        return not get_schema_revision(connection) and all(
            entry.startswith(("aihub.db", "up.lock")) for entry in file_names
        )


def test_a_hub_moves_to_postgresql_and_a_bucket_and_back(
    tenant_scope, switch_host, aihub, postgres_cluster, s3_server, tmp_path, monkeypatch
):
    monkeypatch.setattr(table_dump, "CHUNK_BYTES", 500)
    retained_id = create_full_call(tenant_scope)
    call_deletion.delete_calls(tenant_scope, [create_full_call(tenant_scope)])
    with edit_tenant_config(tenant_scope, OPERATOR_ACTOR) as transaction:
        save_article(transaction, Article(directory="Help", title="Hours", text=sample_data.ARABIC_TEXT))
    tenant_scope.session.add(IndexSegmentRow(article_id=1, chunks=[None], terms=b"\0\xff", vectors=b""))
    tenant_scope.session.commit()
    identity_check.claim_storage(tenant_scope.session)
    before = dump_contents()
    clustered_variables = {
        "DATABASE_URL": postgres_cluster.create_database(),
        "AIHUB_STORAGE_URL": s3_server.create_bucket(),
    }
    for variables in (clustered_variables, {}):
        assert aihub("backup", tmp_path / "hub.tar").exit_code == 0
        switch_host(**variables)
        assert aihub("restore", tmp_path / "hub.tar").exit_code == 0
        assert (dump_contents(), search_indexed_calls("marmalade")) == (before, {retained_id})
    with open_session() as session:
        restored_scope = TenantScope.from_slug(session, "acme")
        assert (
            publisher.build_snapshot(restored_scope)
            .get_provider("Main")
            .create_client()
            .client.secrets["api_key"]
            == sample_data.API_KEY
        )
        # The deleted ticket's ID is not reused.
        assert restored_scope.get_row(TicketRow, call_id=create_full_call(restored_scope)).id == 3


def test_rows_can_be_added_after_a_restore_on_postgresql(backup_path, switch_host, postgres_cluster):
    switch_host(DATABASE_URL=postgres_cluster.create_database())
    restore.restore_backup(backup_path)
    with open_session() as session:
        create_full_call(sample_data.create_sample_tenant(session, "third", "+15550300"))
    assert [row["id"] for row in dump_all_rows()["tickets"]] == [1, 2]


def test_call_ingested_during_backup_is_not_partially_included(
    any_database, tenant_scope, switch_host, tmp_path, monkeypatch
):
    create_full_call(tenant_scope)
    before = dump_contents()
    dump = table_dump.dump_table

    def dump_with_concurrent_call(connection, table):
        if table.name == "calls":
            create_full_call(tenant_scope)
        return dump(connection, table)

    monkeypatch.setattr(table_dump, "dump_table", dump_with_concurrent_call)
    backup_create.create_backup(tmp_path / "hub.tar")
    switch_host()
    restore.restore_backup(tmp_path / "hub.tar")
    assert dump_contents() == before


def test_the_file_is_private_and_a_failed_backup_leaves_the_last_one(backup_path, monkeypatch):
    previous_backup = backup_path.read_bytes()
    monkeypatch.setattr(storage.get_storage(), "open_reader", lambda key: get_settings().data_dir.open("rb"))
    with pytest.raises(IsADirectoryError):
        backup_create.create_backup(backup_path)
    assert (
        backup_path.read_bytes(),
        backup_path.stat().st_mode & 0o777,
        list(backup_path.parent.glob(".*")),
    ) == (previous_backup, 0o600, [])


@pytest.mark.parametrize(
    ("lost_resource", "message"), [("key", "not this database's key"), ("files", "does not hold")]
)
def test_no_backup_is_made_with_the_wrong_key_or_storage(backup_path, tenant_scope, lost_resource, message):
    identity_check.claim_storage(tenant_scope.session)
    if lost_resource == "key":
        keyring.write_key_file(keyring.generate_key())
    else:
        shutil.rmtree(get_settings().data_dir / "files")
    with pytest.raises(identity_check.IdentityMismatchError, match=message):
        backup_create.create_backup(backup_path)


def test_only_a_backup_is_overwritten(backup_path):
    with pytest.raises(InvalidBackupError, match="is not a backup, so it is left alone"):
        backup_create.create_backup(keyring.get_key_file_path())


def test_a_hub_that_has_data_is_refused(backup_path):
    before = dump_contents()
    with pytest.raises(InvalidBackupError, match="This hub has data"):
        restore.restore_backup(backup_path)
    assert dump_contents() == before


def test_truncated_or_corrupt_backup_is_rejected(backup_path, switch_host):
    original = backup_path.read_bytes()
    with tarfile.open(backup_path) as tar:
        member_ranges = [range(member.offset_data, member.offset_data + member.size) for member in tar]
    switch_host()

    @hypothesis_settings(max_examples=60)
    @given(st.integers(0, member_ranges[-1][-1]), st.sampled_from(member_ranges).flatmap(st.sampled_from))
    def check_rejected(truncate_at, flip_at):
        for corrupted in (
            original[:truncate_at],
            original[:flip_at] + bytes([original[flip_at] ^ 1]) + original[flip_at + 1 :],
        ):
            backup_path.write_bytes(corrupted)
            with pytest.raises(InvalidBackupError):
                restore.restore_backup(backup_path)

    check_rejected()
    assert is_installation_empty()


@pytest.mark.parametrize(
    ("manifest", "name", "message"),
    [
        ({"revision": "9999"}, "files/a", r"newer version of AI Hub \(9.0\)"),
        ({"format": 2}, "files/a", "newer version"),
        ({}, "files/../../a", "damaged"),
    ],
)
def test_newer_backup_and_path_traversal_are_rejected(switch_host, tmp_path, manifest, name, message):
    with (tmp_path / "hub.tar").open("wb") as target:
        defaults = {"version": "9.0", "revision": "0001", "made_at": get_utc_now()}
        writer = archive.BackupWriter(target, archive.BackupManifest(**defaults | manifest))
        writer.add_file(name, io.BytesIO(b"a"), 1)
        writer.finish_archive()
    switch_host()
    with pytest.raises(InvalidBackupError, match=message):
        restore.restore_backup(tmp_path / "hub.tar")
    assert is_installation_empty()


@pytest.mark.parametrize("on_postgresql", [False, True])
def test_a_restore_that_fails_at_its_end_leaves_nothing(
    backup_path, switch_host, monkeypatch, request, on_postgresql
):
    switch_host(
        DATABASE_URL=request.getfixturevalue("postgres_cluster").create_database() if on_postgresql else ""
    )
    with monkeypatch.context() as patches:
        patches.setattr(keyring, "write_key_file", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            restore.restore_backup(backup_path)
    assert is_installation_empty()
    restore.restore_backup(backup_path)
    assert (get_settings().spool_dir / "node" / "call" / "entries.jsonl").read_text() == "{}\n"


def test_after_a_killed_restore_only_another_restore_runs(backup_path, switch_host, aihub):
    switch_host()
    restore.get_restore_marker_path().touch()
    get_engine().connect().close()
    assert "cut short" in aihub("token", "acme").output
    assert [aihub(*arguments).exit_code for arguments in (["restore", backup_path], ["token", "acme"])] == [
        0,
        0,
    ]


def test_a_key_in_the_environment_must_be_the_backups(backup_path, switch_host):
    key = keyring.read_keyring().current
    switch_host(AIHUB_SECRET_KEY="another key" * 4)
    with pytest.raises(InvalidBackupError, match="not the backup's key"):
        restore.restore_backup(backup_path)
    switch_host(AIHUB_SECRET_KEY=key)
    restore.restore_backup(backup_path)
    assert not keyring.get_key_file_path().exists()


def test_restored_snapshots_supersede_later_ones_in_redis_and_on_nodes(
    backup_path, tenant_scope, switch_host, aihub
):
    config_snapshots.publish_snapshot(
        publisher.build_snapshot(tenant_scope).model_copy(update={"revision": 5000, "name": "Later"})
    )
    sample_data.create_sample_tenant(tenant_scope.session, "later", "+15550300")
    node_revisions = {"acme": 6000, "later": 1, "forgotten": 7}
    switch_host()
    assert aihub("restore", backup_path).exit_code == 0
    node_registry.register_node(
        node_registry.NodeInfo(
            name="n", sip_host="", sip_port=0, calls=0, revisions=node_revisions, seen_at=1e12
        )
    )
    with open_session() as session:
        publisher.republish_stale_snapshots(session)
    assert {
        snapshot.tenant: (snapshot.name, len(snapshot.dids))
        for snapshot in config_snapshots.fetch_newer_snapshots(node_revisions)
    } == {
        "acme": ("Acme Ltd", 1),
        "other": ("Other Ltd", 1),
        "later": ("later", 0),
        "forgotten": ("forgotten", 0),
    }
