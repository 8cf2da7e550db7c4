"""A minimal config snapshot for media tests: one agent, and optionally a trunk and DIDs."""

from hub.config.snapshot import ConfigSnapshot


def build_media_config(
    tenant="acme",
    addresses=("127.0.0.1",),
    number="700",
    dids=(),
    enabled=True,
    vendor="openai",
    **config_fields,
):
    agent = {"slug": "desk", "name": "Desk", "number": number, "realtime": {"provider": "p"}}
    trunk = {"name": f"{tenant}-pbx", "addresses": addresses, "transfer": "refer"}
    return ConfigSnapshot.model_validate(
        {
            "tenant": tenant,
            "name": tenant,
            "revision": 1,
            "providers": [{"name": "p", "vendor": vendor, "scopes": ["sts"]}],
            "agents": [agent | {"enabled": enabled}],
            "trunks": [trunk] if addresses else [],
            "dids": [{"number": number, "agent": agent} for number, agent in dict(dids).items()],
        }
        | config_fields
    )
