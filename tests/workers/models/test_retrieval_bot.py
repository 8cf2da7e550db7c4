"""Conversations with the retrieval bot, for a tenant whose business is unrelated to the demo's."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hub.config.tools.ecommerce import OrderStatusConfig
from hub.providers.events import ChatMessage, ReplyDone, TextDelta, ToolDefinition
from hub.schema.model_configs import LlmConfig
from hub.tools.order_status import RESULT_INSTRUCTIONS
from workers.models.retrieval_bot import responses

ARTICLES = (
    ("Returns", "You can send anything back within 30 days, and we refund the postage."),
    ("Hours", "The practice is open from 8 to 5 on weekdays."),
    ("Insurance", "We accept Delta, Cigna and Aetna plans."),
)
RETURNS, HOURS, INSURANCE = (text for _, text in ARTICLES)


def build_object_schema(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


TOOLS = [
    ToolDefinition("search_knowledge", "", build_object_schema(query={"type": "string"})),
    ToolDefinition("end_call", ""),
    ToolDefinition("transfer_to_billing", "The caller has a problem with an invoice or a payment."),
    ToolDefinition("appointments", "Use this when the caller wants to book, move or cancel an appointment."),
    ToolDefinition("transfer_to_reception", "The caller needs general help from customer service."),
    ToolDefinition(
        "parcel_note",
        "The caller wants to leave a note for the courier.",
        build_object_schema(
            code={"type": "string", "description": "The code on the receipt."},
            note={"type": "string", "description": "What to tell the courier."},
        ),
    ),
    ToolDefinition(
        "book_table", "The caller wants to reserve a table.", build_object_schema(guests={"type": "integer"})
    ),
]


class BotCall:
    """Drives a conversation as the hub does. It runs searches itself, and stops at any other tool call."""

    def __init__(self, models, tools=TOOLS):
        self.models = models
        self.tools = tools
        self.messages = [
            ChatMessage("system", "Be brief."),
            ChatMessage("assistant", "Hello. How can I help?"),
        ]

    def send_text(self, text):
        self.messages.append(ChatMessage("user", text))
        return self.request_reply()

    def send_tool_result(self, text):
        self.messages.append(ChatMessage("tool", text, tool_call_id=self.tool.id))
        return self.request_reply()

    def request_reply(self):
        """Return the name of the tool that the bot calls, or else its text."""
        events = list(self.models.llm.stream_chat(LlmConfig(provider="local"), self.messages, self.tools))
        text = "".join(event.text for event in events if isinstance(event, TextDelta))
        (calls,) = (event.tool_calls for event in events if isinstance(event, ReplyDone))
        self.messages.append(ChatMessage("assistant", text, calls))
        self.tool = calls[0] if calls else None
        if self.tool and self.tool.name == "search_knowledge":
            return self.send_tool_result(self.search_articles(json.loads(self.tool.arguments)["query"]))
        return self.tool.name if self.tool else text

    def search_articles(self, query):
        """Return every article, so that the bot does all of the ranking."""
        return json.dumps({"results": [{"title": title, "text": text} for title, text in ARTICLES]})


@pytest.fixture
def call(models):
    return BotCall(models)


@pytest.mark.parametrize(
    ("utterance", "reply"),
    [
        ("What is your return policy?", RETURNS),
        ("Hi, when are you open?", HOURS),
        ("Do you take my insurance?", INSURANCE),
        ("Before I say goodbye, what is the return policy?", RETURNS),
        ("My invoice is wrong.", "transfer_to_billing"),
        ("Billing, please.", "transfer_to_billing"),
        ("Can I speak to billin?", "transfer_to_billing"),
        ("Can I make an appointment?", "appointments"),
        ("Can I talk to someone about a payment?", "transfer_to_billing"),
        ("Let me talk to a human.", "transfer_to_reception"),
        ("DTMF: 0#", "transfer_to_reception"),
        ("DTMF: 42#", responses.DTMF_UNSUPPORTED),
        ("Thanks, bye.", "end_call"),
        ("Ok, I'll come to-morrow then, good-by.", "end_call"),
        ("I've got what I needed, thanks.", "end_call"),
        ("Thanks, buy.", "end_call"),
        ("Great, that's everything I needed by now.", "end_call"),
        ("Okay then, by for now.", "end_call"),
        ("Nothing more from me, thanks.", "end_call"),
        ("No, nothing else today.", "end_call"),
        ("Splendid, that was all, see you soon.", "end_call"),
        ("I'll be off now.", "end_call"),
        ("That's all I need to pay.", responses.ANYTHING_ELSE),
        ("Would you mind connecting me with billing?", "transfer_to_billing"),
        ("I'd like the billing desk.", "transfer_to_billing"),
        ("Let me talk to whoever is in charge.", "transfer_to_reception"),
        ("This is Maria Lopez from next door, and I would like to make an appointment.", "appointments"),
        ("My daughter has a sore tooth, so when are you open?", HOURS),
        ("I don't like machines, I want a human being.", "transfer_to_reception"),
        ("Much obliged, have a nice weekend.", "end_call"),
        ("Thanks, I.", responses.NOT_UNDERSTOOD),
        ("Thank you.", responses.WELCOME),
        ("Hold on a second.", responses.TAKE_YOUR_TIME),
    ],
)
def test_acts_on_a_request(call, utterance, reply):
    assert call.send_text(utterance) == reply


@pytest.mark.parametrize(
    "text",
    [
        "Is that all?",
        "Don't hang up.",
        "That's not all.",
        "I don't have everything I need.",
        "I'd like to come and see you.",
        "It should have come by now.",
        "I have to go there.",
        "That's all wrong.",
        "Monday.",
        "My invoice is wrong, how much is it?",
        "I want to book a cruise.",
        "Don't transfer me to billing.",
        "I don't want to book an appointment.",
        "When can I talk to someone?",
        "Are you a real person?",
    ],
)
def test_text_that_only_resembles_a_command_calls_no_tool(call, text):
    call.send_text(text)
    assert call.tool is None


@pytest.mark.parametrize("question", ["What's the weather like?", "Tell me a joke.", "Do you sell cars?"])
def test_declines_what_it_does_not_know_and_offers_a_person(call, question):
    assert call.send_text(question) == f"{responses.NO_ANSWER} Shall I put you through to reception?"


@pytest.mark.parametrize(
    ("answer", "reply"),
    [
        ("Yes, please.", "transfer_to_reception"),
        ("Please.", "transfer_to_reception"),
        ("Yes, put me through.", "transfer_to_reception"),
        ("No, thanks.", responses.ALL_RIGHT),
        ("No. When are you open?", HOURS),
    ],
)
def test_an_offer_waits_for_the_answer(call, answer, reply):
    call.send_text("Who won the game?")
    assert call.send_text(answer) == reply


def test_no_ends_the_call_only_after_anything_else(call):
    assert call.send_text("No.") == responses.ANYTHING_ELSE
    assert call.send_text("No.") == "end_call"


@pytest.mark.parametrize("text", ["Sorry?", "Could you say that again?"])
def test_repeats_itself(call, text):
    assert call.send_text("When are you open?") == call.send_text(text) == HOURS


def test_discloses_that_it_is_an_ai(call):
    assert call.send_text("Am I talking to a robot?").startswith(responses.AI_DISCLOSURE)


def test_reports_a_failed_transfer(call):
    call.send_text("Billing, please.")
    assert call.send_tool_result('{"error": "Busy."}') == responses.TRANSFER_FAILED


def test_reports_a_failed_search(call):
    call.search_articles = lambda query: '{"error": "No answer."}'
    assert call.send_text("When are you open?").startswith(responses.LOOKUP_FAILED)
    assert call.send_text("My invoice is wrong.") == "transfer_to_billing"


def test_offers_no_action_without_tools(models):
    call = BotCall(models, tools=[])
    assert call.send_text("When are you open?") == f"{responses.NO_ANSWER} {responses.ANYTHING_ELSE}"
    assert call.send_text("Get me a person.") == responses.NO_TRANSFER_AVAILABLE
    assert call.send_text("Goodbye.") == responses.FAREWELL


def test_fills_slots_and_asks_for_confirmation(call):
    assert call.send_text("I'd like to leave a note for the courier.").endswith("the code on the receipt.")
    assert call.send_text("Four, 7, one.").endswith("what to tell the courier.")
    assert call.send_text("Pardon?").endswith("what to tell the courier.")
    assert "code: 471, note: Give it to someone next door" in call.send_text("Give it to someone next door.")
    assert call.send_text("Yes.") == "parcel_note"
    assert json.loads(call.tool.arguments) == {"code": "471", "note": "Give it to someone next door"}
    assert call.send_tool_result('{"status": "saved"}') == f"Status: saved. {responses.ANYTHING_ELSE}"


def test_asks_again_for_an_invalid_number_and_reports_a_tool_failure(call):
    question = call.send_text("I want to reserve a table.")
    assert call.send_text("A few of us.") == question
    call.send_text("DTMF: 12#")
    call.send_text("Go ahead.")
    assert json.loads(call.tool.arguments) == {"guests": 12}
    assert call.send_tool_result('{"error": "HTTP 500"}').startswith(responses.TOOL_FAILED)


@pytest.mark.parametrize("answers", [["Never mind."], ["Four.", "No."], ["Four.", "Yes, but not today."]])
def test_a_tool_does_not_run_without_clear_confirmation(call, answers):
    call.send_text("I want to reserve a table.")
    for answer in answers:
        call.send_text(answer)
        assert call.tool is None


def test_order_status_needs_no_confirmation_and_is_spoken_verbatim(models):
    tool = ToolDefinition(
        "check_order_status", f"{OrderStatusConfig().when}\n{RESULT_INSTRUCTIONS}", build_object_schema()
    )
    call = BotCall(models, [*TOOLS, tool])
    general = {"title": "Tracking", "text": "We email you a link.", "questions": ["Where is my order?"]}
    call.search_articles = lambda query: json.dumps({"results": [general]})
    assert call.send_text("Where is my order?") == "check_order_status"
    assert json.loads(call.tool.arguments) == {}
    assert call.send_tool_result('{"say": "It left us on Monday."}') == "It left us on Monday."


@pytest.mark.parametrize(
    ("status", "body", "expected_text"),
    [
        (200, '{"table": 7}', "Table: 7."),
        (201, "Booked", "Booked."),
        (204, "", responses.TOOL_SUCCEEDED),
        (200, '{"error": "Full"}', responses.TOOL_FAILED),
        (404, "No such page", responses.TOOL_FAILED),
    ],
)
def test_reports_an_http_tools_body_by_its_status(call, status, body, expected_text):
    for text in ("I want to reserve a table.", "Four.", "Yes."):
        call.send_text(text)
    assert (
        call.send_tool_result(json.dumps({"status": status, "body": body}))
        == f"{expected_text} {responses.ANYTHING_ELSE}"
    )


def test_names_an_mcp_tool_without_its_server_and_digest(models):
    name = "mcp_calendar__book_slot_1a2b3c4d"
    call = BotCall(
        models,
        [ToolDefinition(name, "Book a slot in the calendar.", build_object_schema(day={"type": "string"}))],
    )
    assert call.send_text("I'd like to book a slot.") == "For the book slot, please tell me the day."
    call.send_text("Monday.")
    assert call.send_text("Yes.") == name


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(text=st.text(), name=st.text(max_size=20), schema=st.dictionaries(st.text(), st.none() | st.text()))
def test_any_text_and_tools_get_a_reply(models, text, name, schema):
    assert BotCall(models, [*TOOLS, ToolDefinition(name or "x", text, {"properties": schema})]).send_text(
        text
    )
