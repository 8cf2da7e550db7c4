"""LiveKit Agents with every call in one process, and no room, server or SIP gateway."""

import asyncio
import logging
import time
from base64 import b64decode, b64encode
from collections.abc import AsyncIterator
from typing import Any

import aiohttp
import audioop
from livekit import rtc
from livekit.agents import Agent, AgentSession, inference
from livekit.agents.voice import io
from livekit.plugins import openai
from livekit.plugins.openai.realtime.realtime_model import RealtimeModel, RealtimeSession
from openai import AsyncOpenAI
from openai.types.realtime.realtime_audio_formats import AudioPCMU

from benchmarks.peers import settings
from benchmarks.peers.bots.sip_server import FRAME_BYTES, SAMPLE_RATE, BotConfig, RtpStream, serve
from benchmarks.peers.settings import AgentMode

# LiveKit sends the vendor 100 ms at a time, so smaller frames would only cost more CPU.
REALTIME_FRAME_BYTES = SAMPLE_RATE // 10


def decode_frame(ulaw: bytes) -> rtc.AudioFrame:
    return rtc.AudioFrame(audioop.ulaw2lin(ulaw, 2), SAMPLE_RATE, 1, len(ulaw))


class RtpInput(io.AudioInput):
    def __init__(self, stream: RtpStream, frame_bytes: int) -> None:
        super().__init__(label="RTP")
        self._frames: asyncio.Queue[rtc.AudioFrame] = asyncio.Queue()
        self._pending = b""
        self._frame_bytes = frame_bytes
        stream.on_audio = self._receive_audio

    def _receive_audio(self, ulaw: bytes) -> None:
        self._pending += ulaw
        if len(self._pending) >= self._frame_bytes:
            self._frames.put_nowait(decode_frame(self._pending))
            self._pending = b""

    async def __anext__(self) -> rtc.AudioFrame:
        return await self._frames.get()


class RtpOutput(io.AudioOutput):
    def __init__(self, stream: RtpStream) -> None:
        super().__init__(
            label="RTP", capabilities=io.AudioOutputCapabilities(pause=True), sample_rate=SAMPLE_RATE
        )
        self._stream = stream
        self._captured_samples = 0
        self._is_flushed = False
        stream.on_drained = self._finish_if_played

    async def capture_frame(self, frame: rtc.AudioFrame) -> None:
        await super().capture_frame(frame)
        if not self._captured_samples:
            self._is_flushed = False
            self.on_playback_started(created_at=time.time())
        self._captured_samples += frame.samples_per_channel
        self._stream.queue += audioop.lin2ulaw(frame.data, 2)

    def flush(self) -> None:
        super().flush()
        self._is_flushed = True
        self._finish_if_played()

    def clear_buffer(self) -> None:
        self._finish_playback(interrupted=True)

    def pause(self) -> None:
        self._stream.paused = True

    def resume(self) -> None:
        self._stream.paused = False

    def _finish_if_played(self) -> None:
        if self._is_flushed and not self._stream.queue:
            self._finish_playback(interrupted=False)

    def _finish_playback(self, *, interrupted: bool) -> None:
        captured_samples = self._captured_samples
        self._captured_samples = 0
        played_seconds = (captured_samples - len(self._stream.queue)) / SAMPLE_RATE
        self._stream.queue.clear()
        if captured_samples:
            self.on_playback_finished(playback_position=played_seconds, interrupted=interrupted)


class G711Session(RealtimeSession):
    """A Realtime session in G.711. The plugin has no setting for the audio format."""

    def _create_session_update_event(self) -> Any:
        event = super()._create_session_update_event()
        event.session.audio.input.format = event.session.audio.output.format = AudioPCMU(type="audio/pcmu")
        return event

    def push_audio(self, frame: rtc.AudioFrame) -> None:
        audio = b64encode(audioop.lin2ulaw(frame.data, 2)).decode()
        self.send_event({"type": "input_audio_buffer.append", "audio": audio})

    def _handle_response_audio_delta(self, event: Any) -> None:
        message = self._current_generation.messages[event.item_id]
        if not message.modalities.done():
            message.modalities.set_result(["audio", "text"])
        if not message.audio_ch.closed:
            message.audio_ch.send_nowait(decode_frame(b64decode(event.delta)))


class G711Model(RealtimeModel):
    def session(self, **options: Any) -> RealtimeSession:
        return G711Session(self, **options)


class LiveKitBot:
    """Sets turn detection and interruption modes explicitly, because the defaults use LiveKit Cloud."""

    def __init__(self, config: BotConfig) -> None:
        self._config = config
        self._http = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
        self._client = AsyncOpenAI(api_key="scripted", base_url=config.cascade_url)
        self._vad = inference.VAD(
            activation_threshold=settings.VAD_THRESHOLD,
            min_speech_duration=settings.VAD_START_SECONDS,
            min_silence_duration=settings.VAD_STOP_SECONDS,
        )

    async def __call__(self, stream: RtpStream, mode: AgentMode) -> None:
        is_cascade = mode is AgentMode.CASCADE
        session = self._build_cascade() if is_cascade else self._build_realtime(mode)
        session.input.audio = RtpInput(stream, FRAME_BYTES if is_cascade else REALTIME_FRAME_BYTES)
        session.output.audio = RtpOutput(stream)
        await session.start(Agent(instructions=settings.PROMPT), record=False)
        if is_cascade:
            session.say(settings.GREETING, audio=self._iter_greeting_frames())
        else:
            session.generate_reply()
        await stream.ended.wait()
        await session.aclose()

    async def _iter_greeting_frames(self) -> AsyncIterator[rtc.AudioFrame]:
        yield decode_frame(self._config.greeting)

    def _build_realtime(self, mode: AgentMode) -> AgentSession:
        model = G711Model if mode is AgentMode.G711 else RealtimeModel
        return AgentSession(
            llm=model(api_key="scripted", base_url=self._config.realtime_url, http_session=self._http),
            vad=None,
            turn_handling={"turn_detection": "realtime_llm", "interruption": {"mode": "vad"}},
            aec_warmup_duration=None,
        )

    def _build_cascade(self) -> AgentSession:
        return AgentSession(
            stt=openai.STT(client=self._client),
            llm=openai.LLM(client=self._client),
            tts=openai.TTS(client=self._client, model="tts-1", response_format="pcm"),
            vad=self._vad,
            turn_handling={
                "turn_detection": "vad",
                "endpointing": {"min_delay": settings.ENDPOINTING_SECONDS},
                "interruption": {"mode": "vad", "min_duration": settings.VAD_START_SECONDS},
                "preemptive_generation": {"enabled": True, "preemptive_tts": True},
            },
            aec_warmup_duration=None,
        )


logging.basicConfig(level=logging.ERROR)
serve(LiveKitBot)
