"""The conditions under which the agent ignores the caller's audio."""

from hub.config.agent.turn_handling import CallerMuteConfig
from media.agent.audio.playout import SpeechPlayout
from media.agent.tools.executor import ToolExecutor


class UserMuteStrategy:
    def __init__(
        self, settings: CallerMuteConfig, playout: SpeechPlayout, tool_executor: ToolExecutor
    ) -> None:
        self._settings = settings
        self._playout = playout
        self._tool_executor = tool_executor
        self._is_muted_for_opening = settings.until_opening_ends

    def end_opening(self) -> None:
        self._is_muted_for_opening = False

    @property
    def is_muted(self) -> bool:
        if self._is_muted_for_opening:
            return True
        settings = self._settings
        if self._playout.is_speaking and (
            settings.while_talking or (settings.first_sentence and not self._playout.has_spoken)
        ):
            return True
        return settings.during_tools and self._tool_executor.running_tool_count > 0
