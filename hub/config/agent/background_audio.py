"""The background audio that is mixed with the agent's voice."""

from typing import Annotated, Literal

from pydantic import Field

from hub.schema.base import ChoiceLabels, ConfigModel, Unit

BackgroundSoundName = Literal["none", "office", "call_center", "typing", "music"]
_SOUND_LABELS = {
    "none": "None",
    "office": "Office",
    "call_center": "Call center",
    "typing": "Keyboard typing",
    "music": "Hold music",
}


class BackgroundSound(ConfigModel):
    sound: Annotated[BackgroundSoundName, ChoiceLabels(_SOUND_LABELS)] = Field("none", title="Sound")
    volume: Annotated[int, Unit("%")] = Field(30, ge=1, le=100, title="Volume")
    loop: bool = Field(True, title="Loop")


class BackgroundAudioConfig(ConfigModel):
    call: BackgroundSound = Field(BackgroundSound(), title="During the call")
    tools: BackgroundSound = Field(BackgroundSound(), title="While a tool runs")
