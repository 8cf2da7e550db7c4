"""Helpers for applying and editing the sample tenant file."""

from pathlib import Path

import pytest

from hub.schema.base import InvalidInputError
from hub.services import tenant_file

SAMPLE_TENANT_YAML = (Path(__file__).parents[1] / "tenant.yaml").read_text("utf-8")


def apply_tenant_yaml(session, content=SAMPLE_TENANT_YAML, **options):
    path = Path("t.yaml")
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return tenant_file.apply_tenant_file(session, path, **options)


def collect_import_errors(session, content, **options):
    with pytest.raises(InvalidInputError) as raised:
        apply_tenant_yaml(session, content, **options)
    return str(raised.value).splitlines()


def edit_sample_yaml(old, new):
    assert SAMPLE_TENANT_YAML.count(old) == 1
    return SAMPLE_TENANT_YAML.replace(old, new)
