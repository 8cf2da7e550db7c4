import orjson

from hub.cluster import config_snapshots
from hub.config.snapshot import ConfigSnapshot
from hub.config.validation.draft import replace_agent
from hub.core import cooperative
from tests.support.media_config import build_media_config

EXTENSIONS = [{"number": str(number)} for number in range(201, 204)]


def test_cooperative_parsing_yields_between_resources(monkeypatch):
    snapshot = ConfigSnapshot(tenant="a", name="A", revision=1, extensions=EXTENSIONS)
    sleeps = []
    monkeypatch.setattr(cooperative, "TIME_SLICE_SECONDS", -1)
    monkeypatch.setattr(cooperative, "yield_control", lambda: sleeps.append(True))
    assert ConfigSnapshot.parse_cooperatively(orjson.loads(snapshot.model_dump_json())) == snapshot
    assert len(sleeps) == len(EXTENSIONS)


def test_an_unparsable_snapshot_does_not_block_other_tenants(redis):
    for tenant in "abc":
        config_snapshots.publish_snapshot(build_media_config(tenant))
    unknown_field = {"extensions": [{"number": "201", "hologram": True}]}
    redis.hset(
        "{plans}:documents", "b", orjson.dumps(build_media_config("b").to_json_object() | unknown_field)
    )
    failed_tenants = []
    snapshots = config_snapshots.fetch_newer_snapshots({}, failed_tenants.append)
    assert {snapshot.tenant for snapshot in snapshots} == {"a", "c"}
    assert failed_tenants == ["b"]


def test_a_snapshot_with_a_replaced_agent_indexes_the_replacement():
    published = ConfigSnapshot(
        tenant="a", name="A", revision=1, agents=[{"slug": "desk", "name": "Desk", "number": "700"}]
    )
    assert published.number_plan["700"] is published.find_resource("agents", "desk")
    draft = published.get_agent("desk").model_copy(update={"number": "701"})
    with_draft = replace_agent(published, draft, "desk")
    assert with_draft.number_plan == {"701": draft}
    assert with_draft.find_resource("agents", "desk") == draft
