"""Lookup tables over a tenant's resources."""

from collections.abc import Iterable
from functools import cached_property

from hub.config.agent.agent import Agent
from hub.config.telephony.call_flows import CallFlow
from hub.config.telephony.extensions import CallQueue, Extension, RingGroup
from hub.config.telephony.trunks import Did
from hub.schema.base import Resource, strip_plus_prefix
from hub.text.phone_numbers import get_number_variants

# The resources that can have an entry in the number plan.
NumberedResource = Agent | Extension | CallQueue | RingGroup | CallFlow | Did


class ResourceIndex:
    """Indexes of an immutable set of `resources`, each built on first use.

    `country` is the tenant's, and determines the national formats of its DIDs.
    """

    def __init__(self, resources: Iterable[Resource], country: str) -> None:
        self._resources = tuple(resources)
        self._country = country

    @cached_property
    def by_kind_and_key(self) -> dict[tuple[str, str], Resource]:
        return {(resource.kind, resource.key): resource for resource in self._resources}

    @cached_property
    def by_number(self) -> dict[str, NumberedResource]:
        """The number plan, keyed by numbers without a leading `+`."""
        return {
            strip_plus_prefix(resource.number): resource
            for resource in self._resources
            if isinstance(resource, NumberedResource) and resource.number
        }

    @cached_property
    def dids_by_variant(self) -> dict[str, Did]:
        """The DIDs under every national and international format, without a leading `+`.

        A PBX may send a DID in a different format from the configured one.
        """
        return {
            strip_plus_prefix(variant): resource
            for resource in self._resources
            if isinstance(resource, Did)
            for variant in get_number_variants(resource.number, self._country)
        }
