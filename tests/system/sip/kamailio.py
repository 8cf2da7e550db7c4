"""Kamailio as a minimal PBX: a registrar and a proxy, with one password for all users."""

import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.support.ports import allocate_port
from tests.support.programs import require_program
from tests.support.waiting import wait_until

KAMAILIO_PASSWORD = "known-to-kamailio"


@contextmanager
def run_kamailio(directory):
    """Run Kamailio in `directory` and yield its UDP and TCP port."""
    port = allocate_port()
    log_file = directory / "kamailio.log"
    # Only root's PATH includes /usr/sbin.
    program = shutil.which("/usr/sbin/kamailio") or require_program("kamailio", "kamailio")
    command = [program, "-DD", "-E", "-f", Path(__file__).with_suffix(".cfg")]
    command += ["-Y", directory, "-w", directory, "-A", f'PASSWORD="{KAMAILIO_PASSWORD}"']
    command += ["-l", f"udp:127.0.0.1:{port}", "-l", f"tcp:127.0.0.1:{port}"]
    with log_file.open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as server:
        try:
            wait_until(lambda: "Taking calls" in log_file.read_text() or server.poll() is not None)
            assert server.poll() is None, log_file.read_text()
            yield port
        finally:
            server.terminate()
