"""Diagnosis of complete calls with one fault each, from the CDR events that media really writes."""

from itertools import count

import pytest
from sqlalchemy import select

from hub.audio.g711 import SILENCE
from hub.core.errors import ProviderError, ToolError
from hub.db.tables import CallRow
from hub.services.call_diagnostics import diagnosis
from tests.support.agent_call_harness import AgentCallHarness
from tests.support.agent_engines import ENGINE_SETTINGS, SCRIPTED_PROVIDERS, cascade_only, realtime_only
from tests.support.factories import sample_data
from tests.support.fake_pbx import build_sdp
from tests.support.fake_provider import ScriptedReply, make_search_call, make_tool_call
from tests.support.media_config import build_media_config
from workers.ingest.call_importer import import_call

RATE_LIMIT_MESSAGE = "It is limiting requests. (HTTP 429)"
REVISIONS = count(2)


class DiagnosisHarness(AgentCallHarness):
    def configure_agent(self, **settings):
        agent = {"slug": "desk", "name": "Desk", "number": "700", "opening": "caller"}
        agents = [agent | {self._engine: ENGINE_SETTINGS[self._engine]} | settings]
        tenant = {"revision": next(REVISIONS), "ai_disclosure": False, "has_articles": True}
        self.config_index.put_snapshot(
            build_media_config(**tenant, providers=SCRIPTED_PROVIDERS, agents=agents)
        )

    def run_turn(self, *replies, seconds=8):
        self.provider.queue_replies(*replies)
        self.send_speech("When do you open?")
        self.run(seconds, self.phone, payload=SILENCE)

    def hang_up_and_diagnose(self, session, **headers):
        self.send_sip(self.dialog.build_request("BYE", **headers))
        self.run(0.1)
        [call_directory] = self.spool_directory.glob("[!.]*")
        import_call(call_directory)
        self.diagnosis = diagnosis.diagnose_call(session.scalars(select(CallRow)).one())
        return [(finding.harm, finding.cause, finding.name) for finding in self.diagnosis.findings]

    @property
    def evidence(self):
        return self.diagnosis.findings[0].evidence


@pytest.fixture
def pbx(primary_provider, engine, session, tmp_path):
    sample_data.create_sample_tenant(session, "acme", "+15550100")
    with DiagnosisHarness(primary_provider, engine, tmp_path / "spool") as harness:
        harness.configure_agent()
        yield harness


def test_call_is_healthy_despite_invalid_tool_calls(pbx, session):
    pbx.connect_call()
    pbx.run_turn(
        ScriptedReply(calls=[make_tool_call("made_up"), make_tool_call("end_call", "[")], delay_seconds=0),
        "At nine.",
    )
    assert pbx.hang_up_and_diagnose(session, Reason='Q.850;cause=16;text="Normal"') == []
    assert pbx.diagnosis.state == "healthy"
    assert pbx.diagnosis.summary.endswith("s. The network carried the audio well.")


def test_a_slow_model_is_its_provider_s_fault(pbx, session):
    pbx.connect_call()
    pbx.run_turn(ScriptedReply("At nine.", delay_seconds=3))
    assert pbx.hang_up_and_diagnose(session) == [("slow", "provider", "main")]
    assert "to begin its answer" in pbx.evidence


@cascade_only
def test_backup_provider_is_attributed_only_its_own_latency(pbx, session, primary_provider, backup_provider):
    model_configs = {"stt": {"provider": "main"}, "tts": {"provider": "main"}}
    pbx.configure_agent(
        cascade=model_configs | {"llm": {"provider": "main", "backups": [{"provider": "spare"}]}}
    )
    primary_provider.faults["generate"] = "hang"
    backup_provider.queue_replies("At nine.", ScriptedReply("Yes.", delay_seconds=4))
    pbx.connect_call()
    pbx.run_turn()
    pbx.run_turn()
    assert pbx.hang_up_and_diagnose(session) == [
        ("impaired", "provider", "main"),
        ("slow", "provider", "spare"),
        ("slow", "provider", "main"),
    ]


def test_a_provider_that_refuses_is_named_and_quoted(pbx, session, primary_provider):
    primary_provider.faults["generate"] = ProviderError(RATE_LIMIT_MESSAGE)
    pbx.connect_call()
    pbx.run_turn()
    assert (pbx.hang_up_and_diagnose(session), pbx.evidence) == (
        [("failed", "provider", "main")],
        RATE_LIMIT_MESSAGE,
    )


@pytest.mark.usefixtures("knowledge_queries")
def test_tool_latency_is_not_attributed_to_the_provider(pbx, session):
    pbx.connect_call()
    pbx.run_turn(ScriptedReply(calls=[make_search_call(2.5)]), "At nine.")
    assert (pbx.hang_up_and_diagnose(session), pbx.evidence) == (
        [("slow", "tool", "search_knowledge")],
        "It took 2.5 s.",
    )


@realtime_only
def test_a_failing_tool_is_named_once(pbx, session, monkeypatch):
    def raise_tool_error(*_):
        raise ToolError("The index is down.")

    monkeypatch.setattr("hub.tools.knowledge_search.request_knowledge_search", raise_tool_error)
    pbx.connect_call()
    pbx.run_turn(ScriptedReply(calls=[make_search_call(0), make_search_call(0)]), "Sorry.")
    assert pbx.hang_up_and_diagnose(session) == [("impaired", "tool", "search_knowledge")]
    assert pbx.evidence == "The index is down. It happened 2 times."


@realtime_only
def test_lost_packets_are_the_network_s_fault(pbx, session):
    pbx.connect_call()
    for _ in range(20):
        pbx.run(0.18, pbx.phone, payload=SILENCE)
        pbx.phone.send_rtp(pbx.phone.rtcp_socket.getsockname()[1], SILENCE)  # The hub misses this packet.
        pbx.run(0.02)
    assert pbx.hang_up_and_diagnose(session) == [("impaired", "network", "+15550100123")]
    assert "% of their audio was lost" in pbx.evidence


@realtime_only
@pytest.mark.parametrize(
    ("seconds", "is_on_hold", "expects_finding"), [(5, False, True), (1, False, False), (5, True, False)]
)
def test_missing_audio_is_attributed_to_the_pbx_only_if_expected(
    pbx, session, seconds, is_on_hold, expects_finding
):
    pbx.connect_call()
    if is_on_hold:
        pbx.send_reinvite(build_sdp(pbx.phone.port, attributes="a=inactive"))
    pbx.run(seconds)
    expected_findings = [("failed", "pbx", "+15550100123")] if expects_finding else []
    assert pbx.hang_up_and_diagnose(session) == expected_findings
    assert "carried the audio well" not in pbx.diagnosis.summary


@realtime_only
def test_missing_ack_is_attributed_to_the_pbx(pbx, session):
    pbx.answer_invite(build_sdp(pbx.phone.port))
    pbx.run(35, pbx.phone, payload=SILENCE)
    assert pbx.hang_up_and_diagnose(session) == [("failed", "pbx", "")]
    assert "never confirmed the answer" in pbx.evidence


@realtime_only
def test_a_pbx_that_hangs_up_for_a_fault_is_quoted(pbx, session):
    pbx.connect_call()
    assert pbx.hang_up_and_diagnose(session, Reason="Q.850 ;cause=41") == [("failed", "pbx", "")]
    assert pbx.evidence == "Its BYE gave the cause 41, temporary failure."
