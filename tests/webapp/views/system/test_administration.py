"""Tenants, trunks, DIDs, rejected calls, the audit log and the home page."""

from hub.cluster import node_registry
from hub.services.audit import log as audit_log
from tests.support.factories import sample_data
from tests.support.lookups import find_resource_row, get_last_audit_entry


def test_a_new_tenants_checklist_follows_its_data(system_admin_client):
    page = system_admin_client.submit_form("/system/tenants/new", name="New", tenant="new")
    assert "0 of 5 done" in page.get_text()
    system_admin_client.submit_form(
        system_admin_client.submit_form("/t/new/providers/new", vendor="builtin", _action="redraw:vendor"),
        name="Local",
    )
    system_admin_client.publish_agent("/t/new/agents/new", name="Desk", slug="desk", number="700")
    page = system_admin_client.get_page("/t/new/")
    assert page.get_texts(".done a") == ["Add an AI provider", "Publish a voice agent"]
    assert "sip:700@127.0.0.1:5060" in page.get_text()
    assert "does not reason" in page.get_text()
    # The agent of acme uses a different provider.
    assert "does not reason" not in system_admin_client.get_page("/t/acme/").get_text()
    assert system_admin_client.get_page("/t/new/connect").get_texts("main .btn-primary") == [
        "Add trunk",
        "Add PBX registration",
    ]
    system_admin_client.submit_form(
        "/t/new/trunks/new", name="PBX", addresses="192.0.2.10", domain="new.example.com"
    )
    assert (
        "sip:700@new.example.com Send it to 127.0.0.1:5060"
        in system_admin_client.get_page("/t/new/").get_text()
    )
    sample_data.create_call("new")
    assert system_admin_client.get_page("/t/new/").get_texts(".done a")[-1] == "Take a call"


def test_home_and_readyz_report_why_calls_cannot_be_accepted(system_admin_client):
    assert (
        "No media node is running. See the system's status"
        in system_admin_client.get_page("/system/").get_text()
    )
    assert system_admin_client.client.get("/readyz").status_code == 503
    node_registry.register_node(
        node_registry.NodeInfo(
            name="1", sip_host="127.0.0.1", sip_port=5070, calls=0, revisions={}, seen_at=2e10
        )
    )
    assert "Ready for calls" in system_admin_client.get_page("/t/acme/").get_text()
    assert system_admin_client.client.get("/readyz").json == {"ready": True}


def test_tenant_slug_is_immutable_and_times_use_its_time_zone(system_admin_client):
    sample_data.create_call("acme")
    assert system_admin_client.submit_form(
        "/system/tenants/new", name="Again", tenant="acme"
    ).get_field_error("tenant")
    assert system_admin_client.submit_form("/system/tenants/acme/edit", tenant="renamed").get_field_error(
        "tenant"
    )
    assert system_admin_client.submit_form("/system/tenants/acme/edit", timezone="../Mars").get_field_error(
        "timezone"
    )
    system_admin_client.submit_form("/system/tenants/acme/edit", timezone="Asia/Dubai")
    assert system_admin_client.get_page("/t/acme/calls").get_text("time") == "2026-06-01 16:00:00"


def test_a_trunk_takes_an_address_on_each_line(system_admin_client, tenant_scope):
    page = system_admin_client.submit_form(
        "/system/trunks/new", name="Branch", tenant="acme", addresses="192.0.2.1\r\npbx"
    )
    assert "pbx is not an IP address" in page.get_field_error("addresses")
    system_admin_client.submit_form(page, addresses="192.0.2.1\r\n\r\n 198.51.100.7/24")
    assert find_resource_row(tenant_scope, "Branch").document["addresses"] == ["192.0.2.1", "198.51.100.0/24"]


def test_system_admin_creates_a_did_and_the_tenant_routes_it(
    system_admin_client, tenant_admin_client, tenant_scope
):
    system_admin_client.submit_form("/system/dids/new", number="+1 555 0300", tenant="acme")
    assert "Not routed" in tenant_admin_client.get_page("/t/acme/dids").get_text()
    path = f"/t/acme/dids/{find_resource_row(tenant_scope, '+15550300').id}"
    form = tenant_admin_client.submit_form(path, destination="agent", _action="redraw:destination")
    assert tenant_admin_client.submit_form(form).get_field_error("agent")
    assert tenant_admin_client.submit_form(form, agent="reception", number="+15550301").status == 403
    tenant_admin_client.submit_form(form, agent="reception")
    assert get_last_audit_entry(tenant_scope.session) == "owner changed DID +15550300 agent"
    system_admin_client.submit_form(path.replace("/t/acme", "/system"), name="Renamed")
    assert find_resource_row(tenant_scope, "+15550300").resource.model_dump(exclude_defaults=True) == {
        "number": "+15550300",
        "name": "Renamed",
        "agent": "reception",
    }


def test_a_did_belongs_to_one_tenant_and_moves_unrouted(system_admin_client, tenants):
    assert system_admin_client.submit_form(
        "/system/dids/new", number="15550200", tenant="acme"
    ).get_field_error("number")
    system_admin_client.submit_form(
        f"/system/dids/{find_resource_row(tenants['acme'], '+15550100').id}", tenant="other"
    )
    assert find_resource_row(tenants["other"], "+15550100").document["agent"] == ""


def test_tenant_sees_only_its_rejected_calls(system_admin_client, tenant_admin_client):
    for tenant in ("acme", "other", ""):
        node_registry.record_rejected_call(
            node_registry.RejectedCall(
                source="192.0.2.1",
                caller="<b>",
                callee="9",
                status=404,
                reason=f"Why {tenant}",
                tenant=tenant,
            )
        )
    assert tenant_admin_client.get_page("/t/acme/refused-calls").get_texts("td:last-child") == [
        "404 Why acme"
    ]
    page = system_admin_client.get_page("/system/refused-calls")
    assert page.get_texts("[data-label=From]") == ["<b>"] * 3


def test_audit_log_is_paginated_and_limited_to_the_tenant(
    tenant_admin_client, system_admin_client, tenant_scope
):
    for index in range(60):
        audit_log.record_audit_entry(
            tenant_scope.session,
            audit_log.OPERATOR_ACTOR,
            tenant_scope.tenant.id,
            "changed",
            f"thing {index}",
        )
    tenant_scope.session.commit()
    first_page = tenant_admin_client.get_page("/t/acme/audit")
    second_page = tenant_admin_client.get_page(first_page.select("[rel=next]")[0]["href"])
    lines = first_page.get_texts("td:last-child") + second_page.get_texts("td:last-child")
    assert lines[:60] == [f"Changed thing {index}" for index in reversed(range(60))]
    assert "Created tenant acme" in lines
    assert "Created tenant other" not in lines
    assert "Created tenant other" in system_admin_client.get_page("/system/audit?q=tenant+other").get_text()


def test_pages_and_saving_work_while_redis_is_down(app, set_env, tmp_path, create_client, tenant_scope):
    set_env(REDIS_URL=f"unix://{tmp_path}/absent.sock")
    tenant_admin_client = create_client("owner")
    assert "Redis does not answer" in tenant_admin_client.get_page("/t/acme/").get_text()
    assert "Redis does not answer" in tenant_admin_client.get_page("/t/acme/refused-calls").get_text()
    assert (
        "is saved"
        in tenant_admin_client.submit_form("/t/acme/agents/new", name="Desk", slug="desk").get_text()
    )
