"""Executes the model's tool calls. The calls of one reply form a round."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import gevent
import orjson

from hub.cdr.events import ToolCallEvent
from hub.config.phrases import FillerPhrases
from hub.config.tools.base import ToolPhrases
from hub.core.errors import ToolError
from hub.providers.events import ToolCall
from hub.tools.errors import ToolArgumentError
from media.agent.audio.speech_handle import SpeechHandle
from media.agent.core.context import AgentContext
from media.agent.core.engine import AgentEngine
from media.agent.tools.base import CallAction, CallControlTool, LookupTool, ToolArguments
from media.agent.tts.fixed_phrases import PhrasePlayer
from media.legs.base import TransferError

log = logging.getLogger(__name__)

MAX_TOOL_ROUNDS = 5  # Per user turn.
MAX_TOOLS = 128  # The providers' limit per request.
PLAYOUT_TAIL_SECONDS = 0.2  # Lets the last frames drain from the remote jitter buffer.
INTERRUPTED_RESULT = "Not done, because the caller went on speaking. Answer them first."


class ToolExecutor:
    """Implements `ToolRunner`. `engine` and `phrase_player` depend on it, so they are assigned afterwards."""

    engine: AgentEngine
    phrase_player: PhrasePlayer

    def __init__(self, context: AgentContext, tools: Iterable[LookupTool | CallControlTool]) -> None:
        self._context = context
        self._tools_by_source: dict[str, Sequence[LookupTool | CallControlTool]] = {"": list(tools)}
        self._rebuild_index()
        self.active_round_count = 0
        self.running_tool_count = 0  # Lookups and transfers in progress.
        self.pending_action: CallAction | None = None  # Runs once its announcement has played.
        self.is_action_committed = False  # Barge-in can no longer cancel the action.
        self._turn_count = 0
        self._round_count = 0

    def set_source_tools(self, source: str, tools: Sequence[LookupTool]) -> None:
        """Replace the tools of the MCP server named `source`."""
        self._tools_by_source[source] = tools
        self._rebuild_index()
        self.engine.update_tools()

    def start_turn(self) -> None:
        self._turn_count += 1
        self._round_count = 0

    def run_calls(self, calls: Sequence[ToolCall], after: SpeechHandle) -> None:
        self._round_count += 1
        if self._round_count <= MAX_TOOL_ROUNDS:
            self.active_round_count += 1
            self._context.tasks.spawn(self._run_round, calls, after, self._turn_count)
            return
        for call in calls:
            self._reject_call(call, "No more tools for now. Answer the caller.")
        if self._round_count == MAX_TOOL_ROUNDS + 1:
            self.phrase_player.say(self._context.phrases.tool_failure_apology, add_to_history=True)

    def _rebuild_index(self) -> None:
        tools = [tool for source_tools in self._tools_by_source.values() for tool in source_tools]
        if len(tools) > MAX_TOOLS:
            self._context.log_note(
                f"The agent has {len(tools)} tools, and only {MAX_TOOLS} are offered.", "setting"
            )
        self._tools = {tool.definition.name: tool for tool in tools[:MAX_TOOLS]}
        self.definitions = [tool.definition for tool in self._tools.values()]

    def _run_round(self, calls: Sequence[ToolCall], speech: SpeechHandle, turn_number: int) -> None:
        control_calls: list[tuple[ToolCall, CallControlTool]] = []
        lookup_calls: list[ToolCall] = []
        for call in calls:
            tool = self._tools.get(call.name)
            if isinstance(tool, CallControlTool):
                control_calls.append((call, tool))
            else:
                lookup_calls.append(call)
        # A tool that is called twice in one round plays its phrases once.
        announced_calls = {call.name: call for call in lookup_calls}
        tasks = [
            self._context.tasks.spawn(self._run_lookup, call, announced_calls[call.name] is call)
            for call in lookup_calls
        ]
        gevent.joinall(tasks)
        needs_reply = bool(lookup_calls)
        if control_calls:
            # If the model requests both a transfer and a hangup, the transfer takes precedence.
            control_calls.sort(key=lambda pair: pair[1].is_interruptible)
            selected_call, selected_tool = control_calls[0]
            for other_call, _ in control_calls[1:]:
                self._reject_call(other_call, f"Not done, because {selected_call.name} was called.")
            needs_reply = self._run_call_control(selected_call, selected_tool, speech, turn_number)
        self.active_round_count -= 1
        if needs_reply:
            self.engine.generate_reply(allow_tools=self._round_count < MAX_TOOL_ROUNDS)

    def _run_lookup(self, call: ToolCall, play_phrases: bool) -> None:
        started_at = self._context.timeline.now
        tool = self._tools.get(call.name)
        if not isinstance(tool, LookupTool):
            self._reject_call(call, f"There is no tool named {call.name}.")
            return
        phrases = tool.phrases if play_phrases else ToolPhrases()
        self.phrase_player.say(phrases.say_before)
        failed = True
        rejected = False
        try:
            with (
                self._track_running_tool(phrases.say_while),
                self._context.timeline.timeout(tool.timeout_seconds),
            ):
                result = tool.run(_parse_arguments(call))
            failed = False
        except ToolError as error:
            result = _format_error(str(error))
            rejected = isinstance(error, ToolArgumentError)
        except TimeoutError:
            result = _format_error("The tool took too long.")
        except Exception:
            log.exception("The tool %s of %s failed.", call.name, self._context.config.tenant)
            result = _format_error("The tool failed.")
        self._context.playout.latency_tracker.end_stage("tools")
        self.phrase_player.say(phrases.say_after)
        self._log_tool_call(call, started_at, result, failed=failed, rejected=rejected)
        self.engine.add_tool_result(call, result)

    def _run_call_control(
        self, call: ToolCall, tool: CallControlTool, speech: SpeechHandle, turn_number: int
    ) -> bool:
        """Announce and run the action of `tool`. Return True if it failed, so that the model must reply.

        The action is dropped if the caller has interrupted `speech` or started a turn after `turn_number`.
        """
        try:
            self.pending_action = action = tool.prepare_action(_parse_arguments(call))
            self._context.timeline.wait_while(lambda: self.engine.is_user_speaking)
            if (
                speech.is_interrupted
                or turn_number != self._turn_count
                or not self._wait_for_announcement(tool, speech)
            ):
                self._reject_call(call, INTERRUPTED_RESULT)
                return False
            self.is_action_committed = True
            self._context.timeline.sleep(PLAYOUT_TAIL_SECONDS)
            self._log_tool_call(call, self._context.timeline.now, "")
            self.pending_action = None
            with self._track_running_tool(tool.say_while):
                action()
        except ToolError as error:
            self._reject_call(call, str(error))
            return True
        except TransferError as error:
            self._context.log_note(f"The transfer failed: {error}", error.fault)
            self.engine.add_tool_result(
                call, _format_error(f"The transfer failed: {error} The caller is still with you.")
            )
            return True
        finally:
            self.pending_action = None
            self.is_action_committed = False
        return False

    def _wait_for_announcement(self, tool: CallControlTool, speech: SpeechHandle) -> bool:
        """Wait for the tool's `say_before` phrase, or else `speech`. Return False if it is interrupted."""
        self.is_action_committed = not tool.is_interruptible
        return (self.phrase_player.say(tool.say_before) or speech).wait_for_playout()

    @contextmanager
    def _track_running_tool(self, fillers: FillerPhrases) -> Iterator[None]:
        self.running_tool_count += 1
        try:
            with self.phrase_player.play_fillers(fillers):
                yield
        finally:
            self.running_tool_count -= 1

    def _reject_call(self, call: ToolCall, reason: str) -> None:
        self._log_tool_call(
            call, self._context.timeline.now, _format_error(reason), failed=True, rejected=True
        )
        self.engine.add_tool_result(call, _format_error(reason))

    def _log_tool_call(
        self, call: ToolCall, started_at: float, result: str, *, failed: bool = False, rejected: bool = False
    ) -> None:
        tool = self._tools.get(call.name)
        self._context.log_event(
            ToolCallEvent(
                at=started_at,
                until=self._context.timeline.now,
                name=call.name,
                arguments=call.arguments,
                result=result,
                failed=failed,
                refused=rejected,
                label=tool.label if isinstance(tool, LookupTool) else "",
            )
        )


def _parse_arguments(call: ToolCall) -> ToolArguments:
    try:
        return dict(orjson.loads(call.arguments or "{}"))
    except ValueError, TypeError:
        raise ToolArgumentError("The arguments must be a JSON object.") from None


def _format_error(message: str) -> str:
    return orjson.dumps({"error": message}).decode()
