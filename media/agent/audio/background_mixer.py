"""Mixes ambience, tool sounds and a comfort tone into the agent's output."""

from functools import lru_cache

import numpy as np

from hub.audio import background_audio, g711
from hub.audio.g711 import FRAME_SECONDS, SILENCE
from hub.config.agent.background_audio import BackgroundAudioConfig, BackgroundSound
from media.call.media_handler import AudioPlayer

COMFORT_TONE_DELAY_FRAMES = round(3 / FRAME_SECONDS)  # Longer dead air sounds like a dropped call.


@lru_cache(maxsize=32)
def _load_sound(sound: str, volume: int) -> bytes:
    return g711.encode((background_audio.render_background_sound(sound) * (volume / 100)).astype(np.int16))


class BackgroundMixer:
    def __init__(self, settings: BackgroundAudioConfig) -> None:
        self._ambience_player = _create_player(settings.call)
        self._tool_player = _create_player(settings.tools)
        self._comfort_tone = AudioPlayer(_load_sound("waiting", 100), loop=True)
        self._waited_frames = 0

    def mix_frame(self, speech_frame: bytes | None, *, tool_running: bool, reply_pending: bool) -> bytes:
        """Return the output frame for `speech_frame`, which is None while the agent is silent.

        The tool sound replaces the ambience while `tool_running`. The comfort tone starts once the output
        has been silent with `reply_pending` for `COMFORT_TONE_DELAY_FRAMES`.
        """
        background = b""
        if self._tool_player and tool_running:
            background = self._tool_player.get_next_frame() if self._tool_player.is_playing else b""
        elif self._tool_player:
            self._tool_player.position = 0
        if speech_frame or background:
            self.reset_comfort_tone()
        elif reply_pending:
            self._waited_frames += 1
            if self._waited_frames > COMFORT_TONE_DELAY_FRAMES:
                speech_frame = self._comfort_tone.get_next_frame()
        if self._ambience_player and not background and self._ambience_player.is_playing:
            background = self._ambience_player.get_next_frame()
        if speech_frame and background:
            return g711.mix_frames(speech_frame, background)
        return speech_frame or background or SILENCE

    def reset_comfort_tone(self) -> None:
        self._waited_frames = 0
        self._comfort_tone.position = 0


def _create_player(settings: BackgroundSound) -> AudioPlayer | None:
    if settings.sound == "none":
        return None
    return AudioPlayer(_load_sound(settings.sound, settings.volume), loop=settings.loop)
