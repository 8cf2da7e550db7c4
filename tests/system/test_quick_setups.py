"""A turn on each quick setup: `aihub call`, a running hub, and the vendors' doubles."""

import json
from contextlib import ExitStack

import pytest
import yaml

from hub.config.presets import NAMED_SETUPS, list_quick_setups
from hub.config.tenant import TenantConfig
from hub.schema.provider_scopes import ProviderCapability
from hub.text.languages import LANGUAGES
from tests.contracts.cases import list_cases
from tests.doubles.stt_base import encode_words
from tests.support.fake_speech import generate_noise

CAPABILITIES = {
    "stt": ProviderCapability.REALTIME_STT,
    "llm": ProviderCapability.TEXT,
    "tts": ProviderCapability.TTS,
}
ANSWERS = {"ar": "نحن نعمل اليوم.", "en": "We are open today."}


@pytest.mark.timeout(120)
@pytest.mark.parametrize("label", NAMED_SETUPS)
def test_quick_setup_completes_a_turn(hub, label, tmp_path):
    preset = NAMED_SETUPS[label]
    slug = f"setup-{list(NAMED_SETUPS).index(label)}"
    tenant = {"tenant": slug, "name": label, "providers": []}
    answer = ANSWERS[preset["language"]]
    servers = {}
    with ExitStack() as stack:
        for component, capability in CAPABILITIES.items():
            case = next(case for case in list_cases(capability) if case.vendor == preset[component])
            server = servers[component] = stack.enter_context(case.double())
            provider = {
                "name": component,
                "vendor": case.vendor,
                "scopes": [capability.value],
                "url": server.url,
            }
            tenant["providers"].append(provider | {"credentials": case.build_secrets(server.key)})
        [setup] = [
            setup for setup in list_quick_setups(TenantConfig.parse(tenant), "en") if setup.label == label
        ]
        greeting = LANGUAGES[setup.language].greeting
        agent = {
            "slug": "desk",
            "name": "Desk",
            "number": "700",
            "greeting": greeting,
            "language": setup.language,
        }
        hub.apply_yaml(yaml.safe_dump(tenant | {"agents": [agent | setup.engines]}))
        servers["llm"].queue_replies(answer)
        # The noise triggers the hub's VAD, and the STT double decodes the tone as a word.
        (tmp_path / "words.ulaw").write_bytes(
            generate_noise(0.8) + encode_words("nine") + generate_noise(0.8)
        )

        result = hub.run_command("call", "700", "--tenant", slug, "--play", tmp_path / "words.ulaw", "--json")

    greeting_line, caller_line, reply_line = json.loads(result.stdout)["transcript"]
    assert greeting_line["text"] == greeting
    assert "nine" in caller_line["text"].lower()
    assert reply_line == {"speaker": "agent", "text": answer}
    assert answer in servers["tts"].synthesized_texts
    assert [server.validation_errors for server in servers.values()] == [[]] * 3
