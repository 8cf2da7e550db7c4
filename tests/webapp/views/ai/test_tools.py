"""The pages of MCP servers, HTTP tools, stores, the knowledge base and tickets."""

from functools import partial
from io import BytesIO

import pytest

from hub.cdr.events import CALL_EVENT_ADAPTER
from hub.config.agent.agent import Agent
from hub.services.agents import drafts
from tests.doubles import ecommerce
from tests.doubles.http_api import HttpApiServer
from tests.doubles.mcp_server import TOKEN, run_calendar_server
from tests.support.environment import get_stored_file_path
from tests.support.factories import sample_data
from tests.support.job_runner import run_pending_jobs
from tests.support.lookups import find_resource_row, get_last_audit_entry

CHECKBOX_ON = ["off", "on"]


@pytest.fixture
def http_server(set_env):
    set_env(AIHUB_ALLOW_NETWORKS="127.0.0.0/8")
    with HttpApiServer() as server:
        yield server


@pytest.fixture
def reception_path(tenant_scope):
    return f"/t/acme/agents/{find_resource_row(tenant_scope, 'reception').id}"


def get_draft(tenant_scope):
    return Agent.parse(drafts.get_editable_document(find_resource_row(tenant_scope, "reception")))


def test_an_mcp_server_shows_its_tools_or_why_it_is_down(
    tenant_admin_client, tenant_scope, http_server, reception_path
):
    with run_calendar_server() as origin:
        form = tenant_admin_client.submit_form(
            "/t/acme/mcp-servers/new", name="Calendar", url=f"{origin}/mcp", _action="add:headers"
        )
        tenant_admin_client.submit_form(
            form, {"headers.0.name": "Authorization", "headers.0.value": f"Bearer {TOKEN}"}
        )
        path = f"/t/acme/mcp-servers/{find_resource_row(tenant_scope, 'Calendar').id}"
        assert TOKEN not in tenant_admin_client.get_page(path).html
        tenant_admin_client.submit_form(path, name="Diary")
        assert tenant_admin_client.submit_form(path, action_url=f"{path}/status").get_texts("td")[:2] == [
            "free_slots",
            "The caller asks when a visit is possible.",
        ]
        assert (
            "enter this again"
            in tenant_admin_client.submit_form(path, action_url=f"{path}/status", url=http_server.origin).html
        )
    assert "Could not connect" in tenant_admin_client.post_action(f"{path}/status?brief=1").html
    assert http_server.requests == []

    tenant_admin_client.publish_agent(reception_path, mcp_servers="Diary")
    assert "is used by the agent reception" in tenant_admin_client.post_action(f"{path}/delete").get_text()
    tenant_admin_client.publish_agent(reception_path, mcp_servers="")
    assert get_draft(tenant_scope).mcp_servers == []
    assert find_resource_row(tenant_scope, "Diary").key == "Diary"


def test_tool_is_tested_with_sample_values_before_it_is_saved(tenant_admin_client, tenant_scope, http_server):
    http_server.respond = lambda request: f"<b>{request.target}".encode()
    form = tenant_admin_client.submit_form(
        "/t/acme/http-tools/new",
        url=http_server.origin + "/{code}?from={CALL.SRC_NUMBER}",
        _action="add:parameters",
    )
    result_page = tenant_admin_client.submit_form(
        form, {"parameters.0.name": "code"}, _sample_0="A 1", _caller="020 7946 0018", _action="try"
    )
    assert result_page.get_text("pre") == "<b>/A%201?from=442079460018"
    assert "not a public address" in tenant_admin_client.submit_form(
        form, {"parameters.0.name": "code"}, name="x", url="https://10.0.0.1"
    ).get_field_error("url")
    assert find_resource_row(tenant_scope, "x") is None


def test_agent_level_tool_is_stored_in_the_draft_with_its_secret_encrypted(
    tenant_admin_client, tenant_scope, http_server, reception_path
):
    form = tenant_admin_client.submit_form(reception_path, prompt="Kept.", _then="tool:")
    form = tenant_admin_client.submit_form(form, authentication="bearer", _action="redraw:authentication")
    editor = tenant_admin_client.submit_form(
        form, {"credentials.secret": "own-secret"}, name="points", url=http_server.origin
    )
    assert get_draft(tenant_scope).prompt == "Kept."
    assert find_resource_row(tenant_scope, "reception").resource.own_tools == []
    assert "own-secret" not in str(find_resource_row(tenant_scope, "reception").draft)
    tenant_admin_client.publish_agent(editor, {"own_tools.0.url": "https://elsewhere.invalid"})
    tenant_admin_client.submit_form(f"{reception_path}/tools/points", _action="try")
    assert http_server.requests[0].headers["authorization"] == "Bearer own-secret"
    ciphertext = find_resource_row(tenant_scope, "reception").resource.own_tools[0].credentials["secret"]
    assert all(
        ciphertext not in tenant_admin_client.get_page(reception_path + page).html
        for page in ("", "/versions", "/tools/points")
    )
    tenant_admin_client.post_action(f"{reception_path}/tools/points/delete")
    assert get_draft(tenant_scope).own_tools == []


def test_an_order_message_with_personal_details_is_saved_only_once_confirmed(
    tenant_admin_client, tenant_scope, http_server, reception_path
):
    http_server.respond = partial(ecommerce.handle_prestashop, [], False)
    form = tenant_admin_client.submit_form(
        "/t/acme/stores/new", platform="prestashop", _action="redraw:platform"
    )
    form_values = {"name": "Shop", "url": http_server.origin, "credentials.key": ecommerce.SECRET}
    assert (
        "on-hold, fulfilled"
        in tenant_admin_client.submit_form(form, form_values, action_url="/t/acme/stores/new/try").html
    )
    tenant_admin_client.submit_form(form, form_values)

    form = tenant_admin_client.submit_form(
        reception_path, {"order_status.store": "Shop"}, _action="redraw:order_status.store"
    )
    form = tenant_admin_client.submit_form(form, _action="add:order_status.messages")
    form_values = {"order_status.messages.0.status": "sent", "order_status.messages.0.message": "Going to"}
    form = tenant_admin_client.submit_form(
        form,
        form_values,
        _action="fill:order_status.messages.0.message",
        _value="STORE_ORDER.SHIPPING_ADDRESS",
    )
    error_page = tenant_admin_client.submit_form(form)
    assert error_page.status == 422
    assert find_resource_row(tenant_scope, "reception").draft is None
    tenant_admin_client.submit_form(error_page, {"order_status.messages.0.confirmed": CHECKBOX_ON})
    assert (
        get_draft(tenant_scope).order_status.messages[0].message
        == "Going to {{STORE_ORDER.SHIPPING_ADDRESS}}"
    )


def test_knowledge_search_keeps_its_directories_while_disabled(
    tenant_admin_client, tenant_scope, reception_path
):
    tenant_admin_client.post_action("/t/acme/names/new", kind="directories", name="Public")
    tenant_admin_client.submit_form(
        reception_path, {"knowledge.directories": "Public", "knowledge.when": "Prices."}
    )
    tenant_admin_client.submit_form(reception_path, {"knowledge.enabled": "off"})
    tenant_admin_client.submit_form(reception_path, {"knowledge.enabled": CHECKBOX_ON})
    assert get_draft(tenant_scope).knowledge.directories == ["Public"]
    assert get_draft(tenant_scope).knowledge.when == "Prices."


def upload_files(web_client, **files):
    uploads = [(BytesIO(content), name) for name, content in files.items()]
    return web_client.post_action("/t/acme/knowledge/upload", directory="Help", files=uploads)


def test_unreadable_file_is_reported_and_the_others_are_imported(tenant_admin_client, tenant_scope):
    files = {
        "docs/faq.md": b"# Pets\nDogs are welcome.",
        "faq.txt": b"Cats too.",
        "scan.pdf": b"x" * 5_000_000,
    }
    assert "Reading files: 3 to go." in upload_files(tenant_admin_client, **files).get_text()
    run_pending_jobs()
    page = tenant_admin_client.get_page("/t/acme/knowledge")
    assert page.get_texts("#articles td a") == ["faq", "faq (2)"]
    assert "scan.pdf was not added. It is damaged, or is not a PDF file." in page.get_text()
    assert (
        "Dogs are welcome."
        in tenant_admin_client.get_page("/t/acme/knowledge/search?question=dog&agent=reception").html
    )
    tenant_admin_client.post_action(page.select("form[action*='jobs'][action$='delete']")[0]["action"])
    assert list(get_stored_file_path(f"{tenant_scope.tenant.id}/uploads").iterdir()) == []


def test_corrected_upload_clears_its_failure(tenant_admin_client):
    upload_files(tenant_admin_client, **{"faq.txt": b"\xff\xff\xff", "other.txt": b""})
    run_pending_jobs()
    upload_files(tenant_admin_client, **{"faq.txt": b"Mended."})
    run_pending_jobs()
    page_text = tenant_admin_client.get_page("/t/acme/knowledge").get_text()
    assert "faq.txt was not added" not in page_text
    assert "other.txt was not added" in page_text


def test_a_new_upload_replaces_its_article_but_never_an_edit(tenant_admin_client):
    for text in (b"One.", b"Two."):
        upload_files(tenant_admin_client, **{"faq.md": text})
        run_pending_jobs()
    [link] = tenant_admin_client.get_page("/t/acme/knowledge").select("#articles td a")
    assert tenant_admin_client.get_page(link["href"]).get_form_values()["text"] == ["Two."]
    tenant_admin_client.submit_form(link["href"], text="Edited.")
    upload_files(tenant_admin_client, **{"faq.md": b"Three."})
    run_pending_jobs()
    assert tenant_admin_client.get_page("/t/acme/knowledge").get_texts("#articles td a") == ["faq", "faq (2)"]
    assert "Another article" in tenant_admin_client.submit_form(
        link["href"], title="faq (2)"
    ).get_field_error("title")


def test_tickets_are_filtered_handled_and_follow_a_renamed_queue(tenant_admin_client, tenant_scope):
    tenant_admin_client.post_action("/t/acme/names/new", kind="ticket_queues", name="Support")
    sample_data.create_call("acme", sample_data.TICKETED_CALL_EVENTS)
    run_pending_jobs()
    [link] = tenant_admin_client.get_page("/t/acme/tickets?status=new&queue=Support&text=555 010").select(
        "td a"
    )
    page = tenant_admin_client.submit_form(link["href"], status="closed", comment="<b>Called back.</b>")
    assert page.get_texts(".preformatted")[1:] == ["<b>Called back.</b>"]
    assert sample_data.ARABIC_TEXT in page.get_text()
    assert get_last_audit_entry(tenant_scope.session) == "owner changed ticket 1 status, comment"
    tenant_admin_client.post_action(
        f"/t/acme/names/{find_resource_row(tenant_scope, 'Support').id}", name="Help"
    )
    assert [
        len(tenant_admin_client.get_page(f"/t/acme/tickets?{query}").select("td a"))
        for query in ("status=new", "queue=Help")
    ] == [0, 1]


def test_tester_previews_the_ticket_without_creating_it(tenant_admin_client):
    events_json = b"[%s]" % b",".join(map(CALL_EVENT_ADAPTER.dump_json, sample_data.TICKETED_CALL_EVENTS))
    assert "A real call would leave the ticket A call" in tenant_admin_client.post_action(
        "/t/acme/agents/ticket", _entries=events_json.decode()
    ).get_text(".notice")
    assert "No tickets yet" in tenant_admin_client.get_page("/t/acme/tickets").get_text()


def test_draft_keeps_a_deleted_directory_until_it_is_deselected(
    tenant_admin_client, tenant_scope, reception_path
):
    tenant_admin_client.post_action("/t/acme/names/new", kind="directories", name="Public")
    tenant_admin_client.submit_form(reception_path, {"knowledge.directories": "Public"})
    tenant_admin_client.post_action(f"/t/acme/names/{find_resource_row(tenant_scope, 'Public').id}/delete")
    assert (
        tenant_admin_client.submit_form(reception_path).get_field_error("knowledge.directories")
        == "There is no directory named Public."
    )
    assert get_draft(tenant_scope).knowledge.directories == ["Public"]
