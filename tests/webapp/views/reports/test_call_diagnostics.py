"""The diagnosis of a call, on its page and in the API."""

from typing import get_args

import pytest

from hub.cdr.events import (
    AgentJoinedEvent,
    CallEndedEvent,
    FaultKind,
    LegAnsweredEvent,
    LegStartedEvent,
    MediaQualityEvent,
    NoteEvent,
    SipMessageEvent,
    ToolCallEvent,
    UtteranceEvent,
)
from hub.db.tables import CallRow
from hub.services.call_diagnostics import diagnosis
from tests.support.factories import routed_calls, sample_data

AGENT_JOINED = AgentJoinedEvent(
    slug="desk", name="Desk", engine="cascade", providers=["Ears", "Brain", "Mouth"], models=[]
)
EXTENSION_LEG = LegStartedEvent(kind="extension", key="201", name="Ann")
CALL_ENDED = CallEndedEvent(at=20, outcome="answered", outcome_detail="voice_agent", disconnected_by="caller")


def build_reply_event(**delay_by_stage):
    return UtteranceEvent(
        at=10,
        until=11,
        speaker="agent",
        text="Yes.",
        delay=sum(delay_by_stage.values()),
        delay_by_stage=delay_by_stage,
    )


def build_tool_event(result, name="orders", seconds=0.1, **fields):
    return ToolCallEvent(at=8, until=8 + seconds, name=name, arguments="{}", result=result, **fields)


def build_quality_event(**metrics):
    defaults = {"at": 20, "party": "202", "packets": 1000, "loss_percent": 0, "jitter_ms": 1, "mos": 4.4}
    return MediaQualityEvent(codec="PCMU", encrypted=False, **defaults | metrics)


def build_error_note(text, fault=None, **fields):
    return NoteEvent(at=1, text=text, problem=True, fault=fault, **fields)


def build_failure_event(detail):
    return CallEndedEvent(at=20, outcome="failed", outcome_detail=detail, disconnected_by="system")


def build_sip_response(status, sip_call_id):
    text = f"SIP/2.0 {status}\r\nCall-ID: {sip_call_id}\r\nCSeq: 1 INVITE\r\n\r\n"
    return SipMessageEvent(time=sample_data.NOON, direction="received", peer="UDP 192.0.2.1:5060", text=text)


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([build_reply_event(turn=0.5, model=1.5), CALL_ENDED], []),
        (
            [build_reply_event(recognition=2, model=0.4, voice=1.2), CALL_ENDED],
            ["slow provider Ears", "slow provider Mouth"],
        ),
        ([build_reply_event(turn=0.9, recognition=0.9, model=0.9), CALL_ENDED], ["slow unknown"]),
        ([build_reply_event(turn=3, model=0.2), CALL_ENDED], ["slow hub"]),
        (
            [
                build_tool_event("{}", seconds=1.5),
                build_reply_event(turn=0.5, tools=1.5, model=0.8),
                CALL_ENDED,
            ],
            ["slow tool orders"],
        ),
        (
            [build_error_note("It broke.", backup="Other"), build_reply_event(model=3), CALL_ENDED],
            ["impaired unknown", "slow provider"],
        ),
        ([UtteranceEvent(at=1, until=2, speaker="caller", text="Hello?"), CALL_ENDED], ["slow unknown"]),
        (
            [
                build_tool_event('{"status":404,"body":"No such order"}'),
                build_tool_event("[1]"),
                build_tool_event("Text"),
                CALL_ENDED,
            ],
            [],
        ),
        ([build_tool_event('{"status":503,"body":""}'), CALL_ENDED], ["impaired tool orders"]),
        ([build_tool_event('{"error":"Give a query."}', failed=True, refused=True), CALL_ENDED], []),
        (
            [build_tool_event('{"error":"The parameter file is gone."}', failed=True), CALL_ENDED],
            ["impaired tool orders"],
        ),
        (
            [
                EXTENSION_LEG,
                LegAnsweredEvent(at=9),
                NoteEvent(at=10, text="Held.", held=True),
                CALL_ENDED,
                build_quality_event(packets=0),
            ],
            [],
        ),
        (
            [
                EXTENSION_LEG,
                LegAnsweredEvent(at=9),
                NoteEvent(at=10, text="Brief: on hold."),
                CALL_ENDED,
                build_quality_event(packets=0),
            ],
            ["failed pbx 202"],
        ),
        (
            [build_error_note("It is down.", "tool_server", tool_server="crm"), CALL_ENDED],
            ["impaired tool crm"],
        ),
        ([build_error_note("The call reached the limit of 60 minutes.", "harmless"), CALL_ENDED], []),
        ([build_error_note("It is down."), build_failure_event("provider_failed")], ["failed provider"]),
        (
            [
                build_error_note("The agent Desk is switched off.", "setting"),
                build_failure_event("agent_unavailable"),
            ],
            ["failed hub"],
        ),
        (
            [
                build_error_note("The tenant has reached its limit.", "tenant_limit"),
                build_failure_event("call_limit"),
            ],
            ["failed hub"],
        ),
        ([build_error_note("It is full.", "disk"), CALL_ENDED], ["impaired hub"]),
        ([build_reply_event(model=0.5)], ["failed hub"]),
        ([CALL_ENDED, build_quality_event(packets=20, loss_percent=5)], []),
        (
            [CALL_ENDED, build_quality_event(far_loss_percent=4, round_trip_ms=450)],
            ["impaired network 202", "slow network 202"],
        ),
        ([EXTENSION_LEG, LegAnsweredEvent(at=19), CALL_ENDED, build_quality_event(packets=0)], []),
        (
            [EXTENSION_LEG, LegAnsweredEvent(at=9), CALL_ENDED, build_quality_event(packets=0)],
            ["failed pbx 202"],
        ),
        ([EXTENSION_LEG, build_sip_response("503 Service Unavailable", "a"), CALL_ENDED], ["impaired pbx"]),
        (
            [
                EXTENSION_LEG,
                build_sip_response("503 Service Unavailable", "a"),
                build_sip_response("200 OK", "b"),
                CALL_ENDED,
            ],
            [],
        ),
        ([EXTENSION_LEG, build_sip_response("486 Busy Here", "a"), CALL_ENDED], []),
    ],
)
def test_findings_name_only_causes_that_the_events_support(tenant_scope, events, expected):
    call_diagnosis = diagnosis.diagnose_call(
        tenant_scope.get_row(
            CallRow, id=sample_data.create_call("acme", [AGENT_JOINED, *events], recorded_seconds=0)
        )
    )
    assert [
        f"{finding.harm} {finding.cause} {finding.name}".strip() for finding in call_diagnosis.findings
    ] == expected
    assert call_diagnosis.state == (expected[0].split()[0] if expected else "healthy")


def test_every_fault_kind_has_a_description():
    assert {*diagnosis.logged_errors.FAULT_DESCRIPTIONS, "harmless"} == set(get_args(FaultKind))


def test_findings_are_sorted_by_severity_with_evidence_and_a_hint(tenant_admin_client, api):
    call_id = sample_data.create_call(
        "acme",
        [
            AGENT_JOINED,
            build_reply_event(model=3),
            build_tool_event('{"error":"<b>Down.</b>"}', failed=True),
            CALL_ENDED,
        ],
    )
    diagnosis_text = tenant_admin_client.get_page(f"/t/acme/calls/{call_id}").get_text("#diagnosis")
    assert diagnosis_text.startswith("The tool orders failed. <b>Down.</b> Test it on its page")
    assert "1 more The provider Brain made this call slow. The caller waited 3.0 s" in diagnosis_text
    call_diagnosis = api.get(f"/api/v1/tenants/acme/calls/{call_id}").json["verdict"]
    assert call_diagnosis["state"] == "impaired"
    assert call_diagnosis["summary"] == "The tool orders failed."
    assert [(finding["cause"], finding["name"], finding["at"]) for finding in call_diagnosis["findings"]] == [
        ("tool", "orders", 8),
        ("provider", "Brain", 10),
    ]


def test_end_user_sees_only_that_the_call_had_a_problem(tenant_scope, create_client):
    routed_calls.create_extension(tenant_scope, "201", owner="clerk")
    call_fields = {"extension": "201", "started_at": sample_data.NOON.replace(year=2999)}
    call_id = sample_data.create_call(
        "acme",
        [
            AGENT_JOINED,
            build_reply_event(model=3),
            build_tool_event('{"error":"Down."}', failed=True),
            CALL_ENDED,
        ],
        **call_fields,
    )
    page = create_client("clerk").get_page(f"/t/acme/my-calls/{call_id}")
    assert page.get_text("#diagnosis") == "This call had a technical problem. Your administrator can see why."
    assert [word for word in ("Brain", "orders", "Down.") if word in page.html] == []
