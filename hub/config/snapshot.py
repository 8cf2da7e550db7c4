"""The versioned tenant configuration that media nodes run calls with."""

from datetime import datetime
from typing import Self

from hub.config.telephony.trunks import Did
from hub.config.tenant import RESOURCE_CLASSES, TenantConfig
from hub.core.cooperative import iter_cooperatively
from hub.schema.base import JsonObject


class ConfigSnapshot(TenantConfig):
    """A tenant's validated configuration at one `revision`, with its secrets still encrypted.

    `hub.cluster.config_snapshots` distributes it through Redis.
    """

    revision: int
    versions: dict[str, int] = {}  # The published version of each agent, by slug.
    has_articles: bool = False
    stopped_until: datetime | None = None  # The end of the month, once the spending limit is reached.
    demo: bool = False  # Whether this tenant answers loopback calls that match no trunk.

    @property
    def dids_by_variant(self) -> dict[str, Did]:
        """The DIDs under every format in which a PBX may send them, without a leading `+`."""
        return self.index.dids_by_variant

    @classmethod
    def parse_cooperatively(cls, document: JsonObject) -> Self:
        """Parse `document` one resource at a time, so that a large snapshot does not stall the audio clock.

        Raise InvalidInputError if it is invalid.
        """
        resources_by_kind = {
            kind: [resource_class.parse(entry) for entry in iter_cooperatively(document.get(kind, ()))]
            for kind, resource_class in RESOURCE_CLASSES.items()
        }
        return cls.parse(document | resources_by_kind)
