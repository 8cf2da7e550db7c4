"""Fixtures that run hubs for end-to-end tests. The report of a failed test includes their logs."""

from contextlib import ExitStack

import pytest

from tests.doubles.openai import OpenAIServer
from tests.support.databases import open_database_factory
from tests.support.programs import require_redis
from tests.system.hub_process import HubProcess
from tests.system.sip.baresip import Baresip

_active_hubs = []  # Shared hubs that are running, and the hubs of the current test.


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.failed:
        report.sections += [(f"Log of the hub at {hub.url}", hub.log[-10_000:]) for hub in _active_hubs]
    return report


def _yield_hub_factory(request):
    require_redis()
    # Function-scoped hubs run `aihub call` as a new process, so that its startup is tested too.
    forked_commands = {"apply", "token"} if request.scope == "function" else {"apply", "token", "call"}
    hubs = []
    tmp_path_factory = request.getfixturevalue("tmp_path_factory")

    def create_hub_process(**variables):
        hub = HubProcess(tmp_path_factory.mktemp("hub"), forked_commands, **create_database() | variables)
        hubs.append(hub)
        _active_hubs.append(hub)
        return hub

    with open_database_factory(request) as create_database:
        yield create_hub_process
        for hub in hubs:
            _active_hubs.remove(hub)
            hub.stop()


@pytest.fixture(scope="package")
def _create_package_hub(request):
    yield from _yield_hub_factory(request)


@pytest.fixture(scope="module")
def _create_module_hub(request):
    yield from _yield_hub_factory(request)


@pytest.fixture
def create_hub(request):
    """Return a factory of function-scoped hubs, not yet started. It takes environment variables."""
    yield from _yield_hub_factory(request)


@pytest.fixture
def start_hub(create_hub):
    """Return a function that starts a function-scoped hub without the demo and the models."""
    return lambda **variables: create_hub(**variables).start("--no-demo", "--no-models")


@pytest.fixture(scope="package")
def hub(_create_package_hub):
    """Return a running hub without the demo and the models, shared between tests."""
    return _create_package_hub().start("--no-demo", "--no-models")


@pytest.fixture
def openai():
    """Run the OpenAI double, and fail the test if it received an invalid request."""
    with OpenAIServer() as server:
        yield server
    assert server.validation_errors == []


@pytest.fixture
def start_baresip(tmp_path_factory):
    with ExitStack() as phones:
        yield lambda *arguments, **account: phones.enter_context(
            Baresip(tmp_path_factory.mktemp("phone"), *arguments, **account)
        )
