"""A scripted OpenAI server, over TLS and in a separate process."""

import asyncio
import gc
import multiprocessing
import re
import socket
import ssl
from abc import ABC, abstractmethod
from binascii import a2b_base64
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from enum import IntEnum
from multiprocessing.connection import Connection
from pathlib import Path

import orjson
from websockets.asyncio.server import ServerConnection, serve
from websockets.exceptions import ConnectionClosed
from websockets.http11 import Request, Response

from benchmarks.load import script
from benchmarks.load.server_process import LISTEN_BACKLOG, ServerProcess
from benchmarks.load.speech import SpeechCorpus
from hub.audio.g711 import FRAME_BYTES

END_OF_TURN_FRAMES = 25  # OpenAI's default of 500 ms.


class FaultMode(IntEnum):
    NONE = 0
    RATE_LIMIT = 1  # HTTP 429 for requests and handshakes, and a failed response in open sessions.
    STALL = 2  # Accepts connections and answers pings, but sends nothing.


@dataclass
class VendorStats:
    speech_frames: int = 0  # Caller frames received over Realtime.
    lateness: list[float] = field(default_factory=list)  # Event loop lag, in seconds.
    completion_requests: int = 0


class VendorServer(ABC):
    def __init__(self, sentence_pcm: bytes, stats: VendorStats, *, paced: bool = True) -> None:
        """Prepare the responses. If `paced` is false, HTTP chunks are sent with no interval."""
        self.fault_mode = multiprocessing.RawValue("i", FaultMode.NONE)
        self._chunk_seconds = script.STEP_SECONDS if paced else 0
        self._responses = script.build_http_responses(sentence_pcm)
        self._stats = stats

    async def run(self, engine: str, listener: socket.socket, certificate: Path, pipe: Connection) -> None:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certificate)
        if engine == "realtime":
            await serve(
                self._handle_websocket,
                sock=listener,
                ssl=tls,
                backlog=LISTEN_BACKLOG,
                process_request=self._reject_if_rate_limited,
                compression=None,
            )
        else:
            await asyncio.start_server(self._handle_http, sock=listener, ssl=tls, backlog=LISTEN_BACKLOG)
        gc.freeze()
        loop = asyncio.get_running_loop()
        loop.add_reader(pipe, self._send_stats, pipe)
        while True:
            due_at = loop.time() + script.STEP_SECONDS
            await asyncio.sleep(script.STEP_SECONDS)
            self._stats.lateness.append(loop.time() - due_at)

    def _send_stats(self, pipe: Connection) -> None:
        pipe.recv()
        pipe.send(self._stats)
        self._stats = type(self._stats)()

    def _reject_if_rate_limited(self, client: ServerConnection, _: Request) -> Response | None:
        if self._get_fault_mode() is FaultMode.RATE_LIMIT:
            return client.respond(429, script.RATE_LIMIT_BODY.decode())
        return None

    async def _handle_websocket(self, client: ServerConnection) -> None:
        try:
            async with asyncio.TaskGroup() as replies:
                await self._run_session(client, replies)
        except* ConnectionClosed:
            pass

    @abstractmethod
    async def _run_session(self, client: ServerConnection, replies: asyncio.TaskGroup) -> None: ...

    async def _send_reply(self, client: ServerConnection, steps: list[list[bytes]], turn: int) -> None:
        for events in [script.RATE_LIMIT_EVENTS] if self._get_fault_mode() is FaultMode.RATE_LIMIT else steps:
            await self._send_events(client, events, turn)
            await asyncio.sleep(script.STEP_SECONDS)

    async def _send_events(self, client: ServerConnection, events: list[bytes], turn: int) -> None:
        if self._get_fault_mode() is FaultMode.STALL:
            return
        for event in events:
            await client.send(event.replace(script.TURN_PLACEHOLDER, b"%d" % turn), text=True)

    async def _handle_http(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, OSError), closing(writer):
            while True:
                head = (await reader.readuntil(b"\r\n\r\n")).decode()
                body = await reader.readexactly(sum(map(int, re.findall(r"(?i)content-length: (\d+)", head))))
                path = head.split()[1]
                if path.endswith("/completions"):
                    self._stats.completion_requests += 1
                while self._get_fault_mode() is FaultMode.STALL:
                    await asyncio.sleep(0.1)
                status = "200 OK"
                (content_type, chunks) = await self._get_response(path, body)
                if self._get_fault_mode() is FaultMode.RATE_LIMIT:
                    status = "429 Too Many Requests"
                    content_type = "application/json"
                    chunks = [script.RATE_LIMIT_BODY]
                writer.write(f"HTTP/1.1 {status}\r\nContent-Type: {content_type}\r\n".encode())
                writer.write(b"Transfer-Encoding: chunked\r\n\r\n")
                for chunk in chunks:
                    await asyncio.sleep(self._chunk_seconds)
                    await writer.drain()
                    writer.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
                writer.write(b"0\r\n\r\n")

    async def _get_response(self, path: str, body: bytes) -> script.HttpResponse:
        return self._responses[path]

    def _get_fault_mode(self) -> FaultMode:
        return FaultMode(self.fault_mode.value)


class VendorProcess(ServerProcess[VendorStats]):
    """Runs a `VendorServer`. Each `get_stats` call returns the statistics since the previous call."""

    def __init__(self, engine: str, server: VendorServer, certificate: Path) -> None:
        super().__init__(lambda listener, pipe: asyncio.run(server.run(engine, listener, certificate, pipe)))
        self.url = f"https://{self.address}/v1"


class ScriptedVendor(VendorProcess):
    def __init__(self, engine: str, speech: SpeechCorpus, certificate: Path, *, paced: bool = True) -> None:
        self._server = _FrameMatchingServer(speech, paced)
        super().__init__(engine, self._server, certificate)

    @contextmanager
    def inject_fault(self, fault_mode: FaultMode) -> Iterator[None]:
        self._server.fault_mode.value = fault_mode
        yield
        self._server.fault_mode.value = FaultMode.NONE


class _FrameMatchingServer(VendorServer):
    """Detects speech by matching frames against the corpus, byte for byte."""

    def __init__(self, speech: SpeechCorpus, paced: bool) -> None:
        super().__init__(speech.sentence_pcm, VendorStats(), paced=paced)
        self._caller_frames = speech.caller_frames
        self._steps = list(script.iter_realtime_reply(speech.reply))

    async def _run_session(self, client: ServerConnection, replies: asyncio.TaskGroup) -> None:
        turn = frames_until_endpoint = 0
        await self._send_events(client, [script.SESSION_CREATED], turn)
        session_update = await client.recv(decode=True)
        should_transfer = script.TRANSFER_TOOL in session_update
        steps = [script.TRANSFER_EVENTS] if should_transfer else self._steps
        while True:
            message = orjson.loads(await client.recv(decode=False))
            if message["type"] == "response.create":
                replies.create_task(self._send_reply(client, steps, turn))
            audio = a2b_base64(message.get("audio", ""))
            for start in range(0, len(audio), FRAME_BYTES):
                if audio[start : start + FRAME_BYTES] in self._caller_frames:
                    self._stats.speech_frames += 1
                    if frames_until_endpoint <= 0:
                        turn += 1
                        await self._send_events(client, [script.SPEECH_STARTED], turn)
                    frames_until_endpoint = END_OF_TURN_FRAMES
                    continue
                frames_until_endpoint -= 1
                if frames_until_endpoint == 0:
                    await self._send_events(client, script.SPEECH_STOPPED, turn)
                    replies.create_task(self._send_reply(client, steps, turn))
