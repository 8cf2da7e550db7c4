from functools import partial

import pytest

from tests.doubles.http_server import create_certificate
from tests.support.ports import allocate_port
from tests.system.sip.extension_helpers import ExtensionTenant
from tests.system.sip.kamailio import run_kamailio


@pytest.fixture
def kamailio_port(tmp_path):
    with run_kamailio(tmp_path) as port:
        yield port


@pytest.fixture(scope="package")
def two_node_hub(_create_package_hub, tmp_path_factory):
    """Return a running hub with two media nodes and TLS, shared between tests."""
    hub = _create_package_hub(
        AIHUB_MEDIA_PROCESSES=2,
        AIHUB_SIP_TLS_BIND=f"127.0.0.1:{allocate_port(2)}",
        AIHUB_TLS_CERTIFICATE=create_certificate(tmp_path_factory.mktemp("tls")),
    )
    return hub.start("--no-demo", "--no-models")


@pytest.fixture
def create_extension_tenant(two_node_hub, start_baresip):
    """Return an `ExtensionTenant` factory, and fail the test if the hub logs a traceback."""
    log_offset = len(two_node_hub.log)
    yield partial(ExtensionTenant, two_node_hub, start_baresip)
    assert "Traceback" not in two_node_hub.log[log_offset:]
