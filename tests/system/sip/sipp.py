"""Runs SIPp and builds the XML steps of its scenarios."""

import subprocess
from contextlib import contextmanager

from tests.support.ports import allocate_port
from tests.support.programs import require_program

RESPONSE_TEMPLATE = """
SIP/2.0 {status}
[last_Via:]
[last_From:]
[last_To:]
[last_Call-ID:]
[last_CSeq:]
Content-Length: 0
"""
SDP_OFFER_TEMPLATE = """Content-Type: application/sdp

v=0
o=- 1 1 IN IP4 [media_ip]
s=-
c=IN IP4 [media_ip]
t=0 0
m=audio [{port}] RTP/AVP {codec}
"""


def build_send_step(text, attributes=""):
    return f"<send {attributes}><![CDATA[{text}]]></send>"


def build_receive_step(method, status):
    return f'<recv request="{method}"/>{build_send_step(RESPONSE_TEMPLATE.format(status=status))}'


class Sipp:
    """Runs scenarios from one SIP port, and fails if the messages deviate from a scenario."""

    def __init__(self, directory, hub_port, host="127.0.0.1"):
        self._directory = directory
        self.port = allocate_port()
        self._command = [
            require_program("sipp", "sip-tester"),
            f"127.0.0.1:{hub_port}",
            "-sf",
            "call.xml",
            "-m",
            "1",
        ]
        self._command += ["-nostdin", "-i", host, "-p", str(self.port)]

    def run_scenario(self, number, *steps, options=()):
        with self.start_scenario(number, *steps, options=options):
            pass

    @contextmanager
    def start_scenario(self, number, *steps, options=()):
        (self._directory / "call.xml").write_text(
            f'<?xml version="1.0"?><scenario>{"".join(steps)}</scenario>'
        )
        command = [*self._command, "-s", number, *options]
        for host_option, port_option in (("-mi", "-mp"), ("-ci", "-cp")):
            # SIPp also binds the ports that follow its media port.
            command += [host_option, "127.0.0.1", port_option, str(allocate_port(4))]
        with subprocess.Popen(command, cwd=self._directory) as process:
            try:
                yield
                assert process.wait(60) == 0
            finally:
                process.kill()
