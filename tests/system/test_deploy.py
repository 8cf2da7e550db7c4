"""The sample systemd and nginx configs in deploy/. test_cluster.py covers the Kamailio config."""

import re
import shlex
import socket
import ssl
import subprocess
import tempfile
from contextlib import closing

import httpx2
import pytest

from cli.supervisor import graceful_shutdown, process_manager
from hub.audio.wav import build_pcm_wav
from hub.cluster import test_calls
from hub.core.settings import Settings
from hub.services.agents import test_runner
from tests.doubles.http_server import create_certificate
from tests.doubles.openai import generate_tone
from tests.support.ports import allocate_port
from tests.support.programs import require_program
from tests.support.waiting import wait_until
from tests.system.cluster import DEPLOY_DIRECTORY, render_deploy_file, require_sbin_program
from tests.system.hub_process import AIHUB_EXECUTABLE

UNITS = "aihub.service", "aihub-backup.service", "aihub-backup.timer"
NGINX_CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
    access_log access.log;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi;
    scgi_temp_path scgi;
    include aihub.conf;
}
"""


def parse_assignments(text):
    return dict(re.findall(r"(?m)^(\w+)=(.*)$", text))


def test_systemd_analyze_accepts_units(tmp_path):
    for name in UNITS:
        text = (DEPLOY_DIRECTORY / "systemd" / name).read_text()
        (tmp_path / name).write_text(text.replace("/opt/aihub/bin/aihub", str(AIHUB_EXECUTABLE)))
    command = [
        require_program("systemd-analyze", "systemd"),
        "verify",
        "--man=no",
        *(tmp_path / name for name in UNITS),
    ]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, [line for line in result.stderr.splitlines() if "aihub" in line]) == (0, [])


def test_stop_timeout_covers_drain():
    unit = parse_assignments((DEPLOY_DIRECTORY / "systemd/aihub.service").read_text())
    post_drain_seconds = (
        graceful_shutdown.HANGUP_GRACE_SECONDS
        + graceful_shutdown.INGEST_TIMEOUT_SECONDS
        + 3 * process_manager.STOP_TIMEOUT_SECONDS
    )
    assert post_drain_seconds < graceful_shutdown.POST_DRAIN_SECONDS
    assert int(unit["TimeoutStopSec"]) >= Settings().drain_seconds + graceful_shutdown.POST_DRAIN_SECONDS
    assert unit["KillMode"] == "mixed"


def test_environment_file_sets_only_valid_settings(set_env):
    variables = parse_assignments((DEPLOY_DIRECTORY / "systemd/aihub.env").read_text().replace("\n#", "\n"))
    del variables["OPTIONS"]
    set_env(**variables | {"AIHUB_SECRET_KEY": "a long key " * 4})
    assert len(Settings().model_fields_set - {"data_dir", "models_dir"}) == len(variables)


def test_unit_commands_run(create_hub, tmp_path):
    hub = create_hub()
    file_variables = parse_assignments((DEPLOY_DIRECTORY / "systemd/aihub.env").read_text())
    options = file_variables.pop("OPTIONS") + " --no-models"
    backups = tmp_path / "lib/aihub-backups"
    backups.mkdir(parents=True)

    def start_unit(name):
        unit = parse_assignments(
            render_deploy_file(
                f"systemd/{name}", {"/opt/aihub/bin/aihub": AIHUB_EXECUTABLE, "/var/": f"{tmp_path}/"}
            )
        )
        unit_variables = parse_assignments(unit["Environment"].replace(" ", "\n"))
        variables = (
            file_variables
            | hub.build_environment(NOTIFY_SOCKET=systemd.getsockname(), AIHUB_DRAIN_SECONDS=900)
            | unit_variables
        )
        command = unit["ExecStart"].replace("$OPTIONS", options)
        return subprocess.Popen(shlex.split(command), env=variables, cwd="/")

    with (
        tempfile.TemporaryDirectory(dir="/tmp") as socket_directory,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd,
    ):
        systemd.bind(f"{socket_directory}/notify")
        systemd.settimeout(110)
        hub.process = start_unit("aihub.service")
        assert systemd.recv(100) == b"READY=1\n"
        assert hub.is_ready()
        assert start_unit("aihub-backup.service").wait(100) == 0
        assert (backups / "latest.tar").stat().st_size
        hub.process.terminate()
        assert systemd.recv(100) == b"STOPPING=1\nEXTEND_TIMEOUT_USEC=1000000000\n"
        assert hub.process.wait(60) == 0


@pytest.fixture
def hub_behind_nginx(start_hub, tmp_path):
    """Run a hub behind nginx. Yield (hub, HTTP port, HTTPS port, TLS context that trusts nginx)."""
    http_port = allocate_port()
    https_port = allocate_port()
    pem = create_certificate(tmp_path)
    hub = start_hub(AIHUB_HTTP_PROXIES=1, AIHUB_STREAM_URL=f"wss://localhost:{https_port}/stream")
    replacements = {
        "127.0.0.1:8000": hub.variables["AIHUB_HTTP_BIND"],
        "127.0.0.1:8001": hub.variables["AIHUB_STREAM_BIND"],
        "listen 80": f"listen 127.0.0.1:{http_port}",
        "listen 443": f"listen 127.0.0.1:{https_port}",
        "/etc/ssl/aihub/fullchain.pem": pem,
        "/etc/ssl/aihub/key.pem": pem,
    }
    (tmp_path / "aihub.conf").write_text(render_deploy_file("nginx/aihub.conf", replacements))
    (tmp_path / "nginx.conf").write_text(NGINX_CONFIG)
    command = [
        require_sbin_program("nginx", "nginx"),
        "-p",
        tmp_path,
        "-c",
        tmp_path / "nginx.conf",
        "-e",
        "stderr",
    ]
    with subprocess.Popen(command) as nginx:
        try:
            wait_until(lambda: (tmp_path / "nginx.pid").exists() or nginx.poll() is not None)
            assert nginx.poll() is None
            yield hub, http_port, https_port, ssl.create_default_context(cafile=pem)
        finally:
            nginx.terminate()


def test_nginx_proxies_pages_uploads_and_streams_and_blocks_internal_paths(
    hub_behind_nginx, set_env, tmp_path
):
    hub, http_port, https_port, tls = hub_behind_nginx
    hub.apply_yaml("tenant: acme\nname: Acme")
    base_url = f"https://localhost:{https_port}"
    with httpx2.Client(base_url=base_url, verify=tls, trust_env=False, timeout=60) as client:
        assert (
            client.get(f"http://127.0.0.1:{http_port}/sign-in").headers["Location"]
            == "https://127.0.0.1/sign-in"
        )
        page = client.get("/sign-in")
        assert "Secure" in page.headers["Set-Cookie"]
        form = {"username": "admin", "password": hub.password}
        form["csrf_token"] = re.search(r'name="csrf_token" value="([^"]+)"', page.text)[1]
        assert client.post("/sign-in", data=form, headers={"Referer": f"{base_url}/sign-in"}).is_redirect

        for path in (
            "/metrics",
            "//metrics",
            "/%6detrics",
            "/internal/knowledge",
            "/static/%2e%2e/internal/knowledge",
        ):
            for response in client.get(base_url + path), client.post(base_url + path):
                assert (response.status_code, "<center>nginx" in response.text) == (404, True), path

        upload = client.post(
            "/api/v1/tenants/acme/calls",
            files={"file": ("long.wav", build_pcm_wav(generate_tone(300, 1) * 400))},
            headers={
                "Authorization": f"Bearer {hub.get_token('acme')}",
                "X-Forwarded-Host": "elsewhere.example",
            },
        )
        assert (upload.status_code, upload.headers["Location"].startswith(base_url)) == (201, True)

    # Connect as a saved check does from a machine without a media node.
    set_env(
        AIHUB_STREAM_BIND=f"127.0.0.1:{allocate_port()}",
        AIHUB_STREAM_URL=hub.variables["AIHUB_STREAM_URL"],
        SSL_CERT_FILE=tmp_path / "localhost.pem",
    )
    with (
        closing(test_runner._connect_to_node(f"{test_calls.TEST_CALL_PATH}none")) as stream,
        pytest.raises(OSError, match="ticket"),
    ):
        next(stream.iter_messages())
