"""Fuzz the API with valid and invalid requests, and validate the responses against the OpenAPI document.

For more examples, run: FUZZ_EXAMPLES=100 pytest tests/webapp/api/test_fuzzing.py --timeout 0
"""

import os
import socket

import pytest
import schemathesis
from hypothesis import Phase, given, settings, strategies
from hypothesis.errors import Unsatisfiable
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from hub.config.tenant import RESOURCE_CLASSES
from tests.support.api_client import API_ROOT
from tests.support.factories.api_resources import create_api_resources

# Per operation and generation mode (valid or invalid requests).
MAX_EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 4))
# Acceptance is not checked against the request schema: validation rules span resources, and 201 is coerced
# to "201".
CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]


@pytest.fixture(autouse=True)
def block_network_connections(monkeypatch):
    connect = socket.socket.connect
    attempted_addresses = []

    def connect_unix_only(self, address):
        if self.family != socket.AF_UNIX:
            attempted_addresses.append(address)
            raise ConnectionRefusedError
        return connect(self, address)

    monkeypatch.setattr(socket.socket, "connect", connect_unix_only)
    yield
    assert attempted_addresses == []


def get_path_values(path, tenant_scope, ids):
    """Return values for the parameters of `path` that identify existing rows, to avoid a 404."""
    collection = path.removeprefix(f"{API_ROOT}/").removeprefix("tenants/{tenant}/").split("/")[0]
    kind = "webhooks" if collection.startswith("webhook") else collection
    row = (
        next(iter(tenant_scope.list_resources(RESOURCE_CLASSES[kind])), None)
        if kind in RESOURCE_CLASSES
        else None
    )
    row_id = row.id if row else ids.get(collection, 999)
    return {"tenant": "acme", "key": row.key if row else "none", "id": row_id, "number": 1, "position": 1}


def fuzz_operation(operation, mode, path_values, token):
    @settings(max_examples=MAX_EXAMPLES, phases=[Phase.generate])
    @given(operation.as_strategy(generation_mode=mode), strategies.integers(0, 9))
    def send_request(case, decile):
        # One request in ten keeps its generated path parameters, unless that could revoke the token.
        if decile < 9 or "tokens" in operation.path:
            case.path_parameters = {name: path_values[name] for name in case.path_parameters or ()}
        case.call_and_validate(headers={"Authorization": f"Bearer {token}"}, checks=CHECKS)

    send_request()


@pytest.mark.timeout(600)
@pytest.mark.parametrize("method", ["get", "post", "put", "patch", "delete"])
def test_every_response_conforms_to_the_openapi_document(app, tenant_scope, system_api, method):
    ids = create_api_resources(tenant_scope)
    schema = schemathesis.openapi.from_wsgi(f"{API_ROOT}/openapi.json", app)
    schema.config.generation.update(with_security_parameters=False)
    operations = [result.ok() for result in schema.get_all_operations()]
    operations = [
        operation
        for operation in operations
        if operation.method == method and "x-connects" not in operation.definition.raw
    ]
    assert operations
    failures = []
    for operation in operations:
        for mode in GenerationMode if operation.query or operation.body else [GenerationMode.POSITIVE]:
            tenant_scope.session.rollback()
            try:
                fuzz_operation(
                    operation, mode, get_path_values(operation.path, tenant_scope, ids), system_api.token
                )
            except Unsatisfiable:
                # This operation has no invalid input.
                assert mode is GenerationMode.NEGATIVE, operation.label
            except (Exception, BaseExceptionGroup) as error:
                failures.append(f"{operation.label}: {error!r} {getattr(error, '__notes__', '')}")
    assert not failures, "\n\n".join(failures)
