"""Owns the realtime provider session, and reconnects or fails over when it errors or stalls."""

from collections.abc import Callable
from typing import Protocol

from hub.core.errors import ProviderError
from hub.providers.events import RealtimeEvent, ReplyDone
from hub.providers.realtime import RealtimeSession, SessionOptions
from hub.schema.model_configs import RealtimeConfig, RealtimeConfigWithBackups
from media.agent.core.context import AgentContext
from media.agent.core.provider_fallback import ProviderFallback, create_timeout_error
from media.agent.realtime.stall_detector import StallDetector
from media.runtime.batching_policy import batching_policy
from media.runtime.call_timers import FrameTimer, Task, cancel_task

TIMEOUT_CHECK_INTERVAL_SECONDS = 0.2


class RealtimeSessionHandler(Protocol):
    """The engine that a `RealtimeSessionManager` serves."""

    @property
    def is_expecting_event(self) -> bool:
        """Whether a reply is outstanding, so that the response timeout applies."""

    def build_session_options(self) -> SessionOptions: ...

    def receive_event(self, event: RealtimeEvent) -> None: ...

    def handle_ignored_speech(self) -> None:
        """Handle caller speech to which the provider has sent no event."""

    def handle_session_lost(self) -> Callable[[], object]:
        """Discard the failed session's state, and return a callback to run once a new one is open."""


class RealtimeSessionManager:
    def __init__(
        self, context: AgentContext, config: RealtimeConfigWithBackups, handler: RealtimeSessionHandler
    ) -> None:
        self._context = context
        self._handler = handler
        self._fallback: ProviderFallback[RealtimeConfig] = ProviderFallback(
            context, [config, *config.backups], opens_sessions=True
        )
        self.session: RealtimeSession | None = None
        self.has_server_vad = True
        self._seconds_without_event = 0.0
        self._unsent_frames: list[bytes] = []
        self._stall_detector = StallDetector(context.agent.voice_detection)
        self._receive_task: Task | None = None
        self._timer: FrameTimer | None = None

    def open(self) -> None:
        self.session = self._fallback.run_request(
            lambda provider, config: provider.realtime.open_realtime_session(
                config, self._handler.build_session_options()
            )
        )
        provider = self._context.open_provider(self._fallback.active_config)
        self.has_server_vad = provider.realtime_class.capabilities.has_speech_events
        self._receive_task = self._context.tasks.spawn(self._receive_events, self.session)
        self._seconds_without_event = 0
        self._check_timeout()

    def send_audio(self, frame: bytes, *, turn_open: bool | None = None) -> None:
        """Batch and send the caller's `frame`, and run stall detection.

        `turn_open` is None for a hosted agent, which does not report whether a user turn is in progress.
        """
        if not self.session:
            return
        self._unsent_frames.append(frame)
        if batching_policy.is_batch_ready(
            self._unsent_frames, between_turns=self.has_server_vad and turn_open is False
        ):
            self.session.send_audio(b"".join(self._unsent_frames))
            self._unsent_frames.clear()
        if self._handler.is_expecting_event or self._context.playout.is_speaking:
            self._stall_detector.reset()
        elif self._stall_detector.detect_stall(
            frame, self._fallback.timeout_seconds, turn_open=bool(turn_open)
        ):
            self._stall_detector.reset()
            self._handler.handle_ignored_speech()

    def close(self) -> None:
        self._stall_detector.reset()
        self._stall_detector.close()
        cancel_task(self._receive_task)
        if self._timer:
            self._timer.cancel()
        if self.session:
            self.session.close()
        self.session = None

    def _receive_events(self, session: RealtimeSession) -> None:
        try:
            for event in session.iter_events():
                self._seconds_without_event = 0
                self._stall_detector.reset()
                if isinstance(event, ReplyDone):
                    self._fallback.get_provider_health(self._fallback.active_config).record_success()
                self._handler.receive_event(event)
        except ProviderError as error:
            self._handle_failure(error)

    def _check_timeout(self) -> None:
        timeout_seconds = self._fallback.timeout_seconds
        if self._seconds_without_event >= timeout_seconds:
            self._handle_failure(create_timeout_error(self._fallback.active_config, timeout_seconds))
            return
        if self._handler.is_expecting_event:
            self._seconds_without_event += TIMEOUT_CHECK_INTERVAL_SECONDS
        else:
            self._seconds_without_event = 0
        self._timer = self._context.timeline.call_later(TIMEOUT_CHECK_INTERVAL_SECONDS, self._check_timeout)

    def _handle_failure(self, error: ProviderError) -> None:
        self.close()
        self._context.tasks.spawn(self._reconnect, error)

    def _reconnect(self, error: ProviderError) -> None:
        self._fallback.handle_failure(self._fallback.active_config, error)
        resume = self._handler.handle_session_lost()
        self.open()
        resume()
