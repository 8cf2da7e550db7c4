import pytest

from tests.support.agent_fixtures import (  # noqa: F401
    backup_provider,
    dial_agent,
    engine,
    knowledge_queries,
    primary_provider,
)
from tests.support.routing_harness import RoutingHarness
from tests.support.sip_harness import SipHarness
from tests.support.transcription_fixtures import any_stt_service, receiver, stt_service  # noqa: F401


@pytest.fixture
def sip_harness():
    with SipHarness() as sip_harness:
        yield sip_harness


@pytest.fixture
def routing_harness(request, primary_provider, redis, tmp_path, monkeypatch):  # noqa: F811
    """Yield a routing harness. Parametrize it indirectly to set the number of nodes."""
    # The queue cache expires by the wall clock, which the virtual clock outruns.
    monkeypatch.setattr("media.routing.presence.QUEUE_CACHE_TTL_SECONDS", 0)
    node_count = getattr(request, "param", 1)
    with RoutingHarness(primary_provider, tmp_path / "spool", node_count) as harness:
        yield harness
