r"""An `aihub up` process with its own ports and data directory.

    def test_something(hub):                        # Shared, no models. Tests in speech/ use `demo_hub`.
        hub.apply_yaml("tenant: mine\nname: Mine")  # Use a unique tenant, numbers and trunk addresses.
        hub.run_command("call", "700", "--tenant", "mine", "--json").stdout
        wait_until(lambda: hub.list_calls("mine"))  # Calls are ingested asynchronously.

`start_hub(**variables)` starts a hub for a single test that kills or reconfigures it.
"""

import json
import os
import re
import subprocess
import sys
from contextlib import suppress
from functools import cache, cached_property, partial
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, ProxyHandler, Request, build_opener

import psutil

from tests.support.environment import is_hub_variable
from tests.support.ports import allocate_port, allocate_rtp_ports
from tests.support.waiting import wait_until
from tests.system import forked_cli

AIHUB_EXECUTABLE = Path(sys.executable).with_name("aihub")
_run_captured = partial(subprocess.run, capture_output=True, text=True)


def _encode_form(form_html, **fields):
    token = re.search(r'name="csrf_token" value="([^"]+)"', form_html)[1]
    return urlencode({"csrf_token": token} | fields).encode()


class HubProcess:
    def __init__(self, directory, forked_commands=(), **variables):
        self._forked_commands = forked_commands  # Subcommands that run through `forked_cli`.
        self.directory = directory
        self.data_dir = directory / "data"
        self.log_file = directory / "hub.log"
        self.http_port = allocate_port()
        self.sip_port = allocate_port(int(variables.get("AIHUB_MEDIA_PROCESSES", 1)))
        self.url = f"http://127.0.0.1:{self.http_port}"
        rtp_ports = allocate_rtp_ports()
        self.variables = {
            "AIHUB_DATA_DIR": self.data_dir,
            "AIHUB_HTTP_BIND": f"127.0.0.1:{self.http_port}",
            "AIHUB_STREAM_BIND": f"127.0.0.1:{allocate_port()}",
            "AIHUB_SIP_BIND": f"127.0.0.1:{self.sip_port}",
            "AIHUB_RTP_PORTS": f"{rtp_ports[0]}-{rtp_ports[-1]}",
            "AIHUB_ALLOW_NETWORKS": "127.0.0.0/8",
            "AIHUB_DRAIN_SECONDS": 0,
        } | variables
        self.process = None
        self.get_token = cache(lambda tenant: self.run_command("token", tenant).stdout.strip())

    def build_environment(self, **variables):
        inherited = {name: value for name, value in os.environ.items() if not is_hub_variable(name)}
        return inherited | {name: str(value) for name, value in (self.variables | variables).items()}

    def start(self, *options):
        start_count = self.log.count("is ready")
        with self.log_file.open("a") as log:
            self.process = subprocess.Popen(
                [AIHUB_EXECUTABLE, "up", *options],
                env=self.build_environment(),
                cwd=self.directory,
                stdout=log,
                stderr=log,
            )
        wait_until(lambda: self.log.count("is ready") > start_count or self.process.poll() is not None, 110)
        assert self.process.poll() is None, self.log
        return self

    def stop(self):
        if self.process:
            self.process.terminate()
            self.process.wait(60)

    def run_command(self, *arguments, check=True, **variables):
        """Run `aihub` with `arguments` against this hub. `variables` are added to its environment."""
        command = [str(argument) for argument in (AIHUB_EXECUTABLE, *arguments)]
        runner = forked_cli.run_forked if arguments[0] in self._forked_commands else _run_captured
        result = runner(command, env=self.build_environment(**variables), cwd=self.directory, timeout=100)
        assert not (check and result.returncode), result.stdout + result.stderr
        return result

    def apply_yaml(self, text, *options, **variables):
        (self.directory / "tenant.yaml").write_text(text)
        return self.run_command("apply", "tenant.yaml", *options, **variables)

    def get(self, path, **headers):
        with build_opener(ProxyHandler({})).open(
            Request(self.url + path, headers=headers), timeout=20
        ) as response:
            return response.read()

    def get_page(self, path):
        """Return the HTML at `path`, signed in as admin. The first call changes admin's password."""
        with self._admin_opener.open(self.url + path, timeout=20) as response:
            return response.read().decode()

    @cached_property
    def _admin_opener(self):
        opener = build_opener(ProxyHandler({}), HTTPCookieProcessor())
        with opener.open(f"{self.url}/sign-in", timeout=20) as response:
            form_html = response.read().decode()
        with opener.open(
            response.url, _encode_form(form_html, username="admin", password=self.password), timeout=20
        ) as response:
            form_html = response.read().decode()
        new_password = "a long new password"
        opener.open(
            response.url, _encode_form(form_html, password=new_password, again=new_password), timeout=20
        ).close()
        return opener

    def get_json(self, tenant, path):
        return json.loads(
            self.get(f"/api/v1/tenants/{tenant}/{path}", Authorization=f"Bearer {self.get_token(tenant)}")
        )

    def list_calls(self, tenant):
        return self.get_json(tenant, "calls")["items"]

    def is_ready(self):
        try:
            self.get("/readyz")
        except OSError:
            return False
        return True

    def find_child(self, command_fragment):
        """Return the child process whose command line has `command_fragment` ("-m media"), or None."""
        for child in psutil.Process(self.process.pid).children():
            with suppress(psutil.Error):
                if f"{command_fragment} " in " ".join([*child.cmdline(), ""]):
                    return child
        return None

    @property
    def data_variables(self):
        """The environment variables that point the test process at this hub's data."""
        return {name: self.variables.get(name, "") for name in ("AIHUB_DATA_DIR", "DATABASE_URL")}

    @property
    def tls_port(self):
        return int(self.variables["AIHUB_SIP_TLS_BIND"].rpartition(":")[2])

    @property
    def log(self):
        return self.log_file.read_text() if self.log_file.exists() else ""

    @cached_property
    def password(self):
        """The initial password of the user admin, parsed from the log."""
        return re.search(r"Password: (\S+)", self.log)[1]
