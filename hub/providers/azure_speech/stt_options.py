"""The settings of Azure's streaming STT, and their encoding in the query and the `speech.context` message."""

from typing import Annotated, Literal

from pydantic import Field

from hub.providers.client import JsonDict
from hub.providers.common.keyterms import KeytermSettings
from hub.schema.base import ChoiceLabels, Unit

MAX_PHRASE_MS = 20_000  # The lowest value that Azure accepts.

_PROFANITY_LABELS = {"raw": "Keep", "masked": "Mask", "removed": "Remove"}


class AzureSttSettings(KeytermSettings):
    pause_ms: Annotated[int, Unit("ms")] = Field(
        500, ge=100, le=5000, title="Pause", description="The silence that ends a sentence."
    )
    profanity: Annotated[Literal["raw", "masked", "removed"], ChoiceLabels(_PROFANITY_LABELS)] = Field(
        "raw", title="Swear words", description="What becomes of them in the text."
    )

    def build_query(self, endpoint_id: str, locale: str, extra_options: JsonDict) -> JsonDict:
        """Build the query. `locale` is omitted with an `endpoint_id`, whose model has a fixed language."""
        model = {"cid": endpoint_id} if endpoint_id else {"language": locale}
        settings = {"profanity": self.profanity, "segmentationSilenceTimeoutMs": self.pause_ms}
        return model | settings | extra_options | {"format": "simple"}

    def build_context(self) -> JsonDict:
        segmentation = {
            "mode": "Custom",
            "segmentationSilenceTimeoutMs": self.pause_ms,
            "segmentationForcedTimeoutMs": MAX_PHRASE_MS,
        }
        context: JsonDict = {
            "phraseDetection": {"mode": "Conversation", "conversation": {"segmentation": segmentation}}
        }
        if items := [{"text": term} for term in self.keyterms]:
            context["dgi"] = {"groups": [{"type": "Generic", "items": items}], "bias": 1}
        return context
