"""Identification of an INVITE's tenant: by call token, digest credentials or source address."""

from collections.abc import Sequence
from ipaddress import IPv4Address, IPv6Address, ip_address

from sipmessage import Request

from hub.config.resource_index import NumberedResource
from hub.config.snapshot import ConfigSnapshot
from hub.config.telephony.extensions import Extension
from hub.config.telephony.trunks import Did, Trunk
from hub.core.crypto import issue_signed_token, verify_signed_token
from media.auth.digest_authenticator import AuthChallengeError, DigestAuthenticator
from media.call.config_index import ConfigIndex, SipAccount
from media.call.rejections import CallRejectedError
from media.sip.message import get_header_values

CALL_TOKEN_HEADER = "X-AIHub-Ticket"
_CALL_TOKEN_PURPOSE = "call"
_PROXY_HEADERS = ("Record-Route", "Path")
type IpAddress = IPv4Address | IPv6Address


def build_call_token_header(tenant: str) -> dict[str, str]:
    """Return the header with which a holder of the hub's secret key calls into `tenant`."""
    return {CALL_TOKEN_HEADER: issue_signed_token(_CALL_TOKEN_PURPOSE, tenant)}


def verify_call_token(config_index: ConfigIndex, invite: Request) -> ConfigSnapshot:
    """Return the config of the tenant in the call token of `invite`, or raise CallRejectedError."""
    tenant = verify_signed_token(_CALL_TOKEN_PURPOSE, invite.headers[CALL_TOKEN_HEADER])
    if tenant is None:
        raise CallRejectedError(403, "The call's ticket is too old, or was made with another secret key.")
    return require_tenant_config(config_index, tenant)


def require_tenant_config(config_index: ConfigIndex, tenant: str) -> ConfigSnapshot:
    if tenant not in config_index.snapshots:
        raise CallRejectedError(404, f"This media node has no settings for the tenant {tenant}.")
    return config_index.snapshots[tenant]


def identify_sender(
    config_index: ConfigIndex,
    authenticator: DigestAuthenticator,
    invite: Request,
    host: str,
    callee_candidates: Sequence[str],
) -> tuple[ConfigSnapshot, Trunk | Extension | None]:
    """Return the tenant's config and the trunk or extension that sent `invite` from `host`.

    `callee_candidates` holds the called number or, if that is uncertain, the possible ones, most likely
    first. Raise CallRejectedError if no single tenant matches.
    """
    if invite.headers.get(CALL_TOKEN_HEADER):
        return verify_call_token(config_index, invite), None
    if account := authenticator.authenticate_request(invite, host):
        return account
    source = ip_address(host)
    from_uri = invite.from_address.uri
    for config, owner in config_index.find_accounts(from_uri.user or "", from_uri.host):
        if isinstance(owner, Extension) or not owner.matches_source(source):
            raise AuthChallengeError(
                host, f"{from_uri.user} was asked for its password, and gave none.", config.tenant
            )
    if address_matches := config_index.find_trunks_by_address(source):
        return _identify_by_address(config_index, address_matches, invite, host, callee_candidates)
    return _require_demo_config(config_index, invite, source, callee_candidates), None


def _identify_by_address(
    config_index: ConfigIndex,
    address_matches: list[dict[str, Trunk]],
    invite: Request,
    host: str,
    callee_candidates: Sequence[str],
) -> SipAccount:
    """Select one trunk from `address_matches`, by SIP domain and then by who owns the called number.

    `address_matches` has `{tenant: trunk}` for each network that contains `host`, narrowest first.
    """
    domain = invite.uri.host.lower()
    domain_matches = [
        {tenant: trunk for tenant, trunk in trunks.items() if trunk.domain == domain}
        for trunks in address_matches
    ]
    matches = list(filter(None, domain_matches)) or address_matches
    number_owners = _select_number_owners(config_index, matches, callee_candidates)
    # A set intersection iterates over its smaller operand, so a number that many tenants use stays cheap.
    candidates = {
        tenant: trunks[tenant]
        for trunks in reversed(matches)
        for tenant in trunks.keys() & number_owners.keys()
    }
    # DIDs take priority. Only a system admin assigns them, so another tenant cannot block one by giving an
    # agent the same number.
    did_candidates = {
        tenant: trunk for tenant, trunk in candidates.items() if isinstance(number_owners[tenant], Did)
    }
    candidates = did_candidates or candidates
    if not any(domain_matches) and _may_target_digest_trunk(config_index, number_owners, candidates):
        raise AuthChallengeError(host, "The tenant that has this number has no trunk with this address.")
    if len(candidates) > 1:
        names = ", ".join(sorted(candidates)[:5])
        reason = (
            f"Several tenants have this number and a trunk with this address: {names}. "
            "Give each trunk a SIP domain and call that, or give each tenant a DID."
        )
        if any(trunk.username for trunk in candidates.values()):
            raise AuthChallengeError(host, reason)
        raise CallRejectedError(485, reason)
    tenant, trunk = next(iter((candidates or matches[0]).items()))
    if candidates or all(trunks.keys() == {tenant} for trunks in matches):
        return SipAccount(config_index.snapshots[tenant], trunk)
    raise CallRejectedError(404, "None of the tenants with a trunk at this address has this number.")


def _select_number_owners(
    config_index: ConfigIndex, matches: list[dict[str, Trunk]], callee_candidates: Sequence[str]
) -> dict[str, NumberedResource]:
    """Return the owners of the first candidate that a tenant in `matches` has, or else of the first."""
    for number in callee_candidates:
        number_owners = config_index.find_number_owners(number)
        if any(number_owners.keys() & trunks.keys() for trunks in matches):
            return number_owners
    return config_index.find_number_owners(callee_candidates[0])


def _may_target_digest_trunk(
    config_index: ConfigIndex, number_owners: dict[str, NumberedResource], candidates: dict[str, Trunk]
) -> bool:
    """Return whether the call may be for a digest trunk of a tenant outside `candidates`.

    A PBX sends credentials only when challenged, even from an address that another tenant's trunk lists.
    """
    return config_index.has_trunk_users and any(
        trunk.username
        for tenant, resource in number_owners.items()
        if tenant not in candidates and (not candidates or isinstance(resource, Did))
        for trunk in config_index.snapshots[tenant].trunks
    )


def _require_demo_config(
    config_index: ConfigIndex, invite: Request, source: IpAddress, callee_candidates: Sequence[str]
) -> ConfigSnapshot:
    """Return the demo tenant's config for a direct loopback call, or raise CallRejectedError."""
    demo_config = config_index.demo_config
    # Proxied requests are excluded, because a proxy on this host makes every source look like loopback.
    is_direct = len(get_header_values(invite, "Via")) == 1 and not any(
        map(invite.headers.get, _PROXY_HEADERS)
    )
    has_digest_trunks = config_index.has_trunk_users
    if (
        demo_config
        and source.is_loopback
        and is_direct
        and (any(number in demo_config.number_plan for number in callee_candidates) or not has_digest_trunks)
    ):
        return demo_config
    if demo_config and any(trunk.matches_source(source) for trunk in demo_config.trunks):
        raise CallRejectedError(
            403, "The demo tenant takes no calls by trunk. Make a tenant of your own.", demo_config.tenant
        )
    reason = f"No trunk has the address {source}. If it is your phone system, add it to a trunk."
    if has_digest_trunks:
        raise AuthChallengeError(str(source), reason)
    raise CallRejectedError(403, reason)
