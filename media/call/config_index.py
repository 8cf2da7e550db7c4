"""A node's config snapshots, indexed by the keys that identify a call's tenant."""

import hmac
from collections import defaultdict
from collections.abc import Iterator
from ipaddress import IPv4Address, IPv6Address, ip_network
from typing import Any, NamedTuple

from hub.config.resource_index import NumberedResource
from hub.config.snapshot import ConfigSnapshot
from hub.config.telephony.extensions import Extension, build_sip_username
from hub.config.telephony.trunks import Did, PbxRegistration, Trunk
from hub.core.crypto import derive_accepted_keys, derive_key
from hub.schema.base import strip_plus_prefix
from media.sip.caller_id import CONTACT_USER_PREFIX

# An IP network as (address length in bits, host bit count, network address shifted right by the host bits).
type NetworkKey = tuple[int, int, int]


class SipAccount(NamedTuple):
    config: ConfigSnapshot
    owner: Trunk | Extension


def derive_contact_user(tenant: str, registration: PbxRegistration, key: bytes = b"") -> str:
    """Derive the user part of the Contact that the hub registers for `registration`.

    Only the PBX learns this value, so an INVITE addressed to it proves the call's tenant.
    """
    identity = f"{tenant} {registration.name} {registration.host} {registration.username}"
    digest = hmac.digest(key or derive_key("lines"), identity.encode(), "sha256")
    return CONTACT_USER_PREFIX + digest[:12].hex()


class ConfigIndex:
    """Each index maps a lookup key to `{tenant: resource}`, since tenants can share a key."""

    def __init__(self) -> None:
        self.snapshots: dict[str, ConfigSnapshot] = {}
        self.demo_config: ConfigSnapshot | None = None
        self._trunks_by_network: defaultdict[NetworkKey, dict[str, Trunk]] = defaultdict(dict)
        self._host_bit_counts: set[int] = set()
        self._resources_by_number: defaultdict[str, dict[str, NumberedResource]] = defaultdict(dict)
        self._dids_by_variant: defaultdict[str, dict[str, NumberedResource]] = defaultdict(dict)
        self._trunks_by_username: defaultdict[str, dict[str, Trunk]] = defaultdict(dict)
        self._extensions_by_username: defaultdict[str, dict[str, Extension]] = defaultdict(dict)
        self._registrations_by_contact: defaultdict[str, dict[str, PbxRegistration]] = defaultdict(dict)

    @property
    def revisions(self) -> dict[str, int]:
        return {tenant: config.revision for tenant, config in self.snapshots.items()}

    @property
    def has_trunk_users(self) -> bool:
        return bool(self._trunks_by_username)

    def put_snapshot(self, config: ConfigSnapshot) -> None:
        if previous_config := self.snapshots.get(config.tenant):
            self._remove_snapshot(previous_config)
        self.snapshots[config.tenant] = config
        if config.demo:
            self.demo_config = config
        for index, key, resource in self._iter_index_entries(config):
            index[key].setdefault(config.tenant, resource)
            if index is self._trunks_by_network:
                self._host_bit_counts.add(key[1])

    def find_trunks_by_address(self, source: IPv4Address | IPv6Address) -> list[dict[str, Trunk]]:
        """Return `{tenant: trunk}` for each configured network that contains `source`, narrowest first."""
        keys = (_build_network_key(source, host_bits) for host_bits in sorted(self._host_bit_counts))
        return [trunks for key in keys if (trunks := self._trunks_by_network.get(key))]

    def find_number_owners(self, number: str) -> dict[str, NumberedResource]:
        """Return `{tenant: resource}` for the resources that have `number`.

        A DID matches in all its dialling formats. Otherwise another tenant could intercept its calls by
        giving an agent one of those formats as its number.
        """
        normalized_number = strip_plus_prefix(number)
        exact_matches = self._resources_by_number.get(normalized_number, {})
        variant_matches = self._dids_by_variant.get(normalized_number)
        if not variant_matches or any(isinstance(resource, Did) for resource in exact_matches.values()):
            return exact_matches
        return exact_matches | variant_matches

    def find_accounts(self, user: str, domain: str) -> list[SipAccount]:
        """Return the trunks and extensions whose SIP username is `user`.

        A phone may send only its extension number as `user`, if `domain` is the tenant's slug.
        """
        extensions = self._extensions_by_username.get(user)
        if not extensions:
            extensions = self._extensions_by_username.get(build_sip_username(domain.lower(), user), {})
        owners: list[tuple[str, Trunk | Extension]] = [
            *self._trunks_by_username.get(user, {}).items(),
            *extensions.items(),
        ]
        return [SipAccount(self.snapshots[tenant], owner) for tenant, owner in owners]

    def find_registration(self, contact_user: str) -> tuple[ConfigSnapshot, PbxRegistration] | None:
        for tenant, registration in self._registrations_by_contact.get(contact_user, {}).items():
            return self.snapshots[tenant], registration
        return None

    def _remove_snapshot(self, config: ConfigSnapshot) -> None:
        if config is self.demo_config:
            self.demo_config = None
        for index, key, _ in self._iter_index_entries(config):
            index[key].pop(config.tenant, None)
            if not index[key]:
                del index[key]

    def _iter_index_entries(
        self, config: ConfigSnapshot
    ) -> Iterator[tuple[defaultdict[Any, dict[str, Any]], Any, Any]]:
        """Yield `(index, key, resource)` for each index entry of `config`."""
        for number, resource in config.number_plan.items():
            yield self._resources_by_number, number, resource
        for variant, did in config.dids_by_variant.items():
            yield self._dids_by_variant, variant, did
        for extension in config.extensions:
            if extension.password and not extension.trunk:
                username = build_sip_username(config.tenant, extension.number)
                yield self._extensions_by_username, username, extension
        if config.demo:
            return
        for registration in config.registrations:
            if registration.enabled:
                # After a key rotation, the PBX keeps the old Contact until the next REGISTER.
                for key in derive_accepted_keys("lines"):
                    contact_user = derive_contact_user(config.tenant, registration, key)
                    yield self._registrations_by_contact, contact_user, registration
        for trunk in config.trunks:
            if trunk.username:
                yield self._trunks_by_username, trunk.username, trunk
            for network in map(ip_network, trunk.addresses):
                host_bits = network.max_prefixlen - network.prefixlen
                yield self._trunks_by_network, _build_network_key(network.network_address, host_bits), trunk


def _build_network_key(address: IPv4Address | IPv6Address, host_bits: int) -> NetworkKey:
    return address.max_prefixlen, host_bits, int(address) >> host_bits
