"""The vendors' cases for the contract suites. Each module in `vendors/` defines a list named CASES:

    CASES = [ContractCase("acme", ProviderCapability.TTS, AcmeServer)]

Each capability of a vendor needs a case. Its test double is a `LoopbackServer` that serves the vendor's
`check_credentials`, rejects a wrong key (echoing it, if the protocol has a field for that), and has:

    url, key            The provider's URL and API key.
    validation_errors   Everything that the real service would have rejected.
    inject_fault(name)  Fails the next request only. "rate_limit" and "outage" reject it. "stall" (until the
                        client disconnects) and "drop" (without a close handshake) occur in mid-response,
                        after some text or audio.

Depending on the capability, the double also implements:

    sts           `queue_replies(ScriptedReply(...))` sets the next replies, which default to "Okay.", and
                  `queue_transcripts(text)` the caller's next transcript. Loud audio followed by a second of
                  silence is a turn, and gets a reply. A reply is sent at its `speed`, and with `hold` does
                  not end until it is interrupted.
    text          `queue_replies` as above. A reply uses 20 input and 10 output tokens.
    tts           Synthesizes a 1000 Hz tone, 0.02 s per character, in several chunks.
                  `synthesized_texts` lists the inputs.
    realtime_stt  Inherits `SttServerMixin`, whose `is_muted` and `schedule_drops` replace "stall" and "drop".
    stt           Recognizes the audio of `encode_words`, and lists its requests in `batch_requests`. A vendor
                  that transcribes recordings through `open_stt_stream` needs only its realtime_stt double.
"""

import importlib
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from hub.providers.registry import VENDORS
from hub.schema.model_configs import BatchSttConfig, LlmConfig, RealtimeConfig, StreamingSttConfig, TtsConfig
from hub.schema.provider_scopes import ProviderCapability
from tests.contracts import vendors

CONFIG_CLASSES = {
    config_class.capability: config_class
    for config_class in (RealtimeConfig, StreamingSttConfig, BatchSttConfig, TtsConfig, LlmConfig)
}


class ContractCase(NamedTuple):
    vendor: str  # A key of `VENDORS`.
    scope: ProviderCapability
    double: Callable  # None in a case for the real vendor.
    config_fields: Mapping = {}  # Overrides of the model config's defaults, such as the model or the voice.
    build_secrets: Callable = lambda key: {"api_key": key}
    faults: Sequence = ()  # The additional faults that the double supports: no_credit, garbage.
    # For stt: substrings of `batch_requests` that prove that German and the prompt "Acme, Zed" were sent.
    expected_request_parts: Sequence = ()
    unsupported: Sequence = ()  # Features that the protocol lacks: usage, retry_after, cancel, grouped_calls.
    uses_sdk: bool = False  # Set by conftest, which repeats a case through the vendor's SDK.

    @property
    def name(self):
        parts = [self.vendor, self.scope, self.config_fields.get("model"), "sdk" if self.uses_sdk else ""]
        return "-".join(filter(None, parts))

    @property
    def provider_class(self):
        return VENDORS[self.vendor]

    def build_config(self, **changes):
        language = {"language": "en-US"} if self.scope is ProviderCapability.REALTIME_STT else {}
        return CONFIG_CLASSES[self.scope](**{"provider": "p", **language, **self.config_fields, **changes})


@cache
def list_all_cases():
    module_names = (f"{vendors.__name__}.{module.name}" for module in pkgutil.iter_modules(vendors.__path__))
    return [case for module_name in module_names for case in importlib.import_module(module_name).CASES]


def list_cases(scope):
    return [case for case in list_all_cases() if case.scope is scope]
