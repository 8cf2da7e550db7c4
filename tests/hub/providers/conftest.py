import pytest

from tests.doubles.openai import OpenAIServer


@pytest.fixture
def openai(set_env):
    set_env(AIHUB_ALLOW_NETWORKS="127.0.0.0/8")
    with OpenAIServer() as server:
        yield server
