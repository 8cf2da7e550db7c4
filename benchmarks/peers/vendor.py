"""The load test's vendor, with processing latency, 24 kHz audio and the events that peers require."""

import asyncio
import io
import time
from array import array
from binascii import a2b_base64
from dataclasses import dataclass, field
from itertools import cycle, islice
from typing import Any

import numpy as np
import orjson
import soundfile
from websockets.asyncio.server import ServerConnection

from benchmarks.load import script, vendor
from benchmarks.load.speech import SENTENCE_FRAMES, SENTENCES
from benchmarks.peers import settings, signals
from cli.softphone.caller_audio import VOICED_PEAK
from hub.audio import g711
from hub.audio.g711 import FRAME_BYTES, FRAME_SECONDS, SAMPLE_RATE
from hub.providers.openai.tts import PCM_SAMPLE_RATE

PROCESSING_SECONDS = {script.STT_PATH: 0.15, script.LLM_PATH: 0.3, script.TTS_PATH: 0.15}
FIRST_SENTENCE_SECONDS = (len(SENTENCES[0].split()) - 1) * script.STEP_SECONDS
# Lower bound from the end of the caller's speech, even with a preemptive LLM request.
MIN_RESPONSE_LATENCY_SECONDS = max(
    settings.ENDPOINTING_SECONDS,
    settings.VAD_STOP_SECONDS + sum(PROCESSING_SECONDS.values()) + FIRST_SENTENCE_SECONDS,
)
FRAMES_PER_WORD = 8


@dataclass
class UplinkStats(vendor.VendorStats):
    latencies: array[float] = field(default_factory=lambda: array("f"))  # Of timestamped frames, in seconds.
    frames_lost: int = 0


class UplinkAnalyzer:
    """Detects the start and end of a caller's turns, and measures latency and frame loss."""

    def __init__(self) -> None:
        self.is_pcm = False
        self._last_sequence_number = 0
        self._frames_until_endpoint = 0.0  # Silent frames that would end the turn.

    @property
    def is_in_turn(self) -> bool:
        return self._frames_until_endpoint > 0

    def receive_frame(self, audio: bytes, now: float, stats: UplinkStats) -> None:
        if self.is_pcm:
            is_voiced = np.frombuffer(audio, "<i2").max(initial=0) >= VOICED_PEAK
            self._advance_endpointing(len(audio) / 2 / PCM_SAMPLE_RATE / FRAME_SECONDS, is_speech=is_voiced)
            return
        for start in range(0, len(audio), FRAME_BYTES):
            if timestamp := signals.extract_timestamp(audio[start : start + FRAME_BYTES]):
                sent_at, sequence_number = timestamp
                stats.latencies.append(now - sent_at)
                stats.frames_lost += max(sequence_number - self._last_sequence_number - 1, 0)
                self._last_sequence_number = sequence_number
            self._advance_endpointing(1, is_speech=bool(timestamp))

    def _advance_endpointing(self, frame_count: float, *, is_speech: bool) -> None:
        self._frames_until_endpoint = (
            vendor.END_OF_TURN_FRAMES if is_speech else self._frames_until_endpoint - frame_count
        )


class PeerVendorServer(vendor.VendorServer):
    def __init__(self) -> None:
        super().__init__(_generate_pcm_tone(SENTENCE_FRAMES), UplinkStats())
        self._greeting = script.build_http_responses(_generate_pcm_tone(signals.OPENING_FRAMES))[
            script.TTS_PATH
        ]
        self._replies = {
            (frame_count, is_pcm): list(
                script.iter_realtime_reply(_generate_pcm_tone(frame_count), 2 * PCM_SAMPLE_RATE)
                if is_pcm
                else script.iter_realtime_reply(g711.encode(signals.generate_tone(frame_count)))
            )
            for frame_count in (signals.OPENING_FRAMES, signals.REPLY_FRAMES)
            for is_pcm in (False, True)
        }

    async def _run_session(self, client: ServerConnection, replies: asyncio.TaskGroup) -> None:
        turn = 0
        analyzer = UplinkAnalyzer()
        await self._send_events(client, [script.SESSION_CREATED], turn)
        while True:
            match message := orjson.loads(await client.recv(decode=False)):
                case {"type": "input_audio_buffer.append"}:
                    was_in_turn = analyzer.is_in_turn
                    analyzer.receive_frame(a2b_base64(message["audio"]), time.time(), self._stats)
                    if analyzer.is_in_turn and not was_in_turn:
                        turn += 1
                        await self._send_events(client, [script.SPEECH_STARTED], turn)
                    elif was_in_turn and not analyzer.is_in_turn:
                        await self._send_events(client, script.SPEECH_STOPPED, turn)
                        steps = self._replies[signals.REPLY_FRAMES, analyzer.is_pcm]
                        replies.create_task(self._send_reply(client, steps, turn))
                case {"type": "session.update", "session": session}:
                    if audio := session.get("audio"):
                        analyzer.is_pcm = audio["input"].get("format", {}).get("type") != "audio/pcmu"
                    await self._send_events(client, [script.SESSION_UPDATED], turn)
                case {"type": "response.create"}:
                    steps = self._replies[signals.OPENING_FRAMES, analyzer.is_pcm]
                    replies.create_task(self._send_reply(client, _add_request_metadata(steps, message), turn))

    async def _get_response(self, path: str, body: bytes) -> script.HttpResponse:
        if path not in PROCESSING_SECONDS:  # A peer's request to warm up its connection.
            return script.HttpResponse("application/json", [b'{"object": "list", "data": []}'])
        # Subtract the `STEP_SECONDS` that the server sleeps before the first chunk.
        ready_at = time.monotonic() + PROCESSING_SECONDS[path] - script.STEP_SECONDS
        response = await super()._get_response(path, body)
        if path == script.STT_PATH:
            response = response._replace(
                chunks=[orjson.dumps({"text": build_transcript(body[body.index(b"RIFF") :])})]
            )
        elif path == script.TTS_PATH and settings.GREETING.encode() in body:
            response = self._greeting
        await asyncio.sleep(ready_at - time.monotonic())
        return response


def build_transcript(wav: bytes) -> str:
    """Return a transcript whose length grows with the speech in `wav`, or "" for a short noise.

    A turn that continues after a pause therefore gets a different transcript.
    """
    samples, rate = soundfile.read(io.BytesIO(wav), dtype="int16")
    frame_samples = FRAME_BYTES * rate // SAMPLE_RATE
    peaks = np.abs(samples[: len(samples) // frame_samples * frame_samples].reshape(-1, frame_samples)).max(
        axis=1
    )
    voiced_frames = int((peaks >= VOICED_PEAK).sum())
    if voiced_frames <= signals.MAX_NOISE_FRAMES + 1:
        return ""
    return " ".join(islice(cycle(script.QUESTION[:-1].split()), voiced_frames // FRAMES_PER_WORD)) + "?"


def _add_request_metadata(steps: list[list[bytes]], request: dict[str, Any]) -> list[list[bytes]]:
    """Copy the metadata of `request` into the `response.created` event, as OpenAI does."""
    (created, *other_events), *later_steps = steps
    event = orjson.loads(created)
    event["response"]["metadata"] = request.get("response", {}).get("metadata")
    return [[orjson.dumps(event), *other_events], *later_steps]


def _generate_pcm_tone(frame_count: int) -> bytes:
    return signals.generate_tone(frame_count, PCM_SAMPLE_RATE).astype("<i2").tobytes()
