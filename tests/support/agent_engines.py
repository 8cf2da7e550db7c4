"""Engine settings and pytest marks for agents that use the scripted providers."""

import pytest

from hub.core.errors import ProviderError
from hub.schema.provider_scopes import ProviderCapability

SCRIPTED_PROVIDERS = [
    {"name": name, "vendor": "scripted", "scopes": list(ProviderCapability), "url": f"https://{name}.test"}
    for name in ("main", "spare")
]
ENGINE_SETTINGS = {
    "realtime": {"provider": "main"},
    "cascade": {component: {"provider": "main"} for component in ("stt", "llm", "tts")},
}
cascade_only = pytest.mark.parametrize("engine", ["cascade"])
realtime_only = pytest.mark.parametrize("engine", ["realtime"])
AUTH_ERROR = ProviderError("The key was refused.")
MODEL_WITH_BACKUP = {"provider": "main", "backups": [{"provider": "spare"}]}
ENGINES_WITH_BACKUPS = {
    "realtime": MODEL_WITH_BACKUP,
    "cascade": dict.fromkeys(("stt", "llm", "tts"), MODEL_WITH_BACKUP),
}
ENGINE_OPERATIONS = [
    ("cascade", "transcribe"),
    ("cascade", "generate"),
    ("cascade", "synthesize"),
    ("realtime", "generate"),
]
