"""A tenant's SIP trunks and PBX registrations, and the DIDs that they deliver."""

from collections.abc import Iterator
from functools import cached_property
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_network
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from hub.config.connection import ConnectionResource, Secret
from hub.config.live_transcription import LiveTranscriptionName
from hub.config.telephony.destination import Destination
from hub.core.settings import Address
from hub.schema.base import (
    SECONDS,
    ChoiceLabels,
    FieldPath,
    Name,
    Number,
    OptionalNumber,
    Resource,
    SingleLineStr,
    ValidationIssue,
    require_pattern,
    strip_number_formatting,
)

SIP_PORTS = {"udp": 5060, "tcp": 5060, "tls": 5061}
_HOST_MESSAGE = "Write a host name or an IP address, and a port if needed, such as pbx.example.com:5060."


def _normalize_ip_network(text: str) -> str:
    try:
        network = ip_network(text, strict=False)
    except ValueError:
        raise ValueError(f"{text} is not an IP address or a range such as 192.0.2.0/24.") from None
    return str(network.network_address if network.num_addresses == 1 else network)


def _validate_port(host: str) -> str:
    try:
        is_valid = urlsplit(f"//{host}").port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise ValueError(_HOST_MESSAGE)
    return host


SipHost = Annotated[
    SingleLineStr,
    AfterValidator(lambda text: text.lower().removeprefix("sip:")),
    require_pattern(r"(([a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*|\[[0-9a-f:.]+\])(:[0-9]+)?)?", _HOST_MESSAGE),
    AfterValidator(_validate_port),
]
SipUser = Annotated[
    SingleLineStr, require_pattern(r"[A-Za-z0-9_.+*@-]*", "Use the letters A to Z, digits, dots and dashes.")
]
DialPrefix = Annotated[
    str,
    AfterValidator(strip_number_formatting),
    require_pattern(r"\+?[0-9]{1,20}|\+", "Write how the numbers start, such as +44."),
]


class SipPeer(ConnectionResource):
    """The address, credentials and transfer method of a trunk or PBX registration."""

    address_field = "host"

    name: Name = Field(title="Name")
    host: SipHost = Field(
        "", title="Host", description="Where the hub sends calls, such as pbx.example.com:5060."
    )
    transport: Annotated[
        Literal["udp", "tcp", "tls"], ChoiceLabels({transport: transport.upper() for transport in SIP_PORTS})
    ] = Field("udp", title="Transport", description="For what the hub sends to the host.")
    srtp: bool = Field(
        False,
        title="Require encrypted audio",
        description="Offer SRTP, and refuse calls without it. Use it with TLS, which hides its keys.",
    )
    username: SipUser = Field("", title="User name")
    password: Secret = Field("", title="Password", repr=False)
    transfer: Annotated[
        Literal["bridge", "refer"], ChoiceLabels({"bridge": "Dial and bridge", "refer": "REFER"})
    ] = Field(
        "bridge",
        title="Transfer by",
        description="Bridging returns the caller to the agent if nobody answers. "
        "REFER hands the call back to the phone system.",
    )

    @property
    def server_address(self) -> Address:
        parts = urlsplit(f"//{self.host}")
        return Address(parts.hostname or "", parts.port or SIP_PORTS[self.transport])

    @property
    def secret_recipient(self) -> str:
        return self.host

    def get_secret_paths(self) -> dict[str, FieldPath]:
        return {"password": ("password",)}


class Trunk(SipPeer):
    kind = "trunks"
    noun = "trunk"

    addresses: list[Annotated[str, AfterValidator(_normalize_ip_network)]] = Field(
        [],
        max_length=200,
        title="Addresses",
        description="The IP addresses or ranges that the phone system calls from. "
        "From anywhere else, it must give the user name and password.",
    )
    domain: Annotated[
        SingleLineStr,
        AfterValidator(str.lower),
        require_pattern(r"[a-z0-9.-]*", "Write a name such as acme.example.com."),
    ] = Field(
        "",
        title="SIP domain",
        description="When tenants share an address, calls to this domain are this tenant's.",
    )
    prefixes: list[DialPrefix] = Field(
        [],
        max_length=500,
        title="Allowed prefixes",
        description="Extensions may dial out through this trunk to numbers that start with one of these.",
    )
    caller_id: OptionalNumber = Field(
        "",
        title="Caller ID",
        description="Shown on every call that the hub sends. Leave empty to pass on the caller's number.",
    )
    live_transcription: LiveTranscriptionName = Field(
        "", description="For SIPREC sessions whose extension, queue or ring group has none of its own."
    )
    swap_speakers: bool = Field(
        False,
        title="Swap the speakers",
        description="If the caller's words in SIPREC sessions are marked as the callee's.",
    )

    @cached_property
    def _networks(self) -> list[IPv4Network | IPv6Network]:
        return [ip_network(address) for address in self.addresses]

    def matches_source(self, source: IPv4Address | IPv6Address) -> bool:
        return any(source in network for network in self._networks)

    def encrypt_secrets(self, previous: ConnectionResource | None) -> Self:
        """Encrypt the password. The previous one is kept only while there is a user name."""
        return super().encrypt_secrets(previous if self.username else None)

    def iter_issues(self) -> Iterator[ValidationIssue]:
        if self.password and not self.username:
            yield ValidationIssue(("username",), "This is required with a password.")
        if not (self.addresses or self.username):
            yield ValidationIssue(("addresses",), "Give an address, or a user name and a password.")
        if self.username and not self.password:
            yield ValidationIssue(("password",), "This is required with a user name.")
        if self.prefixes and not self.host:
            yield ValidationIssue(("host",), "Give the host that takes the calls to these prefixes.")


class PbxRegistration(Destination, SipPeer):
    """An outbound SIP registration, with which the hub acts as an extension of a PBX."""

    kind = "registrations"
    noun = "PBX registration"

    host: SipHost = Field(min_length=1, title="Server", description="Such as pbx.example.com:5060.")
    username: SipUser = Field(min_length=1, title="User", description="The extension's number or SIP user.")
    auth_username: SipUser = Field("", title="Authentication ID", description="If it differs from the user.")
    expires_seconds: Annotated[int, SECONDS] = Field(
        300, ge=30, le=7200, title="Register for", description="The server may grant another time."
    )
    enabled: bool = Field(True, title="Enabled")

    @property
    def address(self) -> str:
        """The URL for the SSRF check: https, so that only the host is checked and plain SIP passes."""
        return f"https://{self.host}"

    def iter_issues(self) -> Iterator[ValidationIssue]:
        yield from Destination.iter_issues(self)
        if not self.password:
            yield ValidationIssue(("password",), "This is required.")
        if not self.targets:
            yield ValidationIssue(("agent",), "Choose who answers.")


class Did(Destination, Resource):
    kind = "dids"
    noun = "DID"
    key_field = "number"

    number: Number = Field(title="Number", description="The public number, as the phone system sends it.")
    name: SingleLineStr = Field("", title="Name")
    service_plan: SingleLineStr = Field(
        "", title="Service plan", description="Copied to each call's CDR, for billing."
    )
    rating_extension: OptionalNumber = Field(
        "", title="Call rating extension", description="The extension that billing charges. Copied likewise."
    )
