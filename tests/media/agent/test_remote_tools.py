"""MCP, HTTP and order status tools within an agent session. Their clients are tested separately."""

import pytest

from hub.cdr.events import ToolCallEvent
from hub.core.errors import ToolError
from hub.providers.events import ToolDefinition
from hub.tools import http_tool
from hub.tools.mcp import client
from media.agent.tools import mcp_tools
from tests.support.fake_provider import ScriptedReply, make_tool_call

SLOTS = client.McpTool("slots", {}, ToolDefinition("mcp_slots", "Free slots."))
CALENDAR = {"mcp_servers": [{"name": "calendar", "url": "https://mcp.test", "say_before": "Checking."}]}


@pytest.fixture
def calendar(primary_provider, monkeypatch):
    """Fake an MCP server. Set `listing` to the latency of its tool list in seconds, or to an error."""

    def fetch_tools(self):
        if isinstance(primary_provider.listing, Exception):
            raise primary_provider.listing
        primary_provider.clock.sleep(primary_provider.listing)
        return [SLOTS]

    monkeypatch.setattr(client, "_clients", {})
    monkeypatch.setattr(client.McpClient, "_fetch_tools", fetch_tools)
    monkeypatch.setattr(client.McpClient, "call_tool", lambda self, tool, arguments: "Monday")
    return primary_provider


@pytest.mark.parametrize("listing", [0, 2])
def test_a_slow_server_adds_its_tools_late_without_delaying_the_greeting(
    dial_agent, calendar, listing, monkeypatch
):
    calendar.listing = listing
    monkeypatch.setattr(mcp_tools, "CALL_LIST_TIMEOUT_SECONDS", 0)
    calendar.queue_replies(ScriptedReply(calls=[make_tool_call("mcp_slots")]), "Monday.")
    caller = dial_agent(CALENDAR, greeting="Welcome.", mcp_servers=["calendar"])
    caller.wait(3)
    assert caller.get_word_time("Welcome.") < 0.6
    caller.say("When can I come?")
    caller.wait(4)
    assert SLOTS.definition in calendar.requests[0].tools
    assert (caller.received_text, calendar.requests[-1].tool_results) == (
        "Welcome. Checking. Monday.",
        ["Monday"],
    )


@pytest.mark.parametrize(
    ("phrases", "expected_text"), [({"say_after": "Found."}, "Found. Monday."), ({}, "Monday.")]
)
def test_an_agents_tool_phrases_override_the_servers(dial_agent, calendar, phrases, expected_text):
    calendar.listing = 0
    calendar.queue_replies(ScriptedReply(calls=[make_tool_call("mcp_slots")]), "Monday.")
    caller = dial_agent(CALENDAR, mcp_servers=["calendar"], tool_lines=[{"mcp_server": "calendar"} | phrases])
    caller.say("When can I come?")
    caller.wait(4)
    assert caller.received_text == expected_text


def test_a_server_that_is_down_is_noted_and_the_call_goes_on(dial_agent, calendar):
    calendar.listing = ToolError("It is down.")
    caller = dial_agent(CALENDAR, mcp_servers=["calendar"])
    caller.say("Hello.")
    caller.wait_for_word("Noted.")
    assert caller.notes == ["The tools of calendar could not be listed. It is down."]


def test_an_agent_has_only_the_tools_that_it_was_given(dial_agent, primary_provider):
    library = [{"name": name, "url": "https://api.test"} for name in ("given", "withheld")]
    stores = [{"name": "shop", "platform": "baselinker", "credentials": {"token": "x"}}]
    caller = dial_agent(
        CALENDAR | {"http_tools": library, "stores": stores},
        http_tools=["given"],
        own_tools=[{"name": "own", "url": "https://api.test"}],
        order_status={"store": "shop"},
    )
    caller.say("Hello.")
    caller.wait_for_word("Noted.")
    assert [tool.name for tool in primary_provider.requests[0].tools] == [
        "search_knowledge",
        "given",
        "own",
        "check_order_status",
        "end_call",
    ]


def test_an_unexpected_exception_in_a_tool_does_not_end_the_call(dial_agent, primary_provider, monkeypatch):
    monkeypatch.setattr(http_tool, "run_http_tool", lambda *_: 1 / 0)
    primary_provider.queue_replies(ScriptedReply(calls=[make_tool_call("own")]), "Sorry.")
    caller = dial_agent(own_tools=[{"name": "own", "url": "https://api.test"}])
    caller.say("Do it.")
    caller.wait(4)
    assert (caller.received_text, caller.ended_at) == ("Sorry.", None)
    assert [event.failed for event in caller.get_events(ToolCallEvent)] == [True]
