import json
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.config.tools.http_tool import HttpTool
from hub.core.errors import ToolError
from hub.schema.base import InvalidInputError
from hub.services.tenant_config.credentials import prepare_for_test
from hub.text import request_templates
from hub.tools import http_tool
from tests.doubles.http_api import DROP, HANG, ApiResponse

SECRET = "s3cret/with+signs=="
PARAMETERS = [
    {"name": type_name, "type": type_name} for type_name in ("text", "number", "integer", "boolean")
]
injection_texts = st.lists(
    st.sampled_from(['"', "'", "\\", "\r\n", "../", "&x=", "#", "?", "<b>", "{text}", "%2f", "ż", " ", "a"])
).map("".join)


def build_tool(origin="https://api.invalid", path="/", **settings):
    return prepare_for_test(HttpTool.parse({"name": "ask", "url": origin + path} | settings), None)


def run_tool(api, arguments=(), **settings):
    return json.loads(
        http_tool.run_http_tool(build_tool(api.origin, **settings), "48555010123", dict(arguments))
    )


@pytest.mark.parametrize("method", ["GET", "POST", "PUT", "PATCH", "DELETE"])
def test_each_method_is_sent_with_the_callers_number(api, method):
    assert run_tool(api, method=method, path="/clients?phone={CALL.SRC_NUMBER}") == {
        "status": 200,
        "body": "OK",
    }
    assert api.requests[0][:2] == (method, "/clients?phone=48555010123")


@pytest.mark.parametrize(
    ("arguments", "path", "values"),
    [
        ({}, "/a//0/0/false", ["", 0, 0, False]),
        (
            {"text": 7, "number": "1.5", "integer": 3.0, "boolean": "true"},
            "/a/7/1.5/3/true",
            ["7", 1.5, 3, True],
        ),
    ],
)
def test_values_take_their_type_or_its_default(api, arguments, path, values):
    run_tool(
        api,
        arguments,
        method="POST",
        path="/a/{text}/{number}/{integer}/{boolean}",
        body="[{text}, {number}, {integer}, {boolean}]",
        headers={"X-Flag": "is {boolean}"},
        parameters=PARAMETERS,
    )
    [request] = api.requests
    assert (request.path, request.json, request.headers["content-type"]) == (path, values, "application/json")
    assert request.headers["x-flag"] == f"is {path.rpartition('/')[2]}"


@pytest.mark.parametrize(
    "arguments", [{"integer": "two"}, {"integer": 10**30}, {"text": ["a"]}, {"number": "nan"}, {"text": ".."}]
)
def test_an_invalid_argument_sends_no_request(api, arguments):
    with pytest.raises(ToolError):
        run_tool(api, arguments, path="/a/{text}/b", parameters=PARAMETERS)
    assert api.requests == []


def test_a_parameter_without_a_placeholder_goes_in_the_query_or_body(api):
    run_tool(api, {"text": "a&b"}, path="/?x=1", parameters=PARAMETERS[:1])
    run_tool(api, {"text": "a&b"}, method="POST", parameters=PARAMETERS[:1])
    assert (api.requests[0].query, api.requests[1].json) == ({"x": "1", "text": "a&b"}, {"text": "a&b"})


def test_arguments_cannot_inject_into_the_request(api):
    text = '../admin?x=1", "admin": true}\r\nX-Admin: ż'
    run_tool(
        api,
        {"text": text},
        method="PUT",
        path="/a/{text}/b",
        body='{"note": "{text}"}',
        headers={"X-Note": "{text}"},
        parameters=PARAMETERS[:1],
    )
    [request] = api.requests
    assert ([*map(unquote, request.target.split("/"))], request.json) == (
        ["", "a", text, "b"],
        {"note": text},
    )
    assert "x-admin" not in request.headers


@given(injection_texts)
def test_any_text_round_trips_through_every_template_type(text):
    values = {"text": text}
    assert json.loads(
        request_templates.render_body('{"a": "<\\"{text}>", "b": {text}}', "application/json", values)
    ) == {
        "a": f'<"{text}>',
        "b": text,
    }
    assert parse_qsl(
        request_templates.render_body("a=<{text}&b=1", "application/x-www-form-urlencoded", values)
    ) == [
        ("a", f"<{text}"),
        ("b", "1"),
    ]
    element = ElementTree.fromstring(
        request_templates.render_body('<a b="{text}">.{text}</a>', "text/xml", values)
    )
    assert (element.text, len(element), len(element.attrib)) == ("." + text.replace("\r", ""), 0, 1)
    url_parts = urlsplit(request_templates.render_url("https://host/a{text}?b={text}", values))
    assert (unquote(url_parts.path[2:]), url_parts.path.count("/"), unquote(url_parts.query)) == (
        text,
        1,
        f"b={text}",
    )
    assert not set(request_templates.render_header("{text}", values)) & set(b'\r\n"')


@pytest.mark.parametrize(
    ("settings", "header", "value"),
    [
        ({"authentication": "api_key", "key_header": "X-Shop"}, "x-shop", SECRET),
        ({"authentication": "bearer"}, "authorization", f"Bearer {SECRET}"),
        (
            {"authentication": "basic", "username": "me"},
            "authorization",
            "Basic bWU6czNjcmV0L3dpdGgrc2lnbnM9PQ==",
        ),
        (
            {"credentials": {}, "headers": {"Authorization": f"Token {SECRET}"}},
            "authorization",
            f"Token {SECRET}",
        ),
    ],
)
def test_the_secret_is_sent_but_stored_encrypted_and_redacted(api, settings, header, value):
    settings = {"credentials": {"secret": SECRET}} | settings
    api.respond = lambda request: json.dumps([request.headers[header], SECRET]).replace("/", "\\/").encode()
    assert run_tool(api, **settings)["body"] == '["[hidden]", "[hidden]"]'
    assert api.requests[0].headers[header] == value
    assert SECRET not in build_tool(**settings).model_dump_json()


def test_a_response_is_truncated_to_2000_characters(api):
    api.respond = lambda request: ApiResponse("ż".encode() * 5_000_000, 500)
    assert run_tool(api) == {"status": 500, "body": "ż" * 2000}


def test_a_redirect_is_not_followed(api):
    api.respond = lambda request: ApiResponse(status=302, headers={"Location": "/elsewhere"})
    assert (run_tool(api)["status"], len(api.requests)) == (302, 1)


@pytest.mark.parametrize(
    ("fault", "message"), [(HANG, "did not answer in time"), (DROP, "dropped the connection")]
)
def test_a_failure_message_gives_the_cause(api, fault, message):
    api.respond = lambda request: fault
    with pytest.raises(ToolError, match=message):
        run_tool(api, timeout_ms=1 if fault is HANG else 15_000)


@pytest.mark.parametrize(
    ("settings", "expected_message"),
    [
        *(({"name": name}, "built-in tool") for name in ("end_call", "transfer_call", "search_knowledge")),
        ({"name": "Get-Order"}, "lower-case"),
        ({"name": "mcp_a"}, "taken"),
        ({"origin": "http://api.invalid"}, "Use https://"),
        ({"origin": "https://{text}.invalid", "parameters": PARAMETERS}, "host must be fixed"),
        ({"path": "/{order}"}, "no parameter named order"),
        ({"body": "{}"}, "GET request has no body"),
        ({"method": "POST", "body": "a=b"}, "not valid JSON"),
        ({"authentication": "bearer"}, "required"),
        ({"headers": {"Host": "other"}}, "sets this header"),
        ({"parameters": PARAMETERS[:1] * 2}, "Another parameter"),
        ({"timeout_ms": 15_001}, "15000"),
    ],
)
def test_an_invalid_tool_is_rejected(settings, expected_message):
    with pytest.raises(InvalidInputError, match=expected_message):
        build_tool(**settings)


def test_a_saved_secret_is_not_reused_for_another_host():
    saved = build_tool(authentication="bearer", credentials={"secret": SECRET})
    submitted = saved.strip_secrets()
    assert (
        submitted.model_copy(update={"url": "https://api.invalid/v2"}).encrypt_secrets(saved).credentials
        == saved.credentials
    )
    with pytest.raises(InvalidInputError, match="enter this again"):
        submitted.model_copy(update={"url": "https://other.invalid/"}).encrypt_secrets(saved)
