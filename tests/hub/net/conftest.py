import pytest

from hub.net.connect import get_tls_context
from tests.doubles.http_server import create_certificate


@pytest.fixture
def allow_loopback(set_env):
    set_env(AIHUB_ALLOW_NETWORKS="127.0.0.0/8")


@pytest.fixture
def trusted_certificate(tmp_path, set_env):
    """Yield the path of a certificate for localhost that the hub trusts."""
    path = create_certificate(tmp_path)
    set_env(SSL_CERT_FILE=path)
    get_tls_context.cache_clear()
    yield path
    get_tls_context.cache_clear()
