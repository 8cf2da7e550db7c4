"""A multi-machine hub behind the Kamailio dispatcher that deploy/ configures.

with HubCluster(tmp_path, create_hub, DATABASE_URL=..., REDIS_URL=..., AIHUB_STORAGE_URL=...) as cluster:
    first, second = cluster.machines  # `HubProcess` instances
    cluster.start()                   # Kamailio listens on `PROXY_HOST` and `cluster.port`
"""

import re
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from tests.support.ports import allocate_port
from tests.support.programs import require_program
from tests.support.waiting import wait_until

DEPLOY_DIRECTORY = Path(__file__).parents[2] / "deploy"
SECRET_KEY = "the same on every machine of this hub"
PROXY_HOST = "127.0.0.2"  # Differs from the phones' 127.0.0.1, so that the hub can identify the proxy.


def require_sbin_program(name, package):
    # Only root's PATH includes /usr/sbin.
    return shutil.which(f"/usr/sbin/{name}") or require_program(name, package)


def render_deploy_file(path, replacements):
    """Return the text of deploy/`path`, with each key of `replacements` replaced by its value."""
    text = (DEPLOY_DIRECTORY / path).read_text()
    assert all(old in text for old in replacements)
    return re.sub("|".join(map(re.escape, replacements)), lambda match: str(replacements[match[0]]), text)


class KamailioDispatcher(ExitStack):
    """Kamailio load-balancing two `nodes` (HOST:PORT). It logs to kamailio.log in `directory`."""

    def __init__(self, directory, port, nodes):
        super().__init__()
        self.port = port
        self._nodes = nodes
        self._log_path = directory / "kamailio.log"

    def __enter__(self):
        directory = self._directory = Path(self.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        replacements = {
            "10.0.0.2:5060": f"{PROXY_HOST}:{self.port}",
            "/run/kamailio": directory,
            "/etc/kamailio": directory,
        }
        (directory / "kamailio.cfg").write_text(render_deploy_file("kamailio/kamailio.cfg", replacements))
        nodes = dict(zip(("10.0.0.11:5060", "10.0.0.12:5060"), self._nodes, strict=True))
        (directory / "dispatcher.list").write_text(render_deploy_file("kamailio/dispatcher.list", nodes))
        command = [
            require_sbin_program("kamailio", "kamailio"),
            "-DD",
            "-E",
            "-f",
            directory / "kamailio.cfg",
        ]
        log = self.enter_context(self._log_path.open("w"))
        server = subprocess.Popen([*command, "-Y", directory, "-w", directory], stdout=log, stderr=log)
        self.callback(self.enter_context(server).terminate)
        wait_until(lambda: server.poll() is not None or self.list_active_nodes())
        assert server.poll() is None, self.log
        return self

    def list_active_nodes(self):
        """Return the HOST:PORT of each node that the dispatcher marks as active."""
        command = [
            require_sbin_program("kamcmd", "kamailio"),
            "-s",
            f"unix:{self._directory}/kamailio_ctl",
            "dispatcher.list",
        ]
        listing = subprocess.run(command, capture_output=True, text=True, timeout=20).stdout
        return set(re.findall(r"URI: sip:(\S+)\s+FLAGS: A", listing))

    @property
    def log(self):
        return self._log_path.read_text()


class HubCluster(ExitStack):
    """Two machines and a dispatcher. `shared_variables` names the database, Redis and the bucket."""

    def __init__(self, directory, create_hub, **shared_variables):
        super().__init__()
        self.port = allocate_port()
        shared_variables = {
            "AIHUB_SECRET_KEY": SECRET_KEY,
            "AIHUB_SIP_PROXIES": PROXY_HOST,
            "AIHUB_SIP_OUTBOUND_PROXY": f"{PROXY_HOST}:{self.port}",
            "AIHUB_SIP_PUBLIC_ADDRESS": f"{PROXY_HOST}:{self.port}",
        } | shared_variables
        self.machines = [
            create_hub(AIHUB_MACHINE_NAME=name, **shared_variables) for name in ("first", "second")
        ]
        self.nodes = [machine.variables["AIHUB_SIP_BIND"] for machine in self.machines]
        self.dispatcher = KamailioDispatcher(directory, self.port, self.nodes)

    def start(self, *options_per_machine):
        """Start the machines concurrently, then Kamailio. Each argument is a list of `aihub up` options."""

        def start_machine(machine, up_options):
            machine.start("--no-demo", "--no-models", *up_options)

        with ThreadPoolExecutor() as pool:
            list(pool.map(start_machine, self.machines, options_per_machine or ([], [])))
        self.enter_context(self.dispatcher)
        return self
