"""Metrics, status and logs of a running hub whose processes are killed."""

import json

import pytest

from tests.support.waiting import wait_until

TOKEN = "a-token-for-prometheus"


@pytest.mark.timeout(400)
def test_crashes_are_reported_and_every_process_logs_json(start_hub):
    hub = start_hub(AIHUB_LOG_FORMAT="json", AIHUB_METRICS_TOKEN=TOKEN, AIHUB_MACHINE_NAME="one")

    def fetch_metrics():
        try:
            return hub.get("/metrics", Authorization=f"Bearer {TOKEN}").decode()
        except OSError:  # The web process is restarting.
            return ""

    wait_until(lambda: fetch_metrics().count("\naihub_process_up{") == 5, 60)
    assert "Passed   SIP port of one-0" in hub.run_command("doctor", check=False).stdout
    for process in (
        hub.find_child("-m media"),
        hub.find_child("workers jobs"),
        *hub.find_child("gunicorn").children(),
    ):
        process.kill()
    wait_until(lambda: 'aihub_troubles{kind="crash"} 3.0' in fetch_metrics(), 150)
    assert "Media node one-0 stopped unexpectedly" in hub.get_page("/system/status")
    hub.stop()
    banner_prefixes = ("Created the system admin", "AI Hub is ready", " ")
    records = [
        json.loads(line) for line in hub.log.splitlines() if line and not line.startswith(banner_prefixes)
    ]
    assert {record["process"] for record in records} >= {"aihub", "media", "web"}
