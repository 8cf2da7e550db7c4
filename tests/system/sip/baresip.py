"""Controls the baresip softphone through its ctrl_tcp interface."""

import json
import socket
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np

from hub.audio import g711
from hub.audio.wav import build_pcm_wav
from tests.doubles.openai import generate_silence, measure_tone_seconds
from tests.support.ports import allocate_port
from tests.support.programs import require_program
from tests.support.waiting import wait_until

CONFIG_TEMPLATE = """
sip_listen 127.0.0.1:0
net_interface 127.0.0.1
dns_server 127.0.0.1:{control_port}
audio_source aufile,say.wav
audio_player aubridge,nil
audio_alert aubridge,nil
module_path {modules}
module g711.so
module srtp.so
module aufile.so
module aubridge.so
module sndfile.so
snd_path .
module_app menu.so
module_app ctrl_tcp.so
ctrl_tcp_listen 127.0.0.1:{control_port}
"""


class Baresip(ExitStack):
    """A softphone that plays `audio` from the start of each call. `account` is baresip's parameters."""

    def __init__(
        self, directory, port, user="caller", audio=b"", transport="udp", host="127.0.0.1", **account
    ):
        super().__init__()
        self._program = Path(require_program("baresip", "baresip-core"))
        self._directory = directory
        self._audio = audio
        self._events = []
        self._server = f"{host}:{port}"
        self._transport = f";transport={transport}"
        defaults = {"regint": 0, "audio_codecs": "PCMU", "outbound": f'"sip:{self._server}{self._transport}"'}
        parameters = "".join(f";{name}={value}" for name, value in (defaults | account).items())
        self._account = f"<sip:{user}@{self._server}{self._transport}>{parameters}"

    def __enter__(self):
        port = allocate_port()
        modules_directory = self._program.resolve().parents[1] / "lib/baresip/modules"
        config = CONFIG_TEMPLATE.format(control_port=port, modules=modules_directory)
        (self._directory / "config").write_text(config)
        (self._directory / "say.wav").write_bytes(build_pcm_wav(self._audio + generate_silence(60)))
        command = [self._program, "-4", "-s", "-f", self._directory]
        self.callback(self.enter_context(subprocess.Popen(command, cwd=self._directory)).kill)
        control = self.enter_context(wait_until(lambda: _try_connect(port)))
        self._control = self.enter_context(control.makefile("rwb"))
        # Create the user agent after the control connection, so that none of its events is missed.
        self.send_command("uanew", self._account)
        return self

    def send_command(self, name, parameters=""):
        text = json.dumps({"command": name, "params": parameters})
        self._control.write(f"{len(text)}:{text},".encode())
        self._control.flush()

    def wait_for_event(self, *event_types):
        """Consume and return the oldest event whose type is in `event_types`, blocking if there is none."""
        while not (matches := [event for event in self._events if event.get("type") in event_types]):
            length = b"".join(iter(lambda: self._read(1), b":"))
            self._events.append(json.loads(self._read(int(length) + 1)[:-1]))
        self._events.remove(matches[0])
        return matches[0]

    def expect_event(self, event_type, failure_type="CALL_CLOSED"):
        """Return the next event of `event_type`, and fail if one of `failure_type` comes first."""
        event = self.wait_for_event(event_type, failure_type)
        assert event["type"] == event_type, event
        return event

    def start_call(self, number, domain=""):
        self.send_command("dial", f"sip:{number}@{domain or self._server}{self._transport}")

    def dial(self, number, domain=""):
        self.start_call(number, domain)
        self.expect_event("CALL_ESTABLISHED")

    def answer(self):
        """Answer the next incoming call and return the caller's URI."""
        caller = self.expect_event("CALL_INCOMING")["peeruri"]
        self.send_command("accept")
        self.expect_event("CALL_ESTABLISHED")
        return caller

    def hang_up(self):
        self.send_command("hangup")
        self.wait_for_call_end()

    def wait_for_call_end(self):
        """Wait until the call ends and return baresip's reason string."""
        return self.wait_for_event("CALL_CLOSED")["param"]

    def play_audio(self, ulaw):
        """Replace the outgoing audio with `ulaw`."""
        (self._directory / "say.wav").write_bytes(build_pcm_wav(ulaw + generate_silence(60)))
        self.send_command("ausrc", "aufile,say.wav")

    def wait_for_tone(self, hertz, seconds=0.5):
        """Wait until another `seconds` of the tone at `hertz` have been received."""
        initial_seconds = measure_tone_seconds(hertz, self.received_audio)
        wait_until(lambda: measure_tone_seconds(hertz, self.received_audio) >= initial_seconds + seconds)

    @property
    def received_audio(self):
        """The audio received so far, as mu-law. baresip 1.0 stops recording at the first hold."""
        pcm = b"".join(path.read_bytes()[44:] for path in sorted(self._directory.glob("*-dec.wav")))
        return g711.encode(np.frombuffer(pcm, "<i2"))

    def _read(self, size):
        data = self._control.read(size)
        assert data, "baresip closed the control connection"
        return data


def _try_connect(port):
    with suppress(ConnectionRefusedError):
        return socket.create_connection(("127.0.0.1", port), timeout=20)
