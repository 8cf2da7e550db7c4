import pytest

from tests.support.ports import allocate_port


@pytest.fixture(scope="package")
def _stream_hub(_create_package_hub):
    hub = _create_package_hub(AIHUB_MEDIA_PROCESSES=2, AIHUB_AUDIOSOCKET_BIND=f"127.0.0.1:{allocate_port()}")
    return hub.start("--no-demo", "--no-models")


@pytest.fixture
def stream_hub(_stream_hub):
    """Return a shared hub with AudioSocket and two media nodes, and fail if it logs a traceback."""
    log_offset = len(_stream_hub.log)
    yield _stream_hub
    assert "Traceback" not in _stream_hub.log[log_offset:]
