"""Downloads of the built-in models."""

import os
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from workers.models import downloads


@pytest.fixture
def empty_model_hub():
    """Run a stub of Hugging Face that responds with 404 and counts requests."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            server.requests += 1
            self.send_error(404)

        do_GET = do_HEAD  # noqa: N815

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = 0
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def run_python(server, *arguments):
    variables = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "NO_PROXY": "127.0.0.1"}
    return subprocess.run(
        [sys.executable, *arguments], env=os.environ | variables, capture_output=True, text=True
    )


def test_a_failed_download_prints_one_line(set_env, tmp_path, empty_model_hub):
    set_env(AIHUB_MODELS_DIR=tmp_path / "models", HF_HOME=tmp_path / "hf")
    result = run_python(empty_model_hub, "-m", "workers.models")
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1
    assert line.startswith("Cannot download onnx/encoder_model.onnx")
    assert "--no-models" in line
    assert result.stdout.startswith("Downloading")


def test_a_second_start_needs_no_network(empty_model_hub):
    downloads.download_missing_files()
    result = run_python(
        empty_model_hub, "-c", "from workers.models import downloads; downloads.download_missing_files()"
    )
    assert (result.returncode, result.stdout, empty_model_hub.requests) == (0, "", 0)
