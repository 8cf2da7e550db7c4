"""A fixture that lists a request for every route in the URL map."""

import pytest

from tests.support.factories import all_resources


@pytest.fixture
def route_requests(app, session, tenant_scope, openai):
    """Provide (rule, method, path) for each route, with paths that identify existing rows of acme."""
    # The requests include the provider's Test action, so the provider needs a server.
    ids = all_resources.create_all_resources(tenant_scope, openai.url)
    requests_by_route = []
    for rule in app.url_map.iter_rules():
        path = all_resources.build_path(rule.rule, ids)
        requests_by_route += [(rule.rule, method, path) for method in rule.methods - {"HEAD", "OPTIONS"}]
    # Destructive requests sort last, followed only by sign-out.
    return sorted(
        requests_by_route,
        key=lambda request: (
            request[0] == "/sign-out",
            request[0].endswith(("delete", "revoke")),
            -len(request[0]),
            request,
        ),
    )
