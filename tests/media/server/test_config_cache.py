from media.server.config_cache import ConfigCache
from tests.support.media_config import build_media_config


def test_config_cache_keeps_the_latest_revision_and_skips_a_corrupt_file(tmp_path, caplog):
    for config in (build_media_config("a"), build_media_config("a", revision=2), build_media_config("b")):
        ConfigCache(tmp_path).save_snapshot(config)
    (tmp_path / "b.json").write_text("{")
    assert list(ConfigCache(tmp_path).load_snapshots()) == [build_media_config("a", revision=2)]
    assert f"Cannot read the cached config snapshot {tmp_path / 'b.json'}" in caplog.text
