from hub.core.redis_client import get_redis
from tests.support.waiting import wait_until


def test_idle_connections_are_closed_after_a_load_spike(redis, monkeypatch):
    pool = get_redis().connection_pool
    connections = [pool.get_connection() for _ in range(6)]
    for connection in connections:
        pool.release(connection)
    peak_count = len(get_redis().client_list())
    monkeypatch.setattr("hub.core.redis_client.IDLE_TIMEOUT_SECONDS", 0)
    wait_until(lambda: len(get_redis().client_list()) <= peak_count - 5)
    assert pool.get_connection().is_connected
