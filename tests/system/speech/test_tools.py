"""A SIP call that uses every tool type and creates a ticket."""

from functools import partial

import pytest

from hub.tools.mcp.schemas import build_tool_id
from tests.doubles import ecommerce
from tests.doubles.http_api import HttpApiServer
from tests.doubles.mcp_server import TOKEN, run_calendar_server
from tests.doubles.openai import OpenAIServer, ScriptedReply
from tests.support.waiting import wait_until

TENANT_YAML = """
tenant: tools-${ENGINE}
name: Tools
timezone: Europe/Warsaw
providers:
  - name: vendor
    vendor: openai
    scopes: [sts, stt, text, tts]
    url: ${OPENAI}
    credentials: {api_key: "${KEY}"}
mcp_servers:
  - {name: calendar, url: "${CALENDAR}", type: "${TYPE}", headers: {Authorization: "Bearer ${TOKEN}"}}
  - {name: down, url: "${SHOP}/mcp"}
http_tools:
  - name: parcel_note
    method: POST
    url: ${SHOP}/parcels/{code}/notes
    body: '{"note": "{note}", "phone": "{CALL.SRC_NUMBER}"}'
    parameters: [{name: code}, {name: note}]
stores:
  - {name: shop, platform: baselinker, url: "${STORE}", credentials: {token: "${SECRET}"}}
knowledge:
  - {title: Returns, text: You can send anything back within 30 days.}
agents:
  - slug: desk
    name: Desk
    number: "700"
    greeting: AI here.
    leading_questions: ["Which day?"]
    mcp_servers: [calendar, down]
    http_tools: [parcel_note]
    order_status:
      store: shop
      messages: [{status: fulfilled, message: "Order {{STORE_ORDER.ID}} has left."}]
    tickets:
      variants: [{key: visit, subject: A visit, when: They want a visit.}, {key: other, subject: A call}]
"""
ENGINE_YAML = {
    "realtime": "    realtime: {provider: vendor}",
    "cascade": "    cascade: {stt: {provider: vendor}, llm: {provider: vendor}, tts: {provider: vendor}}",
}


@pytest.mark.timeout(240)
@pytest.mark.parametrize(
    ("engine", "path", "transport"), [("realtime", "/mcp", "streamable_http"), ("cascade", "/sse", "sse")]
)
def test_call_uses_every_tool_and_creates_one_ticket(demo_hub, engine, path, transport):
    tenant = f"tools-{engine}"
    orders = [(7, "555 010 123", "fulfilled")]
    with (
        OpenAIServer() as openai,
        run_calendar_server() as origin,
        HttpApiServer() as http_api,
        HttpApiServer(partial(ecommerce.handle_baselinker, orders, False)) as store,
    ):
        urls = {
            "OPENAI": openai.url,
            "CALENDAR": origin + path,
            "SHOP": http_api.origin,
            "STORE": store.origin,
        }
        demo_hub.apply_yaml(
            TENANT_YAML + ENGINE_YAML[engine],
            ENGINE=engine,
            TYPE=transport,
            KEY=openai.key,
            TOKEN=TOKEN,
            SECRET=ecommerce.SECRET,
            **urls,
        )
        slots_tool, book_tool = build_tool_id("calendar", "free_slots"), build_tool_id("calendar", "book")
        openai.queue_replies(
            ScriptedReply(
                tools={"search_knowledge": {"query": "Can I return things?"}, "check_order_status": {}}
            ),
            ScriptedReply(
                tools={
                    slots_tool: {"day": "Monday"},
                    "parcel_note": {"code": "../A1", "note": 'Ring "twice"'},
                }
            ),
            ScriptedReply(tools={book_tool: {"patient": {"name": "X"}}}),
            ScriptedReply("All done. Goodbye.", tools={"end_call": {}}),
            ScriptedReply(tools={"file_ticket": {"variant": "visit", "answer_1": "Monday"}}),
        )
        demo_hub.run_command("call", "700", "--tenant", tenant, "--from", "+48555010123", "--say", "Hello")
        [call] = demo_hub.list_calls(tenant)
        [ticket] = wait_until(lambda: demo_hub.get_json(tenant, "tickets")["items"], 60)

    assert (ticket["call_id"], ticket["subject"]) == (call["id"], "A visit")
    assert ticket["answers"] == [{"question": "Which day?", "answer": "Monday"}]
    tool_results = {
        tool_call["name"]: tool_call["result"]
        for tool_call in demo_hub.get_json(tenant, f"calls/{call['id']}")["tools"]
    }
    assert "within 30 days" in tool_results["search_knowledge"]
    assert (tool_results["check_order_status"], tool_results[slots_tool]) == (
        '{"say":"Order 7 has left."}',
        "Monday at 10:30",
    )
    assert "Your token was [hidden]" in tool_results[book_tool]
    assert (http_api.requests[-1].path, http_api.requests[-1].json) == (
        "/parcels/..%2FA1/notes",
        {"note": 'Ring "twice"', "phone": "48555010123"},
    )
    assert (call["disconnected_by"], openai.validation_errors) == ("agent", [])
