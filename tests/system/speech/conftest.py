"""Fixtures for tests that use the built-in STT and TTS models. They share one hub."""

import pytest

from hub.providers.builtin.provider import BuiltinProvider
from tests.support.ports import allocate_port


@pytest.fixture(scope="package")
def demo_hub(_create_package_hub):
    """Run a hub with the demo, the models, AudioSocket and two media nodes.

    Tests must not add a trunk on 127.0.0.1 to it.
    """
    hub = _create_package_hub(AIHUB_MEDIA_PROCESSES=2, AIHUB_AUDIOSOCKET_BIND=f"127.0.0.1:{allocate_port()}")
    yield hub.start()
    hub.stop()
    assert "Traceback" not in hub.log


@pytest.fixture
def models(demo_hub, set_env):
    set_env(**demo_hub.data_variables)
    return BuiltinProvider(BuiltinProvider.info.default_url, {})
