import gevent

from hub.cluster import leases
from media.runtime.lease_manager import LeaseManager


def test_lease_is_exclusive_until_released(redis):
    first = LeaseManager("a")
    second = LeaseManager("b")
    assert [
        first.acquire_lease("set", "a"),
        second.acquire_lease("set", "b"),
        first.acquire_lease("set", "a"),
    ] == [True, False, True]
    first.release_renewed_leases()
    assert second.acquire_lease("set", "b")


def test_lease_of_a_dead_node_expires(redis, monkeypatch):
    LeaseManager("a").acquire_lease("set", "a")
    later = leases.time.time() + 17
    monkeypatch.setattr("time.time", lambda: later)
    assert LeaseManager("b").acquire_lease("set", "b")


def test_node_uses_its_cache_while_redis_is_down_and_flushes_afterwards(
    redis, redis_url, set_env, monkeypatch
):
    monkeypatch.setattr("media.runtime.lease_manager.REDIS_COOLDOWN_SECONDS", 0)
    node = LeaseManager("a")
    LeaseManager("b").acquire_lease("theirs", "b")
    node.read_leases(["theirs"])
    set_env(REDIS_URL="unix:///nowhere")
    assert [node.acquire_lease("theirs", "a"), node.acquire_lease("ours", "a", "value")] == [False, True]
    set_env(REDIS_URL=redis_url)
    node.flush_writes()
    assert leases.read_leases(["ours"])[0]["a"].value == "value"


def test_node_restores_its_leases_after_redis_data_loss(redis):
    node = LeaseManager("a")
    node.set_lease("phones", "desk", "contact", 600)
    node.flush_writes()
    redis.flushall()
    renewal_task = gevent.spawn(node.run)
    gevent.idle()
    renewal_task.kill()
    assert leases.read_leases(["phones"])[0]["desk"].value == "contact"
