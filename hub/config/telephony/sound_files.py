"""Sound files, which flows, queues and greetings play."""

from collections.abc import Iterator
from hashlib import sha256
from typing import Annotated

from pydantic import Field

from hub.schema.base import (
    SECONDS,
    ConfigModel,
    MultilineStr,
    Name,
    Resource,
    ResourceRef,
    SingleLineStr,
    TextArea,
    ValidationIssue,
    require_pattern,
)
from hub.schema.model_configs import LanguageTag, VoiceId

MAX_TEXT_CHARS = 5000  # about six minutes of speech

SoundName = Annotated[SingleLineStr, ResourceRef("sounds")]


def build_sound_prefix(tenant: str) -> str:
    return f"sounds/{tenant}"


def build_sound_key(tenant: str, audio: str) -> str:
    return f"{build_sound_prefix(tenant)}/{audio}.ulaw"


class TtsScript(ConfigModel):
    """What a voice is to read."""

    text: Annotated[MultilineStr, TextArea(6)] = Field(
        "", max_length=MAX_TEXT_CHARS, title="Text", description=f"Up to {MAX_TEXT_CHARS:,} characters."
    )
    language: LanguageTag = Field("", description="")
    voice: VoiceId = ""

    @property
    def script(self) -> TtsScript:
        return TtsScript(text=self.text, language=self.language, voice=self.voice)

    @property
    def digest(self) -> str:
        return sha256(self.script.model_dump_json().encode()).hexdigest()


class SoundFile(TtsScript, Resource):
    """One that has text gets its audio from text to speech, and has none until that is done."""

    kind = "sounds"
    noun = "sound file"

    name: Name = Field(title="Name")
    audio: Annotated[str, require_pattern(r"([0-9a-f]{64})?", "Upload a file.")] = Field(
        "", title="Audio", description="The SHA-256 of its mu-law."
    )
    seconds: Annotated[float, SECONDS] = Field(0, ge=0, title="Length", description="Measured on save.")

    def iter_issues(self) -> Iterator[ValidationIssue]:
        if not (self.text or self.audio):
            yield ValidationIssue(("audio",), "Give a file, or text to read.")
        for name in ("language", "voice"):
            if getattr(self, name) and not self.text:
                yield ValidationIssue((name,), "This is for a sound that is given as text.")

    def get_storage_key(self, tenant: str) -> str:
        """Its key in storage, where it is bare mu-law at 8 kHz."""
        return build_sound_key(tenant, self.audio)
