import pytest

from hub.config.agent.agent import Agent
from hub.config.diff import diff_configs
from hub.config.presets import PERSONAS, build_new_agent, list_quick_setups
from hub.config.provider import Provider
from hub.config.snapshot import ConfigSnapshot
from hub.config.validation.draft import prepare_draft_for_test, validate_draft
from hub.providers.registry import VENDORS
from hub.schema.base import InvalidInputError

SCOPES = ["stt", "tts", "text"]
SNAPSHOT = ConfigSnapshot.parse(
    {
        "tenant": "acme",
        "name": "Acme",
        "revision": 1,
        "providers": [
            {"name": "local", "vendor": "builtin", "scopes": SCOPES},
            {"name": "own", "vendor": "openai_compatible", "scopes": SCOPES, "url": "https://own.test"},
            {
                "name": "cloud",
                "vendor": "openai",
                "scopes": [*SCOPES, "sts"],
                "credentials": {"api_key": "x"},
            },
        ],
        "http_tools": [{"name": "points", "url": "https://api.test"}],
        "call_flows": [{"name": "Main", "steps": [{"name": "End", "type": "hang_up"}]}],
        "agents": [{"slug": "off", "name": "Off", "number": "701", "enabled": False}],
    }
)
CLOUD = {"provider": "cloud"}
REALTIME = {"cascade": None, "realtime": CLOUD}


def build_cascade(**model_configs):
    return {"cascade": dict.fromkeys(("stt", "llm", "tts"), CLOUD) | model_configs}


def build_draft(changes=None):
    return {"slug": "desk", "name": "Desk", "greeting": "I am an AI.", **build_cascade(), **(changes or {})}


def test_a_minimal_agent_has_no_errors_or_warnings():
    assert validate_draft(build_draft(), SNAPSHOT) == ([], [])


@pytest.mark.parametrize(
    ("changes", "expected_prefix"),
    [
        ({"greeting": " "}, "greeting: Add a greeting."),
        ({"greeting": "I am a bot."}, "greeting: The greeting must say that an AI is speaking"),
        ({"opening": "caller"}, "greeting: A greeting is spoken only when"),
        ({"introduction": "Hi."}, "introduction: Open with a greeting or an introduction, not both."),
        *[
            (
                {"opening_wait_seconds": wait_seconds},
                "opening_wait_seconds: The wait before the opening line must be 0 to 10",
            )
            for wait_seconds in (-1, 11, "soon")
        ],
        (build_cascade(tts={"provider": "own"}), "cascade.tts.voice: Choose a voice."),
        (
            build_cascade(llm=CLOUD | {"backups": [{"provider": "own"}]}),
            "cascade.llm.backups.0.model: Enter a model",
        ),
        (build_cascade(llm=CLOUD | {"options": "[1]"}), "cascade.llm.options: Write a JSON object"),
        (
            build_cascade(tts=CLOUD | {"backups": [CLOUD | {"voice": "marin"}]}),
            "cascade.tts.backups.0.provider: Remove backups",
        ),
        (
            build_cascade(stt=CLOUD | {"backups": [{"provider": "gone"}]}),
            "cascade.stt.backups.0.provider: There is no provider",
        ),
        (
            {"transfers": [{"name": "sales"}]},
            "transfers.0.number: Every transfer needs a name and a destination.",
        ),
        (
            {"transfers": [{"name": "a", "number": "1", "call_flow": "Main"}]},
            "transfers.0.number: Give one destination",
        ),
        ({"transfers": [{"name": "a", "queue": "Gone"}]}, "transfers.0.queue: There is no queue named Gone."),
        (
            {"transfers": [{"name": "a", "call_flow": "Main", "warm": True}]},
            "transfers.0.warm: Only a person",
        ),
        ({"tool_lines": [{"say_before": "Wait."}]}, "tool_lines.0: Choose one HTTP tool or MCP server."),
        (
            {"tool_lines": [{"http_tool": "points"}]},
            "tool_lines.0.http_tool: The agent does not have points.",
        ),
        (
            {"http_tools": ["points"], "tool_lines": [{"http_tool": "points"}] * 2},
            "tool_lines.1.http_tool: The agent has lines for points already.",
        ),
        ({"transfers": [{"name": "", "number": "1"}]}, "transfers.0.name: Every transfer needs a name and a"),
        (
            {"transfers": [{"name": "end_call", "number": "1"}]},
            "transfers.0.name: Every transfer needs its own name",
        ),
        (
            {"transfers": [{"name": "a", "number": "1"}], "agent_transfers": [{"name": "a", "agent": "off"}]},
            "agent_transfers.0.name: Every transfer needs its own name",
        ),
        (
            {"agent_transfers": [{"name": "a", "agent": "desk"}]},
            "agent_transfers.0.agent: Choose another agent",
        ),
        (
            {"opening": "caller", "greeting": "", "ignore_caller": {"until_opening_ends": True}},
            "ignore_caller.until_opening_ends: The caller speaks first, so they can't be muted",
        ),
        (
            {"ignore_caller": {"first_sentence": True, "until_opening_ends": True}},
            "ignore_caller.first_sentence: ",
        ),
        (
            {"persona": {"context": "For [COMPANY NAME], [NAZWA SPÓŁKI]."}},
            "persona.context: Fill in [COMPANY NAME], [NAZ",
        ),
        ({"end_call": {"say_before": "Bye from [US]."}}, "end_call.say_before.text: Fill in [US]."),
        (
            {"turn_taking": {"stop_timeout_seconds": 1}},
            "turn_taking.stop_timeout_seconds: Set this timeout above 1 s",
        ),
        (
            {"turn_taking": {"end": "pause", "speech_timeout_seconds": 6}},
            "turn_taking.stop_timeout_seconds: ",
        ),
        (
            {"incomplete_turns": {"enabled": True, "long_wait_seconds": 5}},
            "incomplete_turns.long_wait_seconds: ",
        ),
        (
            {"incomplete_turns": {"enabled": True, "instructions": "Judge."}},
            "incomplete_turns.instructions: Keep the",
        ),
        (
            {"wake": {"phrases": ["hey"]}, "limits": {"idle_timeout_seconds": 5}},
            "limits.idle_timeout_seconds: ",
        ),
        ({"fallback": {"action": "transfer"}}, "fallback.number: Enter the number"),
        ({"limits": {"last_line": "x" * 501}}, "limits.last_line: This should have at most 500 characters."),
        ({"number": "701"}, "number: The agent off has this number too."),
        ({"checks": [{"name": "Empty"}]}, "checks.0.says: Say what must happen"),
        (REALTIME | {"wake": {"phrases": ["hey"]}}, "wake: Wake phrases needs the cascade engine."),
        (
            REALTIME | {"interruptions": {"min_words": 2}},
            "interruptions.min_words: Minimum words to interrupt needs",
        ),
    ],
)
def test_an_invalid_draft_has_one_error(changes, expected_prefix):
    [error] = validate_draft(build_draft(changes), SNAPSHOT).errors
    assert str(error).startswith(expected_prefix)


@pytest.mark.parametrize(
    "changes",
    [
        {"prompt": "Send [name: collected_name], see [FAQ](https://acme.test), [1] and [A]."},
        build_cascade(tts=CLOUD | {"backups": [CLOUD | {"voice": "cedar"}]}),
        {"greeting": "", "introduction": "Hello."},
    ],
)
def test_a_valid_draft_has_no_errors(changes):
    assert validate_draft(build_draft(changes), SNAPSHOT).errors == []


def test_any_greeting_is_valid_when_ai_disclosure_is_off():
    snapshot = SNAPSHOT.model_copy(update={"ai_disclosure": False})
    assert validate_draft(build_draft({"greeting": "Hi."}), snapshot).errors == []


def test_a_parse_error_does_not_hide_other_errors():
    errors = validate_draft(build_draft({"greeting": "", "opening_wait_seconds": 99}), SNAPSHOT).errors
    assert [issue.field_path for issue in errors] == [("opening_wait_seconds",), ("greeting",)]


@pytest.mark.parametrize(
    ("changes", "expected_message"),
    [
        ({"language": "ar", **build_cascade(stt=CLOUD | {"language": "en-GB"})}, "use different languages"),
        (
            {"language": "pl", **build_cascade(stt={"provider": "local"})},
            "The provider local knows only English.",
        ),
        ({"interruptions": {"min_words": 2}}, "The minimum words to interrupt is ignored"),
        (
            {
                "interruptions": {"min_words": 2},
                **build_cascade(stt={"provider": "local", "backups": [CLOUD]}),
            },
            "The minimum words to interrupt is ignored",
        ),
        ({"ambience": {"tools": {"sound": "typing"}}, "end_call": {"enabled": False}}, "never plays"),
        ({"end_call": {"enabled": False, "say_before": "Bye."}}, "The farewell is never said"),
        *[
            (build_cascade(llm=llm_fields | {"temperature": 1}), "The temperature is ignored")
            for llm_fields in (
                {"provider": "local"},
                CLOUD | {"model": "gpt-6-astra"},
                CLOUD | {"options": '{"reasoning_effort": "high"}'},
            )
        ],
        ({"transfers": [{"name": "a", "number": "701", "warm": True}]}, "Nobody hears the brief"),
        ({"limits": {"max_minutes": 61}}, "Calls always end at 60 minutes."),
        ({"limits": {"idle_timeout_seconds": 9, "silence_timeout_seconds": 8}}, "never prompted"),
        ({"agent_transfers": [{"name": "a", "agent": "off"}]}, "does not answer calls"),
        ({"leading_questions": ["Name?"], **build_cascade(llm={"provider": "local"})}, "does not reason"),
    ],
)
def test_an_ineffective_setting_has_one_warning(changes, expected_message):
    errors, [warning] = validate_draft(build_draft(changes), SNAPSHOT)
    assert errors == []
    assert expected_message in warning.message


@pytest.mark.parametrize(
    ("vendor", "changes", "expected_message"),
    [
        (
            "aws",
            build_cascade(stt={"provider": "new", "settings": {"sentiment_analysis": True}}),
            "cascade.stt.settings.sentiment_analysis: Only live transcription",
        ),
        (
            "aws",
            {
                "interruptions": {"min_words": 2},
                **build_cascade(stt={"provider": "new", "settings": {"content_redaction": True}}),
            },
            "With redaction",
        ),
        (
            "deepgram",
            {
                "interruptions": {"min_words": 2},
                **build_cascade(stt={"provider": "new", "settings": {"interim_results": False}}),
            },
            "without interim results",
        ),
        ("elevenlabs", {"cascade": None, "realtime": {"provider": "new", "model": "a"}}, "search_knowledge"),
    ],
)
def test_a_setting_that_the_vendor_ignores_has_a_warning(vendor, changes, expected_message):
    provider = Provider(name="new", vendor=vendor, scopes=VENDORS[vendor].info.scopes)
    snapshot = SNAPSHOT.model_copy(
        update={"providers": [*SNAPSHOT.providers, provider], "has_articles": True}
    )
    errors, [warning] = validate_draft(build_draft(changes), snapshot)
    assert errors == []
    assert expected_message in str(warning)


@pytest.mark.parametrize(
    "changes",
    [
        build_cascade(llm=CLOUD | {"temperature": 1}),
        {"end_call": {"enabled": False, "say_before": "Bye."}, "prompt": "Use end_call_tool."},
    ],
)
def test_an_effective_setting_has_no_warning(changes):
    assert validate_draft(build_draft(changes), SNAPSHOT) == ([], [])


def test_a_test_call_allows_placeholders_but_not_a_missing_provider():
    snapshot, agent = prepare_draft_for_test(build_draft({"prompt": "[COMPANY NAME]"}), SNAPSHOT)
    assert snapshot.get_agent("desk") is agent
    with pytest.raises(InvalidInputError, match="There is no provider named gone"):
        prepare_draft_for_test(build_draft(build_cascade(llm={"provider": "gone"})), SNAPSHOT)


@pytest.mark.parametrize("key", PERSONAS)
def test_each_persona_must_be_filled_in(key):
    errors = validate_draft(build_draft({"persona": PERSONAS[key].persona.to_json_object()}), SNAPSHOT).errors
    assert errors
    assert all(issue.message.startswith("Fill in [") for issue in errors)


@pytest.mark.parametrize("language", ["en", "ar"])
def test_a_new_agent_needs_only_a_name(language):
    snapshot = SNAPSHOT.model_copy(update={"language": language})
    document = build_new_agent(snapshot) | {"slug": "desk", "name": "Desk"}
    assert validate_draft(document, snapshot) == ([], [])
    assert document["language"] == language
    assert document["cascade"]["tts"] == {
        "provider": "cloud",
        "model": "gpt-realtime-2.1-mini",
        "voice": "marin",
    }


def test_quick_setups_use_only_providers_that_support_the_language():
    english = [setup.label for setup in list_quick_setups(SNAPSHOT, "en")]
    polish = [setup.label for setup in list_quick_setups(SNAPSHOT, "pl")]
    assert english == ["Recommended", "All on local", "All on own", "Speech to speech on cloud"]
    assert polish == ["Recommended", "All on own", "Speech to speech on cloud"]


def test_the_diff_uses_form_labels():
    before = Agent.parse(build_draft({"leading_questions": ["Name?"]}))
    changes = {
        "leading_questions": ["Name?", "Town?"],
        "turn_taking": {"end": "pause"},
        "keypad": {"enabled": True},
        "transfers": [{"name": "sales", "number": "201"}],
    }
    diff = diff_configs(before, Agent.parse(build_draft(changes)))
    assert {(change.label, change.before, change.after) for change in diff} == {
        ("Leading questions", "Name?", "Name?\nTown?"),
        ("Transfers 1 › Tool name", "", "sales"),
        ("Transfers 1 › Destination number", "", "201"),
        ("Turn taking › How a turn ends", "Smart detection", "After a pause"),
        ("Keypad › Accept keypad input", "Off", "On"),
    }
