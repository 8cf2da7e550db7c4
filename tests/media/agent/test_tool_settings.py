"""An agent's tool and ticket settings take effect on a call."""

import json

import pytest

from hub.cdr.events import TicketRequestEvent
from hub.tools import http_tool, order_status
from tests.support.agent_engines import realtime_only
from tests.support.fake_provider import ScriptedReply, make_search_call, make_tool_call

SHOP = {"name": "shop", "platform": "woocommerce", "url": "https://shop.test"}
STORES = {"stores": [SHOP | {"credentials": {"consumer_key": "a", "consumer_secret": "b"}}]}
TOOL_PHRASES = {"say_before": "Wait.", "say_while": {"lines": ["Looking."]}, "say_after": "Done."}
POINTS = {"name": "points", "url": "https://api.test", "when": "POINTS"} | TOOL_PHRASES


def test_knowledge_search_uses_the_agents_settings(dial_agent, primary_provider, monkeypatch):
    monkeypatch.setattr(
        "hub.tools.knowledge_search.request_knowledge_search",
        lambda tenant, query, search_settings: (
            f"{tenant} {search_settings.directories} {search_settings.articles} {search_settings.content}"
        ),
    )
    primary_provider.queue_replies(ScriptedReply(calls=[make_search_call(0)]))
    search_settings = {"directories": ["Help"], "articles": 7, "content": "article"}
    dial_agent({"directories": ["Help", "Staff"]}, introduction="Find it.", knowledge=search_settings).wait(2)
    assert primary_provider.requests[-1].tool_results == ["acme ['Help'] 7 article"]


def test_order_lookup_uses_the_agents_messages_and_the_callers_number(
    dial_agent, primary_provider, monkeypatch
):
    def look_up_order(settings, store, tenant, caller):
        return json.dumps(
            [settings.messages[0].message, settings.unmapped, settings.not_found, store.name, caller]
        )

    monkeypatch.setattr(order_status, "look_up_order_status", look_up_order)
    primary_provider.queue_replies(ScriptedReply(calls=[make_tool_call("check_order_status")]))
    status_messages = {"messages": [{"status": "sent", "message": "A"}], "unmapped": "B", "not_found": "C"}
    caller = dial_agent(STORES, introduction="My order?", order_status={"store": "shop"} | status_messages)
    caller.wait(2)
    assert json.loads(primary_provider.requests[-1].tool_results[0]) == ["A", "B", "C", "shop", caller.caller]


@pytest.mark.parametrize(
    ("name", "tenant", "settings"),
    [
        ("points", {"http_tools": [POINTS]}, {"http_tools": ["points"]}),
        (
            "points",
            {"http_tools": [POINTS | {"say_before": "Czekaj.", "say_while": {}, "say_after": "Gotowe."}]},
            {"http_tools": ["points"], "tool_lines": [{"http_tool": "points"} | TOOL_PHRASES]},
        ),
        ("points", {}, {"own_tools": [POINTS]}),
        ("check_order_status", STORES, {"order_status": {"store": "shop", "when": "POINTS"} | TOOL_PHRASES}),
    ],
)
def test_each_kind_of_tool_has_its_own_description_and_phrases(
    dial_agent, primary_provider, monkeypatch, name, tenant, settings
):
    def run_slow_tool(*_):
        primary_provider.clock.sleep(3)
        return "7"

    monkeypatch.setattr(http_tool, "run_http_tool", run_slow_tool)
    monkeypatch.setattr(order_status, "look_up_order_status", run_slow_tool)
    primary_provider.queue_replies(ScriptedReply(calls=[make_tool_call(name)]))
    caller = dial_agent(tenant, introduction="Look.", **settings)
    caller.wait(6)
    assert caller.received_text == "Wait. Looking. Done. Noted."
    assert [tool.name for tool in primary_provider.requests[0].tools if "POINTS" in tool.description] == [
        name
    ]


def test_the_call_records_what_its_ticket_needs(dial_agent):
    variant = {"key": "a", "subject": "S", "queue": "Q", "category": "C", "priority": "P", "when": "W"}
    caller = dial_agent(
        {"ticket_queues": ["Q"], "ticket_categories": ["C"], "ticket_priorities": ["P"]},
        leading_questions=["Which bike?"],
        tickets={"variants": [variant], "provider": "spare", "model": "clerk"},
    )
    [ticket_request] = caller.get_events(TicketRequestEvent)
    assert (ticket_request.questions, ticket_request.variants) == (["Which bike?"], [variant])
    assert (ticket_request.model["provider"], ticket_request.model["model"]) == ("spare", "clerk")


@realtime_only
def test_a_realtime_model_gets_its_own_settings(dial_agent, primary_provider):
    settings = {
        "model": "mind",
        "voice": "cloned-7",
        "transcription_model": "ears",
        "options": '{"speed": 1.2}',
    }
    dial_agent(realtime={"provider": "main"} | settings).wait(1)
    [(_, realtime_config)] = primary_provider.operations
    assert realtime_config.model_dump(include=set(settings)) == settings
