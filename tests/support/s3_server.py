"""A temporary S3 server on loopback, using SeaweedFS."""

import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import pytest
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from botocore.session import Session

from tests.support.ports import allocate_port
from tests.support.waiting import wait_until

S3_ACCESS_KEY = "hub"
S3_SECRET_KEY = "a/secret+key"
TOOLS_DIRECTORY = Path(sys.prefix).parent / ".tools" / "bin"  # Where .ci/run installs it.


class S3Server:
    def __init__(self, port):
        self.port = port
        self._bucket_counter = itertools.count()
        self._client = Session().create_client(
            "s3",
            "us-east-1",
            endpoint_url=f"http://127.0.0.1:{port}",
            aws_access_key_id=S3_ACCESS_KEY,
            aws_secret_access_key=S3_SECRET_KEY,
            config=Config(retries={"total_max_attempts": 1}, proxies={}),
        )

    def create_bucket(self):
        """Create a bucket, and return its URL for AIHUB_STORAGE_URL."""
        name = f"bucket-{next(self._bucket_counter)}"
        self._client.create_bucket(Bucket=name)
        return f"http://{S3_ACCESS_KEY}:{quote(S3_SECRET_KEY, safe='')}@127.0.0.1:{self.port}/{name}"

    def is_ready(self):
        with suppress(BotoCoreError, ClientError):
            return self._client.list_buckets()


@contextmanager
def run_s3_server():
    weed = shutil.which("weed", path=f"{TOOLS_DIRECTORY}:{os.environ['PATH']}")
    if not weed:
        pytest.skip("weed is missing: install the conda-forge package seaweedfs")
    listeners = itertools.product(("master", "volume", "filer", "s3"), ("port", "port.grpc"))
    ports = {f"{component}.{option}": allocate_port() for component, option in listeners}
    identity = {
        "name": S3_ACCESS_KEY,
        "credentials": [{"accessKey": S3_ACCESS_KEY, "secretKey": S3_SECRET_KEY}],
        "actions": ["Admin"],
    }
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        Path(directory, "s3.json").write_text(json.dumps({"identities": [identity]}))
        options = ports | {
            "dir": directory,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "s3": "true",
            "s3.config": "s3.json",
            "s3.port.iceberg": 0,
            "s3.localSocket": "s3.sock",
            "filer.localSocket": "filer.sock",
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 64,
            "volume.max": 500,
            "volume.minFreeSpace": 0,
        }
        command = [weed, "server", *(f"-{name}={value}" for name, value in options.items())]
        discard_output = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, cwd=directory, **discard_output) as process:
            try:
                server = S3Server(ports["s3.port"])
                wait_until(server.is_ready, 90)
                yield server
            finally:
                process.kill()
