"""The PBX setup page: generated configuration snippets, warnings and the arrival check."""

from datetime import UTC, datetime, timedelta
from itertools import product
from urllib.parse import urlencode
from xml.etree.ElementTree import fromstring

import pytest

from hub.cluster import node_registry
from hub.config.telephony.trunks import PbxRegistration, Trunk
from hub.db.tables import CallRow
from hub.services.audit.log import OPERATOR_ACTOR
from hub.services.tenant_config.transaction import edit_tenant_config
from tests.support.factories import sample_data
from tests.support.lookups import find_resource_row

SPECIAL_CHARACTER_NAME = 'x"] ; ${SHELL(id)} --> <b>'


@pytest.fixture(autouse=True)
def create_pbx_connections(tenant_scope, set_env):
    set_env(
        AIHUB_SIP_BIND="0.0.0.0:5070",
        AIHUB_SIP_TLS_BIND="0.0.0.0:5161",
        AIHUB_AUDIOSOCKET_BIND="0.0.0.0:9092",
        AIHUB_ADVERTISED_ADDRESS="hub.example.com",
    )
    with edit_tenant_config(tenant_scope, OPERATOR_ACTOR) as transaction:
        transaction.save_resource(
            Trunk(
                name=SPECIAL_CHARACTER_NAME,
                username="pbx",
                password=sample_data.API_KEY,
                srtp=True,
                transport="tls",
            )
        )
        transaction.save_resource(
            PbxRegistration(
                name=SPECIAL_CHARACTER_NAME,
                host="pbx.invalid",
                username="77",
                password=sample_data.API_KEY,
                agent="reception",
            )
        )


def get_setup_page(web_client, **choices):
    page = web_client.get_page(f"/t/acme/connect?{urlencode(choices)}")
    assert page.status == 200
    return page, [block.text for block in page.select("pre")]


def test_password_trunk_sets_from_user_and_p_asserted_identity(tenant_admin_client):
    _, (pjsip, _, dialplan) = get_setup_page(tenant_admin_client, way=f"trunks:{SPECIAL_CHARACTER_NAME}")
    expected = {"from_user=pbx", "send_pai=yes", "media_encryption=sdes", "password=YOUR-PASSWORD"}
    assert expected | {r"contact=sip:hub.example.com:5161\;transport=tls"} <= set(pjsip.splitlines())
    assert dialplan.startswith("exten => +15550100,1,Dial(PJSIP/+15550100@aihub-acme-x-shell-id-b,60)")


def test_ip_trunk_has_no_password_and_uses_the_selected_transport(tenant_admin_client):
    _, (pjsip, *_) = get_setup_page(tenant_admin_client, way="trunks:Office", transport="tcp")
    assert r"contact=sip:hub.example.com:5070\;transport=tcp" in pjsip
    assert "auth" not in pjsip


def test_snippets_contain_no_secret_or_unescaped_tenant_input(tenant_admin_client, tenant_scope):
    ciphertext = next(
        row for row in tenant_scope.list_resources(Trunk) if row.key == SPECIAL_CHARACTER_NAME
    ).document["password"]
    methods = (
        f"trunks:{SPECIAL_CHARACTER_NAME}",
        f"registrations:{SPECIAL_CHARACTER_NAME}",
        "stream",
        "listen",
    )
    for system, method in product(("asterisk", "freepbx", "freeswitch", "twilio"), methods):
        page, snippets = get_setup_page(
            tenant_admin_client,
            system=system,
            way=method,
            number=SPECIAL_CHARACTER_NAME,
            transport=SPECIAL_CHARACTER_NAME,
        )
        assert snippets
        assert not any(text in page.html for text in (sample_data.API_KEY, ciphertext, "<b>"))
        assert "SHELL" not in "".join(snippets)
        if system == "freeswitch":
            assert {fromstring(snippet).tag for snippet in snippets} == {"include"}


def test_page_names_the_settings_that_the_operator_must_change(tenant_admin_client, set_env):
    assert "loopback" not in get_setup_page(tenant_admin_client, way="trunks:Office")[0].get_text()
    set_env(AIHUB_SIP_BIND="127.0.0.1:5060", AIHUB_SIP_TLS_BIND="", AIHUB_AUDIOSOCKET_BIND="")
    assert (
        "only on loopback (127.0.0.1:5060)"
        in get_setup_page(tenant_admin_client, way="trunks:Office")[0].get_text()
    )
    assert "AIHUB_STREAM_URL" in get_setup_page(tenant_admin_client, system="twilio")[0].get_text()
    for method, variable in (
        (f"trunks:{SPECIAL_CHARACTER_NAME}", "AIHUB_SIP_TLS_BIND"),
        ("stream", "AIHUB_AUDIOSOCKET_BIND"),
    ):
        page, snippets = get_setup_page(tenant_admin_client, way=method)
        assert variable in page.get_text()
        assert snippets == []


def test_rejected_calls_without_a_tenant_are_shown_only_to_a_system_admin(
    tenant_admin_client, system_admin_client
):
    for tenant in "acme", "other", "":
        reason = f"For [{tenant}]."
        node_registry.record_rejected_call(
            node_registry.RejectedCall(
                source="x", caller="", callee="REGISTER", status=403, reason=reason, tenant=tenant
            )
        )
    for web_client, reasons in (tenant_admin_client, ["[acme]."]), (system_admin_client, ["[].", "[acme]."]):
        rows = web_client.get_page("/t/acme/connect/arrivals").get_texts("tbody tr")
        assert [row.split()[-1] for row in rows] == reasons
        assert all("Phone sign-in" in row for row in rows)


def test_arrival_check_requires_a_recent_call_on_the_selected_trunk(tenant_admin_client, session):
    call = session.get(CallRow, sample_data.create_call("acme"))
    for minutes, trunk, has_arrived in (20, "Office", False), (1, "Other", False), (1, "Office", True):
        call.started_at = datetime.now(UTC) - timedelta(minutes=minutes)
        call.trunk = trunk
        session.commit()
        poll_path = get_setup_page(tenant_admin_client, way="trunks:Office")[0].select("#recent-calls")[0][
            "hx-get"
        ]
        assert bool(tenant_admin_client.get_page(poll_path).select("#call-received")) == has_arrived


def test_twilio_token_is_encrypted_preserved_and_never_shown(tenant_admin_client, tenant_scope):
    assert (
        "Main"
        in tenant_admin_client.submit_form(
            "/t/acme/twilio-accounts/new", name="Main line", auth_token=sample_data.API_KEY
        ).get_text()
    )
    path = f"/t/acme/twilio-accounts/{find_resource_row(tenant_scope, 'Main line').id}"
    assert sample_data.API_KEY not in tenant_admin_client.get_page(path).html
    tenant_admin_client.submit_form(path, fallback="+15550100999")
    account = find_resource_row(tenant_scope, "Main line").resource
    assert account.auth_token != sample_data.API_KEY
    assert account.decrypt_secrets().auth_token == sample_data.API_KEY
    assert account.fallback == "+15550100999"


def test_an_advertised_ipv6_address_has_one_pair_of_brackets(tenant_admin_client, set_env):
    set_env(AIHUB_ADVERTISED_ADDRESS="[2001:db8::1]")
    server = tenant_admin_client.get_page("/t/acme/extensions/new").get_texts(".copyable")[0]
    assert server.rpartition(":")[0] == "[2001:db8::1]"
