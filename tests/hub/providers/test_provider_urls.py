"""Normalization of the provider URL that an admin enters."""

from hub.config.provider import Provider
from tests.doubles.xai import XaiServer


def test_an_uppercase_scheme_still_opens_a_websocket(set_env):
    set_env(AIHUB_ALLOW_NETWORKS="127.0.0.0/8")
    with XaiServer() as server:
        url = server.url.replace("http", "HTTP") + "/"
        provider = Provider(
            name="x", vendor="xai", scopes=["sts"], url=url, credentials={"api_key": server.key}
        )
        assert provider.url == server.url
        assert "accepted the key" in provider.encrypt_secrets(None).create_client().check_credentials()
