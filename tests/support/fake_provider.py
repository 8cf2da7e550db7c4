"""A provider that follows a script on the test's virtual clock, and records protocol violations."""

import itertools
from collections import deque
from dataclasses import dataclass, field

import gevent
from gevent.event import Event
from gevent.queue import Queue

from hub.audio import g711
from hub.core.errors import ProviderError
from hub.providers import events
from hub.providers.base import AiProvider, ProviderInfo
from hub.providers.client import ApiClient
from hub.providers.events import ChatMessage, ToolCall
from hub.providers.llm import BaseLlm
from hub.providers.realtime import BaseRealtimeModel
from hub.providers.stt import BaseStt, SttCapabilities
from hub.providers.tts import BaseTts
from hub.schema.provider_scopes import ProviderCapability

_ids = itertools.count(1)


def make_tool_call(name, arguments="{}"):
    return ToolCall(f"call_{next(_ids)}", name, arguments)


def make_search_call(seconds):
    """Make a knowledge search call whose latency, under the `knowledge_queries` fixture, is `seconds`."""
    return make_tool_call("search_knowledge", f'{{"query": "{seconds}"}}')


@dataclass
class ScriptedReply:
    text: str = ""
    calls: list = field(default_factory=list)
    delay_seconds: float = 0.2  # Before the first word.
    tail_seconds: float = 0  # From the last word to the end of the reply.
    error: Exception | None = None  # Raised after the last word.


@dataclass
class RecordedLlmRequest:
    messages: list
    tools: list

    @property
    def instructions(self):
        return self.messages[0].text

    @property
    def tool_names(self):
        return [tool.name for tool in self.tools]

    @property
    def tool_results(self):
        return [text for role, text in self.dialogue if role == "tool"]

    @property
    def dialogue(self):
        return [(message.role, message.text) for message in self.messages if message.role != "system"]


class ProviderScript:
    """One provider's scripted replies and faults, and a record of the requests that it received."""

    def __init__(self, clock, speech):
        self.clock = clock
        self.speech = speech
        self.model = lambda request: self._replies.popleft() if self._replies else ScriptedReply("Noted.")
        self.faults = {}  # By operation: an error to raise, "hang", or a list of these to use one by one.
        self.requests = []
        self.sessions = []
        self.violations = []
        self.operations = []  # (operation, model config) of each request.
        self.synthesized_texts = []
        self.open_streams = 0
        self._replies = deque()

    def queue_replies(self, *replies):
        self._replies += [ScriptedReply(reply) if isinstance(reply, str) else reply for reply in replies]

    def generate_reply(self, messages, tools):
        request = RecordedLlmRequest(list(messages), list(tools))
        self.requests.append(request)
        return self.model(request)

    def simulate_request(self, method, seconds, config=None):
        self.operations.append((method, config))
        self.open_streams += 1
        try:
            fault = self.faults.get(method)
            if isinstance(fault, list):
                fault = fault.pop(0) if fault else None
            if fault == "hang":
                Event().wait()
            if fault:
                raise fault
            self.clock.sleep(seconds)
        finally:
            self.open_streams -= 1


class ScriptedClient(ApiClient):
    @property
    def script(self):
        return ScriptedProvider.scripts[self.url]

    def synthesize(self, config, text):
        self.script.simulate_request("synthesize", 0.1, config)
        self.script.synthesized_texts.append(text)
        yield self.script.speech.synthesize(text)


class ScriptedStt(BaseStt):
    capabilities = SttCapabilities(supports_mid_speech_transcription=True)
    models = streaming_models = ("usual",)

    def transcribe(self, config, ulaw):
        script = self.client.script
        script.simulate_request("transcribe", 0.1, config)
        return script.speech.transcribe(ulaw)


class ScriptedLlm(BaseLlm):
    models = ("usual",)

    def stream_chat(self, config, messages, tools):
        script = self.client.script
        self._check_results(messages)
        reply = script.generate_reply(messages, tools)
        script.simulate_request("generate", reply.delay_seconds, config)
        for word in reply.text.split(" ") if reply.text else ():
            yield events.TextDelta(word + " ")
        if reply.error:
            raise reply.error
        script.clock.sleep(reply.tail_seconds)
        yield events.ReplyDone(tuple(reply.calls))

    def _check_results(self, messages):
        pending_call_ids = []
        for message in [*messages, ChatMessage("user", "")]:
            if message.tool_call_id != (pending_call_ids.pop(0) if pending_call_ids else ""):
                self.client.script.violations.append("A tool call is not followed by its one result.")
            pending_call_ids += [call.id for call in message.tool_calls]


class ScriptedTts(BaseTts):
    models = ("usual",)
    voices = ("plain",)

    def synthesize(self, config, text):
        return self.client.synthesize(config, text)


class ScriptedRealtimeModel(BaseRealtimeModel):
    models = ("usual",)
    voices = ("plain",)

    def open_realtime_session(self, config, options):
        script = self.client.script
        script.simulate_request("open_realtime_session", 0, config)
        session = ScriptedRealtimeSession(script, options)
        script.sessions.append(session)
        return session

    def synthesize(self, config, text):
        return self.client.synthesize(config, text)


class ScriptedProvider(AiProvider):
    info = ProviderInfo(key="scripted", label="scripted", scopes=tuple(ProviderCapability))
    client_class = ScriptedClient
    stt_class = ScriptedStt
    tts_class = ScriptedTts
    llm_class = ScriptedLlm
    realtime_class = ScriptedRealtimeModel
    scripts = {}  # By URL.


class ScriptedRealtimeSession:
    """Treats any loud frame as speech, and ends a turn after a pause (0.5 s by default)."""

    def __init__(self, script, options):
        self.script = script
        self.options = options
        self.messages = [ChatMessage("system", options.instructions)]
        self.closed = False
        self._events = Queue()
        self._utterance = b""
        self._quiet_frames = 0
        self._reply_task = None
        self._reply_indexes = {}  # Each reply's index in `messages`, by reply ID.
        self._pending_call_ids = set()

    def iter_events(self):
        for event in iter(self._events.get, None):
            if isinstance(event, Exception):
                raise event
            yield event

    def inject_event(self, event):
        """Emit `event` from `iter_events`, or raise it there if it is an exception."""
        self._events.put(event)

    def send_audio(self, ulaw):
        is_loud = g711.get_peak(ulaw) > 200
        if is_loud and not self._utterance:
            self._utterance_id = f"utterance_{next(_ids)}"
            self._events.put(events.SpeechStarted(self._utterance_id))
            if self.options.allow_interruptions:
                self.cancel_reply()
        if is_loud or self._utterance:
            self._utterance += ulaw
            self._quiet_frames = 0 if is_loud else self._quiet_frames + 1
            if self._quiet_frames >= (self.options.endpointing_seconds or 0.5) / g711.FRAME_SECONDS:
                self._end_turn()

    def send_message(self, message):
        if message.role == "tool":
            if message.tool_call_id not in self._pending_call_ids:
                self.script.violations.append("A result answers no open tool call.")
            self._pending_call_ids.discard(message.tool_call_id)
        self.messages.append(message)

    def request_reply(self, instructions="", *, allow_tools=True):
        if self._reply_task:
            self.script.violations.append("A reply was asked for while one was under way.")
            return
        reply_id = f"reply_{next(_ids)}"
        self._events.put(events.ReplyStarted(reply_id))
        self._reply_task = gevent.spawn(
            self._run_reply, reply_id, instructions, self.options.tools if allow_tools else []
        )

    def update_tools(self, tools):
        self.options = self.options._replace(tools=tools)

    def cancel_reply(self):
        if self._reply_task:
            self._reply_task.kill(block=False)
            self._reply_task = None
            self._events.put(events.ReplyDone(cancelled=True))

    def truncate_reply(self, reply_id, played_seconds):
        if (index := self._reply_indexes.get(reply_id)) is not None:
            played_words = self.messages[index].text.split()[: round(played_seconds / 0.3)]
            self.messages[index] = ChatMessage("assistant", " ".join(played_words))

    def close(self):
        self.closed = True
        self.cancel_reply()
        self._events.put(None)

    def _end_turn(self):
        text = self.script.speech.transcribe(self._utterance)
        self._utterance = b""
        self.messages.append(ChatMessage("user", text))
        self._events.put(events.SpeechStopped(self._utterance_id))
        if self.options.allow_interruptions:
            self.request_reply()
        self._events.put(events.InputTranscript(self._utterance_id, text))

    def _run_reply(self, reply_id, instructions, tools):
        messages = list(self.messages)
        if instructions:
            messages.append(ChatMessage("user", instructions))
        reply = self.script.generate_reply(messages, tools)
        try:
            self.script.simulate_request("generate", reply.delay_seconds)
        except ProviderError as error:
            self.inject_event(error)
            return
        if reply.text:
            self._reply_indexes[reply_id] = len(self.messages)
            self.messages.append(ChatMessage("assistant", reply.text))
            self._events.put(events.TextDelta(reply.text))
            if self.options.audio_enabled:
                self._events.put(events.AudioDelta(self.script.speech.synthesize(reply.text)))
        if reply.error:
            self.inject_event(reply.error)
            return
        self.script.clock.sleep(reply.tail_seconds)
        self._pending_call_ids |= {call.id for call in reply.calls}
        self._reply_task = None
        self._events.put(events.ReplyDone(tuple(reply.calls)))


class FakeHostedSession(ScriptedRealtimeSession):
    def __init__(self, script, options):
        self.script = script
        self.options = options
        self.closed = False
        self.messages = []
        self.audio = bytearray()
        self._events = Queue()

    def send_audio(self, ulaw):
        self.audio += ulaw

    def send_message(self, message):
        self.messages.append(message)

    def request_reply(self, instructions="", *, allow_tools=True):
        self.emit_reply("Noted.")

    def cancel_reply(self):
        pass

    def emit_events(self, *items):
        for event in items:
            self._events.put(event)

    def emit_reply(self, text, *trailing_events):
        audio = events.AudioDelta(self.script.speech.synthesize(text))
        self.emit_events(events.ReplyStarted("reply"), events.TextDelta(text), audio, *trailing_events)
