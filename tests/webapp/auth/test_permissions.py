"""Authorization of every route and method for every role."""

import re
from html import unescape

import pytest
from sqlalchemy import func, select

from hub.db.tables import AuditRow
from hub.services.accounts import api_tokens
from hub.services.audit.log import OPERATOR_ACTOR
from tests.support.factories import sample_data
from tests.support.lookups import find_resource_row

PUBLIC_RULES = {
    "/sign-in/code",
    "/sign-in",
    "/readyz",
    "/api/v1/openapi.json",
    "/api/v1/reference",
    "/metrics",
    "/schemas/live-transcription.json",
    "/static/<path:filename>",
}
ACCOUNT_RULES = {"/", "/account", "/account/two-factor", "/account/two-factor/set-up", "/sign-out"}
END_USER_RULES = re.compile(r"/t/<tenant>/(voicemail(/.*)?)?")
# Accessible only to end users.
SELF_CARE_PREFIX = "/t/<tenant>/my-calls"
# Tenant-level routes that require a system admin.
SYSTEM_ADMIN_RULES = re.compile(
    r"/t/<tenant>/(trunks/.+|usage/terms|usage/reprice|dids/new|dids/<id:id>/delete)"
)
VALID_BODIES = {
    "/articles/<id:id>": {"title": "A", "text": "B"},
    "/comments": {"text": "A"},
    "/users/<id:id>": {"name": "A", "username": "a"},
    "/voicemail/<id>": {"heard": True},
}


def is_authorized(rule, username):
    if rule in ACCOUNT_RULES:
        return True
    if rule.startswith(SELF_CARE_PREFIX):
        return username == "clerk"
    if rule.startswith("/system"):
        return username == "root"
    if username == "owner":
        return not SYSTEM_ADMIN_RULES.fullmatch(rule)
    return username == "root" or (username == "clerk" and END_USER_RULES.fullmatch(rule))


def requires_token(rule):
    return rule.startswith(("/api/", "/internal/"))


def count_audit_entries(session):
    return session.scalar(select(func.count(AuditRow.id)))


@pytest.mark.parametrize("username", ["root", "owner", "clerk", "stranger"])
def test_each_role_can_access_only_its_routes(route_requests, create_client, session, username):
    web_client = create_client(username)
    form = {"csrf_token": web_client.get_csrf_token()}
    deleted_paths = set()
    for rule, method, path in route_requests:
        if rule in PUBLIC_RULES:
            continue
        initial_count = count_audit_entries(session)
        status = web_client.client.open(
            path, method=method, data=form if method == "POST" else None
        ).status_code
        if requires_token(rule):
            assert status == 401, path
        elif is_authorized(rule, username):
            # The system path and the tenant path delete the same row.
            relative_path = re.sub(r"^/(system|t/acme)", "", path)
            assert status in (
                (200, 302, 422, 404) if relative_path in deleted_paths else (200, 204, 302, 422)
            ), (method, path)
            if relative_path.endswith("delete"):
                deleted_paths.add(relative_path)
        else:
            is_other_tenant = username == "stranger" and rule.startswith("/t/")
            assert status == (404 if is_other_tenant else 403), (method, path)
            assert count_audit_entries(session) == initial_count


def test_anonymous_request_is_redirected_to_sign_in(route_requests, create_client):
    web_client = create_client()
    form = {"csrf_token": web_client.get_csrf_token()}
    for rule, method, path in route_requests:
        response = web_client.client.open(path, method=method, data=form if method == "POST" else None)
        if requires_token(rule) and rule not in PUBLIC_RULES:
            assert response.status_code == 401, path
        elif rule not in PUBLIC_RULES:
            assert response.location.startswith("/sign-in"), path


def test_another_tenants_row_ids_are_not_found(route_requests, create_client, tenants):
    other_admin_client = create_client("stranger")
    form = {"csrf_token": other_admin_client.get_csrf_token()}
    headers = {"Authorization": f"Bearer {api_tokens.create_tenant_token(tenants['other'], OPERATOR_ACTOR)}"}
    row_requests = [request for request in route_requests if "<tenant>" in request[0] and "id>" in request[0]]
    assert len(row_requests) > 20
    for rule, method, path in row_requests:
        # The API validates the body before it looks up the row.
        body = next((body for suffix, body in VALID_BODIES.items() if rule.endswith(suffix)), {})
        body_options = {"json": body} if requires_token(rule) else {"data": form}
        response = other_admin_client.client.open(
            path.replace("/acme/", "/other/"), method=method, headers=headers, **body_options
        )
        assert response.status_code == (
            403 if SYSTEM_ADMIN_RULES.fullmatch(rule) or SELF_CARE_PREFIX in rule else 404
        ), (
            method,
            path,
        )


def test_every_post_requires_the_csrf_token(route_requests, system_admin_client, create_client, session):
    end_user_client = create_client("clerk")
    initial_count = count_audit_entries(session)
    for rule, method, path in route_requests:
        if method == "POST" and not requires_token(rule):
            assert (end_user_client if SELF_CARE_PREFIX in rule else system_admin_client).client.post(
                path
            ).status_code == 400, path
    assert count_audit_entries(session) == initial_count


def test_every_page_is_well_formed_and_shows_no_secret(route_requests, system_admin_client, tenant_scope):
    ciphertext = find_resource_row(tenant_scope, "Main").document["credentials"]["api_key"]
    for rule, method, path in route_requests:
        if method != "GET" or rule.endswith(("recording", "audio")):
            continue
        page = system_admin_client.get_page(path)
        assert "default-src 'self';" in page.headers["Content-Security-Policy"]
        assert "unsafe" not in page.headers["Content-Security-Policy"]
        assert sample_data.API_KEY not in page.html
        assert ciphertext not in page.html
        if page.select("html"):
            ids = [element["id"] for element in page.select("[id]")]
            assert len(ids) == len(set(ids)), path
            assert len(page.select("h1")) == 1, path
            assert not page.select("[style], style, script:not([src])"), path
            labelled_ids = {label.get("for") for label in page.select("label")}
            for control in page.select("input:not([type=hidden], [hidden]), select, textarea"):
                assert (
                    control.get("id", "") in labelled_ids
                    or control.find_parent("label")
                    or control["aria-label"]
                )


@pytest.mark.parametrize("username", ["root", "owner", "clerk"])
def test_no_page_links_to_a_forbidden_route(create_client, username):
    sample_data.create_call("acme")
    web_client = create_client(username)
    pending_paths = ["/"]
    discovered_paths = {"/"}
    while pending_paths:
        page = web_client.get_page(pending_paths.pop())
        assert page.status == 200, page.path
        # A regex is used because parsing each page would be slower than rendering it.
        links = (
            set(map(unescape, re.findall(r'<a\s[^>]*?href="(/(?![^"]*/other)[^"]*)"', page.html)))
            - discovered_paths
        )
        discovered_paths |= links
        pending_paths += links
    assert "/account" in discovered_paths


@pytest.mark.parametrize(
    "path", ["/t/acme/agents/99999999999999999999", "/t/nobody/", "/t/acme/calls/x", "/x"]
)
def test_unknown_path_is_not_found(system_admin_client, path):
    assert system_admin_client.get_page(path).status == 404
