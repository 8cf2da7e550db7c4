"""The tenant configuration that every fault scenario uses."""

from benchmarks.load.generator import NO_ANSWER_NUMBER
from benchmarks.load.script import TRANSFER_TOOL
from hub.core.settings import Address
from hub.schema.base import JsonObject

TENANT_SLUG = "faults"
REALTIME_NUMBER = "700"
CASCADE_NUMBER = "701"
TRANSFER_AGENT_NUMBER = "702"
EXTENSION_NUMBER = "201"
RECORDED_EXTENSION_NUMBER = "202"
UNASSIGNED_NUMBER = "999"
# Jobs use a separate provider, so that it can stall without affecting calls.
PROVIDER_CAPABILITIES = {"realtime": ["sts"], "cascade": ["stt", "text", "tts"], "writer": ["stt", "text"]}


def build_tenant_config(urls: dict[str, str], pbx: Address) -> JsonObject:
    provider = {"vendor": "openai", "credentials": {"api_key": "scripted"}}
    realtime = {"provider": "realtime"}
    model_config = {"provider": "cascade"}
    return {
        "tenant": TENANT_SLUG,
        "name": "Faults",
        "ai_disclosure": False,
        "call_transcription": {
            "provider": "writer",
            "summary": {"generation": "automatic", "provider": "writer"},
        },
        "providers": [
            provider | {"name": name, "scopes": PROVIDER_CAPABILITIES[name], "url": urls[name]}
            for name in PROVIDER_CAPABILITIES
        ],
        "trunks": [{"name": "pbx", "addresses": [pbx.host], "host": str(pbx), "transfer": "refer"}],
        "extensions": [
            {"number": number, "trunk": "pbx", "record": number == RECORDED_EXTENSION_NUMBER}
            for number in (EXTENSION_NUMBER, RECORDED_EXTENSION_NUMBER, NO_ANSWER_NUMBER)
        ],
        "agents": [
            _build_agent_config(REALTIME_NUMBER, realtime=realtime),
            _build_agent_config(
                CASCADE_NUMBER,
                cascade={"stt": model_config, "llm": model_config, "tts": model_config | {"model": "tts-1"}},
            ),
            _build_agent_config(
                TRANSFER_AGENT_NUMBER,
                realtime=realtime,
                transfers=[{"name": TRANSFER_TOOL, "number": EXTENSION_NUMBER}],
            ),
        ],
    }


def _build_agent_config(number: str, **settings: object) -> JsonObject:
    return {
        "slug": f"agent-{number}",
        "name": f"Agent {number}",
        "number": number,
        "prompt": "You track orders.",
        "introduction": "Greet the caller.",
        "turn_taking": {"end": "pause", "speech_timeout_seconds": 0.6},
        "fallback": {"action": "transfer", "number": EXTENSION_NUMBER},
        **settings,
    }
