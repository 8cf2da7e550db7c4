"""Pipecat with every call in one process, on bare RTP, and without RTVI or turn tracking."""

import asyncio
import sys
from base64 import b64decode, b64encode
from copy import copy
from typing import Any

import audioop
from loguru import logger
from openai import AsyncOpenAI, DefaultAsyncHttpxClient
from pipecat.audio.vad import silero
from pipecat.audio.vad.vad_analyzer import VADParams
from pipecat.frames import frames
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineParams, PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import (
    LLMContextAggregatorPair,
    LLMUserAggregatorParams,
)
from pipecat.processors.frame_processor import FrameDirection, FrameProcessor
from pipecat.services.openai.llm import OpenAILLMService
from pipecat.services.openai.realtime import events
from pipecat.services.openai.realtime.llm import CurrentAudioResponse, OpenAIRealtimeLLMService
from pipecat.services.openai.stt import OpenAISTTService
from pipecat.services.openai.tts import OpenAITTSService
from pipecat.transports.base_input import BaseInputTransport
from pipecat.transports.base_output import BaseOutputTransport
from pipecat.transports.base_transport import TransportParams
from pipecat.turns.types import UserTurnSpeculation
from pipecat.turns.user_start import VADUserTurnStartStrategy
from pipecat.turns.user_stop import SpeechTimeoutUserTurnStopStrategy
from pipecat.turns.user_turn_strategies import ExternalUserTurnStrategies, UserTurnStrategies
from pipecat.workers.runner import WorkerRunner

from benchmarks.peers import settings
from benchmarks.peers.bots.sip_server import SAMPLE_RATE, BotConfig, RtpStream, serve
from benchmarks.peers.settings import AgentMode

PLAYOUT_BUFFER_SECONDS = 0.1  # Audio queued on the stream, so that a late task causes no gap.
TTS_SAMPLE_RATE = 24000


class RtpInput(BaseInputTransport):
    def __init__(self, stream: RtpStream) -> None:
        super().__init__(TransportParams(audio_in_enabled=True))
        self._stream = stream

    async def start(self, frame: frames.StartFrame) -> None:
        await super().start(frame)
        await self.set_transport_ready(frame)
        self._stream.on_audio = self._receive_audio

    def _receive_audio(self, ulaw: bytes) -> None:
        """Queue `ulaw` as `push_audio_frame` does, but synchronously."""
        self._audio_in_queue.put_nowait(frames.InputAudioRawFrame(audioop.ulaw2lin(ulaw, 2), SAMPLE_RATE, 1))


class RtpOutput(BaseOutputTransport):
    def __init__(self, stream: RtpStream, chunks: int) -> None:
        super().__init__(TransportParams(audio_out_enabled=True, audio_out_10ms_chunks=chunks))
        self._stream = stream

    async def start(self, frame: frames.StartFrame) -> None:
        await super().start(frame)
        await self.set_transport_ready(frame)

    async def process_frame(self, frame: frames.Frame, direction: FrameDirection) -> None:
        await super().process_frame(frame, direction)
        if isinstance(frame, frames.InterruptionFrame):
            self._stream.queue.clear()

    async def write_audio_frame(self, frame: frames.OutputAudioRawFrame) -> bool:
        self._stream.queue += audioop.lin2ulaw(frame.audio, 2)
        await asyncio.sleep(len(self._stream.queue) / SAMPLE_RATE - PLAYOUT_BUFFER_SECONDS)
        return True


class G711Realtime(OpenAIRealtimeLLMService):
    """A Realtime service in G.711. The base class uses 24 kHz whatever format it requested."""

    async def _send_user_audio(self, frame: frames.InputAudioRawFrame) -> None:
        audio = b64encode(audioop.lin2ulaw(frame.audio, 2)).decode()
        await self.send_client_event(events.InputAudioBufferAppendEvent(audio=audio))

    async def _handle_evt_audio_delta(self, evt: Any) -> None:
        if not self._current_audio_response:
            self._current_audio_response = CurrentAudioResponse(evt.item_id, evt.content_index, 0)
            await self.push_frame(frames.TTSStartedFrame())
        await self.push_frame(
            frames.TTSAudioRawFrame(audioop.ulaw2lin(b64decode(evt.delta), 2), SAMPLE_RATE, 1)
        )


class PreemptiveTurnStopStrategy(SpeechTimeoutUserTurnStopStrategy):
    """Starts the LLM request during the endpointing delay.

    Pipecat does that itself only for STT services that predict the end of a turn.
    """

    _speculative_text = ""

    async def process_frame(self, frame: frames.Frame) -> None:
        if isinstance(frame, frames.VADUserStartedSpeakingFrame) and self._speculative_text:
            self._speculative_text = ""
            await self.cancel_user_turn_speculation()
        await super().process_frame(frame)
        if isinstance(frame, frames.TranscriptionFrame) and frame.finalized and self._is_waiting():
            self._speculative_text = self._text
            await self.start_user_turn_speculation(UserTurnSpeculation(self._speculative_text))

    async def report_user_turn_stopped(self, **options: Any) -> None:
        speculative_text = self._speculative_text
        self._speculative_text = ""
        await super().report_user_turn_stopped(**options | {"confirms_speculation": bool(speculative_text)})

    def _is_waiting(self) -> bool:
        return bool(self._text) and self._vad_stopped and not self._user_speech_wait_done


class LowLatencyTtsService(OpenAITTSService):
    chunk_size = 2 * TTS_SAMPLE_RATE // 10  # The default buffers 500 ms before playback starts.


class SharedClientLlmService(OpenAILLMService):
    def create_client(self, api_key: str, base_url: str, **options: Any) -> AsyncOpenAI:
        return AsyncOpenAI(api_key=api_key, base_url=base_url, http_client=HTTP_CLIENT)


class PipecatBot:
    def __init__(self, config: BotConfig) -> None:
        self._config = config

    async def __call__(self, stream: RtpStream, mode: AgentMode) -> None:
        if mode is AgentMode.CASCADE:
            processors = self._build_cascade(stream)
            first_frame = frames.OutputAudioRawFrame(
                audioop.ulaw2lin(self._config.greeting, 2), SAMPLE_RATE, 1
            )
        else:
            processors = self._build_realtime(stream, mode)
            first_frame = frames.LLMRunFrame()
        worker = PipelineWorker(
            Pipeline(processors),
            params=PipelineParams(audio_in_sample_rate=SAMPLE_RATE, audio_out_sample_rate=SAMPLE_RATE),
            enable_rtvi=False,
            enable_turn_tracking=False,
            idle_timeout_secs=None,
        )
        await worker.queue_frame(first_frame)
        runner = WorkerRunner(handle_sigint=False)
        await runner.add_workers(worker)
        runner_task = asyncio.create_task(runner.run())
        await stream.ended.wait()
        await worker.cancel()
        await runner_task

    def _build_realtime(self, stream: RtpStream, mode: AgentMode) -> list[FrameProcessor]:
        service = OpenAIRealtimeLLMService
        audio_format = None
        if mode is AgentMode.G711:
            service = G711Realtime
            audio_format = events.PCMUAudioFormat()
        audio = events.AudioConfiguration(
            input=events.AudioInput(format=audio_format, transcription=events.InputAudioTranscription()),
            output=events.AudioOutput(format=audio_format),
        )
        model = service(
            api_key="scripted",
            base_url=self._config.realtime_url.replace("https", "wss") + "/realtime",
            settings=service.Settings(
                system_instruction=settings.PROMPT, session_properties=events.SessionProperties(audio=audio)
            ),
        )
        aggregator_params = LLMUserAggregatorParams(user_turn_strategies=ExternalUserTurnStrategies())
        user, assistant = LLMContextAggregatorPair(LLMContext(), user_params=aggregator_params)
        return [RtpInput(stream), user, model, RtpOutput(stream, chunks=10), assistant]

    def _build_cascade(self, stream: RtpStream) -> list[FrameProcessor]:
        vendor_options = {"api_key": "scripted", "base_url": self._config.cascade_url}
        vad_params = VADParams(
            confidence=settings.VAD_THRESHOLD,
            start_secs=settings.VAD_START_SECONDS,
            stop_secs=settings.VAD_STOP_SECONDS,
            min_volume=0,  # Pipecat's smoothed volume rises slowly, which would delay barge-in.
        )
        stop_strategy = PreemptiveTurnStopStrategy(
            user_speech_timeout=settings.ENDPOINTING_SECONDS - settings.VAD_STOP_SECONDS
        )
        aggregator_params = LLMUserAggregatorParams(
            vad_analyzer=silero.SileroVADAnalyzer(params=vad_params),
            user_turn_strategies=UserTurnStrategies(start=[VADUserTurnStartStrategy()], stop=[stop_strategy]),
        )
        user, assistant = LLMContextAggregatorPair(LLMContext(), user_params=aggregator_params)
        return [
            RtpInput(stream),
            OpenAISTTService(**vendor_options, http_client=HTTP_CLIENT, trailing_silence_secs=0),
            user,
            SharedClientLlmService(
                **vendor_options, settings=SharedClientLlmService.Settings(system_instruction=settings.PROMPT)
            ),
            LowLatencyTtsService(**vendor_options, http_client=HTTP_CLIENT, sample_rate=TTS_SAMPLE_RATE),
            RtpOutput(stream, chunks=4),
            assistant,
        ]


HTTP_CLIENT = DefaultAsyncHttpxClient()  # One connection pool for all calls, as in the hub.
# Pipecat would reload the VAD model for each call and block the others. Each copy has its own state.
SILERO_MODEL = silero.SileroVADAnalyzer()._model
silero.SileroOnnxModel = lambda *path, **options: copy(SILERO_MODEL)
logger.remove()
logger.add(sys.stderr, level="ERROR")
serve(PipecatBot)
