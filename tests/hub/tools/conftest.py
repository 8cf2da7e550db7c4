import pytest

from tests.doubles.http_api import HttpApiServer


@pytest.fixture
def api(set_env):
    set_env(AIHUB_ALLOW_NETWORKS="127.0.0.0/8")
    with HttpApiServer() as server:
        yield server
