"""A minimal SIP and RTP server, with no transactions, jitter buffer, RTCP or recording."""

import asyncio
import gc
import re
import socket
import struct
import sys
from collections.abc import Callable, Coroutine
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import uvloop

from benchmarks.peers.settings import AgentMode

SAMPLE_RATE = 8000
FRAME_BYTES = 160
FRAME_SECONDS = 0.02
RTP_HEADER = struct.Struct("!BBHII")
LOOPBACK = "127.0.0.1"


class BotConfig(NamedTuple):
    realtime_url: str
    cascade_url: str
    greeting: bytes  # Mu-law, synthesised in advance like the hub's cached greeting.


class RtpStream:
    """A bidirectional RTP stream that sends the audio in `queue`, or silence if it is empty."""

    def __init__(self, remote_port: int) -> None:
        self.queue = bytearray()
        self.paused = False
        self.ended = asyncio.Event()
        self.on_audio: Callable[[bytes], None] = lambda ulaw: None
        self.on_drained: Callable[[], None] = lambda: None
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.connect((LOOPBACK, remote_port))
        self._socket.setblocking(False)
        self.port = self._socket.getsockname()[1]
        self._loop = asyncio.get_running_loop()
        self._loop.add_reader(self._socket, self._receive_packet)
        self._packets_sent = 0
        self._started_at = self._loop.time()
        self._send_packet()

    def close(self) -> None:
        self._timer.cancel()
        self._loop.remove_reader(self._socket)
        self._socket.close()
        self.ended.set()

    def _receive_packet(self) -> None:
        with suppress(ConnectionError, BlockingIOError):
            self.on_audio(self._socket.recv(2048)[RTP_HEADER.size :])

    def _send_packet(self) -> None:
        self._packets_sent += 1
        self._timer = self._loop.call_at(
            self._started_at + self._packets_sent * FRAME_SECONDS, self._send_packet
        )
        frame = b"" if self.paused else self.queue[:FRAME_BYTES]
        header = RTP_HEADER.pack(0x80, 0, self._packets_sent & 0xFFFF, self._packets_sent * FRAME_BYTES, 1)
        with suppress(ConnectionError):
            self._socket.send(header + frame.ljust(FRAME_BYTES, b"\xff"))
        if frame:
            del self.queue[:FRAME_BYTES]
            if not self.queue:
                self.on_drained()


type CallHandler = Callable[[RtpStream, AgentMode], Coroutine[None, None, None]]


class _SipProtocol(asyncio.DatagramProtocol):
    def __init__(self, handle_call: CallHandler) -> None:
        self._handle_call = handle_call
        self._streams: dict[str, RtpStream] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def connection_made(self, transport: asyncio.DatagramTransport) -> None:
        self._transport = transport

    def datagram_received(self, data: bytes, sender: tuple[str, int]) -> None:
        request = data.decode()
        method, target, _ = request.split(maxsplit=2)
        if method == "ACK":
            return
        headers = dict(re.findall(r"(?m)^(Via|From|To|Call-ID|CSeq): (.*)\r", request))
        call_id = headers["Call-ID"]
        body = ""
        if method == "BYE" and call_id in self._streams:
            self._streams.pop(call_id).close()
        elif method == "INVITE":
            if call_id not in self._streams:
                stream = self._streams[call_id] = RtpStream(int(re.findall(r"m=audio (\d+)", request)[0]))
                task = asyncio.create_task(
                    self._handle_call(stream, AgentMode(re.findall(r"\d+", target)[0]))
                )
                self._tasks.add(task)
                task.add_done_callback(self._tasks.discard)
            headers |= {"To": f"{headers['To']};tag=bot", "Contact": f"<{target}>"}
            headers["Content-Type"] = "application/sdp"
            body = (
                f"v=0\r\no=- 1 1 IN IP4 {LOOPBACK}\r\ns=-\r\nc=IN IP4 {LOOPBACK}\r\nt=0 0\r\n"
                f"m=audio {self._streams[call_id].port} RTP/AVP 0\r\n"
            )
        header_block = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        response = f"SIP/2.0 200 OK\r\n{header_block}Content-Length: {len(body)}\r\n\r\n{body}"
        self._transport.sendto(response.encode(), sender)


def serve(create_bot: Callable[[BotConfig], CallHandler]) -> None:
    """Answer calls with the bot from `create_bot`. Print the SIP port once it is listening."""

    async def run() -> None:
        realtime_url, cascade_url, greeting = sys.argv[1:]
        handle_call = create_bot(BotConfig(realtime_url, cascade_url, Path(greeting).read_bytes()))
        loop = asyncio.get_running_loop()
        transport, _ = await loop.create_datagram_endpoint(lambda: _SipProtocol(handle_call), (LOOPBACK, 0))
        gc.freeze()
        print(transport.get_extra_info("sockname")[1], flush=True)
        await loop.create_future()

    uvloop.run(run())
