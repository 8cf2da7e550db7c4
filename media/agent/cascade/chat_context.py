"""The conversation history that is sent to the LLM."""

from collections.abc import Iterator, Sequence

from gevent.event import AsyncResult

from hub.providers.events import ChatMessage, ToolCall
from media.agent.audio.speech_handle import SpeechHandle

STILL_RUNNING_RESULT = '{"status": "still running"}'


class ChatContext:
    """Messages, agent speech and tool results in order. Every agent message starts with `reply_prefix`.

    Agent speech is stored as handles, so that an interrupted reply contributes only the words that were
    played.
    """

    def __init__(self, instructions: str, reply_prefix: str) -> None:
        self._items: list[ChatMessage | SpeechHandle] = [ChatMessage("system", instructions)]
        self._reply_prefix = reply_prefix
        self._tool_calls: dict[SpeechHandle, Sequence[ToolCall]] = {}
        # Keyed by id(call), because some servers reuse tool call IDs.
        self._tool_results: dict[int, AsyncResult[str]] = {}

    def add_item(self, item: ChatMessage | SpeechHandle) -> None:
        self._items = [*self._iter_compacted_items(), item]

    def add_tool_calls(self, speech: SpeechHandle, calls: Sequence[ToolCall]) -> None:
        self._tool_calls[speech] = calls
        self._tool_results |= {id(call): AsyncResult() for call in calls}

    def add_tool_result(self, call: ToolCall, result: str) -> None:
        self._tool_results[id(call)].set(result)

    @property
    def has_pending_results(self) -> bool:
        return not all(result.ready() for result in self._tool_results.values())

    def iter_messages(self, *extra_messages: ChatMessage, wait: bool = True) -> Iterator[ChatMessage]:
        """Return a lazy iterator over the current history, followed by `extra_messages`.

        A tool result must directly follow its call, so iteration blocks on running tools. If `wait` is
        false, it yields `STILL_RUNNING_RESULT` for them instead.
        """
        return self._iter_as_messages([*self._items, *extra_messages], wait)

    def _iter_compacted_items(self) -> Iterator[ChatMessage | SpeechHandle]:
        """Yield the items with finished speech handles replaced by their text, which uses far less memory."""
        for item in self._items:
            if isinstance(item, SpeechHandle) and item.is_final and item not in self._tool_calls:
                yield from self._iter_as_messages([item], wait=False)
            else:
                yield item

    def _iter_as_messages(self, items: list[ChatMessage | SpeechHandle], wait: bool) -> Iterator[ChatMessage]:
        for item in items:
            if isinstance(item, ChatMessage):
                yield item
                continue
            calls = self._tool_calls.get(item, ())
            results = [
                ChatMessage("tool", self._get_tool_result(call, wait), tool_call_id=call.id) for call in calls
            ]
            if item.text or calls:
                yield ChatMessage("assistant", item.text and self._reply_prefix + item.text, tuple(calls))
                yield from results

    def _get_tool_result(self, call: ToolCall, wait: bool) -> str:
        result = self._tool_results[id(call)]
        return str(result.get()) if wait or result.ready() else STILL_RUNNING_RESULT
