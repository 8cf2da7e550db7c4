"""Vendor-specific credential fields in the provider form."""

import json

import pytest

from tests.doubles.google_speech import build_key_file
from tests.doubles.google_tts import GoogleTtsServer
from tests.support.lookups import find_resource_row
from tests.support.provider_form import API_KEY_FIELD, select_vendor


@pytest.mark.parametrize("line_break", ["\r\n", " ", ""])
def test_key_file_is_accepted_with_any_line_breaks(tenant_admin_client, tenant_scope, set_env, line_break):
    set_env(AIHUB_ALLOW_NETWORKS="127.0.0.0/8")
    form = select_vendor(tenant_admin_client, "/t/acme/providers/new", "google_speech")
    with GoogleTtsServer() as server:
        form_values = {
            "name": "Google",
            API_KEY_FIELD: build_key_file().replace("\n", line_break),
            "url": server.url,
        }
        assert (
            "with the service account"
            in tenant_admin_client.submit_form(form, form_values, action_url="/t/acme/providers/new/try").html
        )
    assert "is saved" in tenant_admin_client.submit_form(form, form_values).get_text()
    assert json.loads(
        find_resource_row(tenant_scope, "Google").resource.create_client().client.secrets["api_key"]
    ) == json.loads(build_key_file())


def test_truncated_key_file_is_rejected(tenant_admin_client, tenant_scope):
    form = select_vendor(tenant_admin_client, "/t/acme/providers/new", "google_speech")
    page = tenant_admin_client.submit_form(
        form, {"name": "Google", API_KEY_FIELD: build_key_file().replace("\n", "")[:500]}
    )
    assert "the whole JSON key file" in page.get_field_error(API_KEY_FIELD)


def test_aws_needs_no_session_token_or_url(tenant_admin_client, tenant_scope):
    keys = {"access_key_id": " AKIA0123 ", "secret_access_key": "a/b+c"}
    form = select_vendor(tenant_admin_client, "/t/acme/providers/new", "aws")
    tenant_admin_client.submit_form(
        form, {"name": "AWS"} | {f"credentials.{name}": value for name, value in keys.items()}
    )
    assert find_resource_row(tenant_scope, "AWS").resource.create_client().client.secrets == keys | {
        "access_key_id": "AKIA0123"
    }
