"""Editor rows that reference a tenant resource: transfers, and phrases for shared tools."""

import pytest

from hub.config.tools.http_tool import HttpTool
from hub.config.tools.mcp_server import McpServer
from hub.services.audit.log import OPERATOR_ACTOR
from hub.services.tenant_config.transaction import edit_tenant_config
from tests.support.factories import routing_resources
from tests.support.lookups import find_resource_row


@pytest.fixture
def editor_path(tenant_scope):
    routing_resources.create_routing_resources(tenant_scope)
    with edit_tenant_config(tenant_scope, OPERATOR_ACTOR) as transaction:
        transaction.save_resource(HttpTool(name="points", url="https://api.invalid"))
        transaction.save_resource(McpServer(name="Calendar", url="https://mcp.invalid"))
    return f"/t/acme/agents/{find_resource_row(tenant_scope, 'reception').id}"


def add_destination_row(tenant_admin_client, page, list_field, index, kind, form_values=None):
    page = tenant_admin_client.submit_form(page, form_values, _action=f"add:{list_field}")
    name = f"{list_field}.{index}.destination"
    return tenant_admin_client.submit_form(page, {name: kind}, _action=f"redraw:{name}")


def test_transfer_follows_a_renamed_ring_group_and_blocks_its_deletion(
    tenant_admin_client, tenant_scope, editor_path
):
    page = add_destination_row(tenant_admin_client, editor_path, "transfers", 0, "ring_group")
    assert page.get_texts("#field-transfers-0-ring_group option") == ["Choose…", "Workshop"]
    assert "needs a name and a destination" in page.get_text("#field-transfers-0-number")
    tenant_admin_client.publish_agent(
        page, {"transfers.0.name": "repairs", "transfers.0.ring_group": "Workshop"}
    )

    group_path = f"/t/acme/ring-groups/{find_resource_row(tenant_scope, 'Workshop').id}"
    tenant_admin_client.submit_form(group_path, name="Repairs")
    assert find_resource_row(tenant_scope, "reception").resource.transfers[0].ring_group == "Repairs"
    assert tenant_admin_client.get_page(editor_path).get_form_values()["transfers.0.ring_group"] == [
        "Repairs"
    ]
    assert "used by the agent reception" in tenant_admin_client.post_action(f"{group_path}/delete").get_text()


def test_removing_a_row_preserves_the_next_rows_destination(tenant_admin_client, editor_path):
    page = add_destination_row(tenant_admin_client, editor_path, "transfers", 0, "number")
    page = add_destination_row(
        tenant_admin_client, page, "transfers", 1, "queue", {"transfers.0.number": "201"}
    )
    values = tenant_admin_client.submit_form(
        page, {"transfers.1.queue": "Sales"}, _action="remove:transfers.0"
    ).get_form_values()
    assert values["transfers.0.destination"] == ["queue"]
    assert values["transfers.0.queue"] == ["Sales"]


def test_agent_overrides_the_phrases_of_a_shared_tool(tenant_admin_client, tenant_scope, editor_path):
    page = add_destination_row(tenant_admin_client, editor_path, "tool_lines", 0, "mcp_server")
    page = tenant_admin_client.submit_form(
        page, {"tool_lines.0.mcp_server": "Calendar", "tool_lines.0.say_before.text": "Chwila."}
    )
    assert "does not have Calendar" in page.get_field_error("tool_lines.0.mcp_server")
    tenant_admin_client.publish_agent(page, mcp_servers="Calendar")
    agent = find_resource_row(tenant_scope, "reception").resource
    server = find_resource_row(tenant_scope, "Calendar").resource
    assert agent.get_tool_phrases(server).say_before.text == "Chwila."
    assert server.say_before.text == ""
