"""The OpenAPI document and the API reference page generated from it."""

import pytest
import schemathesis

from tests.support.api_client import API_ROOT
from webapp.api.framework.openapi import to_openapi_path

# Twilio defines the format of its webhooks, which are authenticated by signature rather than by token.
UNDOCUMENTED_PATHS = (
    f"{API_ROOT}/openapi.json",
    f"{API_ROOT}/reference",
    f"{API_ROOT}/tenants/<tenant>/twilio",
)


@pytest.fixture
def document(app):
    return app.test_client().get(f"{API_ROOT}/openapi.json").json


def test_the_document_is_valid_and_has_every_route(app, document):
    schemathesis.openapi.from_dict(document).validate()
    served_routes = {
        (to_openapi_path(rule.rule), method.lower())
        for rule in app.url_map.iter_rules()
        for method in rule.methods - {"HEAD", "OPTIONS"}
        if rule.rule.startswith("/api/")
        and not any(f"{rule.rule}/".startswith(f"{prefix}/") for prefix in UNDOCUMENTED_PATHS)
    }
    operations = {
        (path, method): operation
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    }
    assert served_routes == set(operations)
    assert len({operation["operationId"] for operation in operations.values()}) == len(operations)
    assert [name for name, operation in operations.items() if "summary" not in operation] == []


def test_field_schema_comes_from_its_config_model(document):
    timeout = document["components"]["schemas"]["HttpTool"]["properties"]["timeout_ms"]
    assert timeout == {"type": "integer", "title": "Timeout", "default": 3000, "minimum": 1, "maximum": 15000}


def test_tenant_token_is_rejected_by_every_system_token_operation(api, document):
    system_requests = [
        (method, path.format(tenant="acme", id=1, key="a"))
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
        if "x-system-token" in operation
    ]
    assert ("post", f"{API_ROOT}/tenants") in system_requests
    assert [request for request in system_requests if api(*request).status_code != 403] == []


def test_reference_is_public_and_has_no_broken_links(create_client, document):
    page = create_client().get_page(f"{API_ROOT}/reference")
    assert len(page.select("details")) == sum(map(len, document["paths"].values()))
    assert "?limit integer, at least 1, at most 200, 50 by default" in page.get_text("#calls_index").replace(
        " ,", ","
    )
    assert {link["href"][1:] for link in page.select("a[href^='#']")} <= {
        element["id"] for element in page.select("[id]")
    }
