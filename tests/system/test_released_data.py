"""A hub opens the data directory, backup and tenant file that each released version wrote.

Each directory in tests/releases/ was written by that version and never changes. Its `expected.json` holds
that version's API responses and the digests of its audio. Its keys and tokens protect nothing else.
"""

import hashlib
import json
import lzma
import tarfile
from pathlib import Path
from urllib.error import HTTPError

import pytest
from sqlalchemy import select

from hub.core.crypto import decrypt_secret
from hub.db.engine import get_engine, open_session
from hub.db.tables import ResourceRow
from tests.support.databases import DATABASE_BACKENDS

RELEASE_DIRECTORIES = sorted((Path(__file__).parents[1] / "releases").iterdir())

pytestmark = pytest.mark.parametrize("release", RELEASE_DIRECTORIES, ids=lambda directory: directory.name)


def project_onto(actual, expected):
    """Return `actual` without the fields that were added after `expected` was saved."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        return {
            name: project_onto(value, expected[name]) for name, value in actual.items() if name in expected
        }
    if isinstance(expected, list) and isinstance(actual, list):
        return list(map(project_onto, actual, expected, strict=True))
    return actual


def assert_serves_release_data(hub, release):
    expected = json.loads((release / "expected.json").read_text())

    def fetch_api(path, token=expected["system_token"]):
        return hub.get(f"/api/v1/{path}", Authorization=f"Bearer {token}", Host="localhost")

    for path, expected_response in expected["responses"].items():
        assert project_onto(json.loads(fetch_api(path)), expected_response) == expected_response, path
    for path, expected_digest in expected["sha256"].items():
        assert hashlib.sha256(fetch_api(path)).hexdigest() == expected_digest, path
    assert json.loads(fetch_api("tenants/demo/calls", expected["read_calls_token"]))["items"]
    with pytest.raises(HTTPError, match="403"):
        fetch_api("tenants/demo/agents", expected["read_calls_token"])
    hub.password = expected["admin_password"]
    assert "Harbour Dental" in hub.get_page("/")


def assert_decrypts_credentials(hub, set_env):
    set_env(**hub.data_variables)
    with open_session() as session:
        documents = {row.key: row.document for row in session.scalars(select(ResourceRow))}
    get_engine().dispose()
    assert decrypt_secret(documents["voice"]["credentials"]["api_key"]) == "example-api-key"
    assert decrypt_secret(documents["201"]["password"]) == "example-sip-password"


@pytest.mark.sqlite
def test_data_directory_and_tenant_file_open(release, create_hub, set_env):
    hub = create_hub()
    with tarfile.open(release / "data.tar.xz") as archive:
        archive.extractall(hub.data_dir)
    hub.start("--no-models")
    assert_serves_release_data(hub, release)
    tenant_file = (release / "harbour.yaml").read_text()
    assert hub.run_command("export", "harbour").stdout == tenant_file
    assert "Nothing changed" in hub.apply_yaml(tenant_file).stdout
    assert_decrypts_credentials(hub, set_env)


@pytest.mark.parametrize("database", DATABASE_BACKENDS)
def test_backup_restores(release, database, create_hub, set_env, tmp_path):
    hub = create_hub()
    (tmp_path / "backup.tar").write_bytes(lzma.decompress((release / "backup.tar.xz").read_bytes()))
    hub.run_command("restore", tmp_path / "backup.tar")
    hub.start("--no-models")
    assert_serves_release_data(hub, release)
    assert_decrypts_credentials(hub, set_env)
