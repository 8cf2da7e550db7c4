"""Tenants that share a PBX."""

from tests.doubles.openai import measure_tone_seconds
from tests.support.waiting import wait_until
from tests.system.sip.agent_helpers import REALTIME_ENGINE
from tests.system.sip.extension_helpers import CALLER_NUMBER, TONE_HERTZ, build_extension
from tests.system.sip.tenant import build_openai_provider

DOMAINS = "a.example.com", "b.example.com"


def test_f36_tenants_with_same_extension_agent_and_pbx_are_isolated(create_extension_tenant, openai):
    agent = {
        "slug": "reception",
        "name": "Reception",
        "number": "700",
        "introduction": "Hello.",
    } | REALTIME_ENGINE
    tenants = {
        domain: create_extension_tenant(
            providers=[build_openai_provider(openai)],
            agents=[agent | {"prompt": f"You work for {domain}."}],
            extensions=[build_extension("101")],
            trunks=[{"name": "pbx", "addresses": ["127.0.0.1"], "domain": domain}],
            dids=[],
        )
        for domain in DOMAINS
    }
    tenant_a, tenant_b = tenants.values()
    pbx = tenant_a.start_caller()
    for number in "700", "101":
        pbx.start_call(number)
        assert pbx.wait_for_call_end().startswith("485")
    assert openai.sessions == []

    def call_agent(phone, domain):
        """Call 700 at `domain` and return the agent's `session.update` events as text."""
        session_count = len(openai.sessions)
        phone.dial("700", domain)
        updates = wait_until(
            lambda: (
                openai.sessions[session_count:]
                and openai.sessions[session_count].get_events("session.update")
            )
        )
        phone.hang_up()
        return str(updates)

    for domain in DOMAINS:
        assert f"You work for {domain}." in call_agent(pbx, domain)

    # Only B's 101 has a phone, so A's 101 goes to voicemail.
    phone = tenant_b.register_phone("101")
    pbx.dial("101", "a.example.com")
    pbx.send_command("sndcode", "1")
    wait_until(lambda: tenant_a.get_spooled_voicemail_seconds() >= 1)
    pbx.hang_up()
    assert "You work for b.example.com." in call_agent(phone, "a.example.com")

    def list_call_parties(tenant):
        return sorted((call["caller"], call["callee"]) for call in tenant.hub.list_calls(tenant.slug))

    wait_until(lambda: len(list_call_parties(tenant_a) + list_call_parties(tenant_b)) == 4)
    assert list_call_parties(tenant_a) == [(CALLER_NUMBER, "101"), (CALLER_NUMBER, "700")]
    assert list_call_parties(tenant_b) == [(CALLER_NUMBER, "700"), ("101", "700")]
    [message] = tenant_a.hub.get_json(tenant_a.slug, "voicemail")["items"]
    assert (
        measure_tone_seconds(
            TONE_HERTZ[CALLER_NUMBER], tenant_a.download_audio(f"voicemail/{message['id']}/audio")
        )
        >= 0.3
    )
    assert tenant_b.hub.get_json(tenant_b.slug, "voicemail")["items"] == []
