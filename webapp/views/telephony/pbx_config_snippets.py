"""Configuration snippets for each PBX and connection method. Their text is in templates/connect/."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import urlsplit

from flask import render_template, request, url_for

from hub.config.snapshot import ConfigSnapshot
from hub.config.telephony.trunks import PbxRegistration, SipPeer, Trunk
from hub.core.settings import Address, get_settings, is_loopback
from webapp.core.stream_url import get_stream_url
from webapp.views.telephony.public_addresses import get_loopback_warning, get_public_address

PBX_LABELS = {"asterisk": "Asterisk", "freepbx": "FreePBX", "freeswitch": "FreeSWITCH", "twilio": "Twilio"}
SAMPLE_NUMBER = "700"

# For each PBX and kind of connection method: where each snippet goes, and its template.
_SNIPPET_TEMPLATES = {
    ("asterisk", "trunk"): {
        "In pjsip.conf": "asterisk/trunk.conf",
        "In pjsip.conf, unless it has such a transport": "asterisk/transport.conf",
        "In extensions.conf, in the context of your callers": "asterisk/dial.conf",
    },
    ("asterisk", "registration"): {
        "In pjsip.conf": "asterisk/extension.conf",
        "In extensions.conf, in the context of your callers": "asterisk/ring.conf",
    },
    ("asterisk", "stream"): {
        "In extensions.conf": "asterisk/audiosocket.conf",
        "In extensions.conf, in the context of your callers": "asterisk/stream.conf",
    },
    ("asterisk", "listen"): {
        "In extensions.conf": "asterisk/listen.conf",
        "In extensions.conf, around the Dial or Queue that you have": "asterisk/listened.conf",
    },
    ("freepbx", "trunk"): {
        "Connectivity → Trunks → Add SIP (chan_pjsip) Trunk": "freepbx/trunk.txt",
        "Connectivity → Outbound Routes → Add Outbound Route": "freepbx/route.txt",
    },
    ("freepbx", "registration"): {"Extensions → Add New SIP (chan_pjsip) Extension": "freepbx/extension.txt"},
    ("freepbx", "stream"): {
        "In extensions_custom.conf": "asterisk/audiosocket.conf",
        "Admin → Custom Destinations → Add Destination": "freepbx/destination.txt",
    },
    ("freeswitch", "trunk"): {
        "A new file in sip_profiles/external/": "freeswitch/gateway.txt",
        "A new file in dialplan/default/": "freeswitch/dialplan.txt",
    },
    ("freeswitch", "registration"): {"A new file in directory/default/": "freeswitch/user.txt"},
    ("twilio", "stream"): {
        "The number's webhook for when a call comes in, by HTTP POST": "twilio/number.txt"
    },
    ("twilio", "listen"): {
        "The number's webhook for when a call comes in, by HTTP POST": "twilio/listen.txt",
        "Or in your own TwiML, in place of its Dial": "twilio/redirect.txt",
    },
}


class ConnectionMethod(NamedTuple):
    label: str
    sip_peer: SipPeer | None = None


def list_connection_methods(config: ConfigSnapshot, system: str) -> dict[str, ConnectionMethod]:
    if system == "twilio":
        return {
            "stream": ConnectionMethod("The hub answers"),
            "listen": ConnectionMethod("The hub only listens"),
        }
    sip_peers: list[SipPeer] = [*config.trunks, *config.registrations]
    methods = {
        f"{sip_peer.kind}:{sip_peer.name}": ConnectionMethod(f"{sip_peer.name} ({sip_peer.noun})", sip_peer)
        for sip_peer in sip_peers
    }
    stream_methods = {
        "stream": ConnectionMethod("AudioSocket"),
        "listen": ConnectionMethod("AudioSocket, only to listen"),
    }
    return methods | {
        kind: method for kind, method in stream_methods.items() if (system, kind) in _SNIPPET_TEMPLATES
    }


def sanitize_token(text: object) -> str:
    """Replace whatever could end a line, quote or argument, start a comment, or expand a variable."""
    return re.sub(r"[^A-Za-z0-9_.+*#@:/\[\]-]", "_", str(text))


@dataclass
class PbxSetupGuide:
    """The snippets and warnings for connecting the PBX `system` by one connection `method`."""

    config: ConfigSnapshot
    system: str
    method: str
    sip_peer: SipPeer | None
    number: str
    transport: str

    @property
    def kind(self) -> str:
        if isinstance(self.sip_peer, Trunk):
            return "trunk"
        return "registration" if self.sip_peer else self.method

    def get_unavailable_reason(self) -> str | None:
        """Return why this connection method cannot be set up, or None if it can."""
        if self.config.demo and self.sip_peer:
            return "The demo tenant takes no calls from a phone system. Make a tenant of your own."
        protocol, variable, bind = self._get_listener()
        if bind:
            return None
        return f"The hub does not take {protocol}. The operator switches it on with {variable}."

    def render_snippets(self) -> dict[str, str]:
        """Render the snippets by heading. Their templates get only sanitized tokens, and never a secret."""
        hub_address = self._get_hub_address()
        sip_peer = self.sip_peer
        name = re.sub(
            r"[^a-z0-9]+", "-", f"aihub {self.config.tenant} {sip_peer.name if sip_peer else ''}".lower()
        )
        tokens = {
            "name": name.strip("-")[:79],
            "hub": hub_address,
            "host": hub_address.host,
            "port": hub_address.port,
            "transport": self.transport,
            "number": self.number or SAMPLE_NUMBER,
            "user": sip_peer.username if sip_peer else "",
            "auth_user": (sip_peer.auth_username or sip_peer.username)
            if isinstance(sip_peer, PbxRegistration)
            else "",
            "domain": sip_peer.domain if isinstance(sip_peer, Trunk) else "",
            "api": url_for("api.contexts.create_context", _external=True),
            "webhook": url_for("twilio.answer_call", _external=True),
        }
        values: dict[str, object] = {key: sanitize_token(value) for key, value in tokens.items()}
        values["srtp"] = bool(sip_peer and sip_peer.srtp)
        return {
            heading: render_template(f"connect/{template}", **values).strip()
            for heading, template in _SNIPPET_TEMPLATES[self.system, self.kind].items()
        }

    def list_warnings(self) -> list[str]:
        return [warning for warning in self._iter_warnings() if warning]

    def _iter_warnings(self) -> Iterator[str | None]:
        protocol, variable, bind = self._get_listener()
        if self.system == "twilio":
            yield from self._iter_twilio_warnings()
        elif bind:
            yield get_loopback_warning(protocol, variable, bind)
        if not self.sip_peer and self.system != "twilio" and bind and not is_loopback(bind.host):
            if is_loopback(urlsplit(request.host_url).hostname or ""):
                yield "The API's address below works only on the hub's own machine. Check AIHUB_HTTP_BIND."
            yield "AudioSocket is not encrypted. Keep it on a private network."
        if not (self.number or self.kind in ("registration", "listen")):
            yield "The tenant has no numbers yet. Add a DID, or give an agent a dial number."
        if self.sip_peer and self.sip_peer.srtp and self.transport != "tls":
            yield "Without TLS, the keys of the encrypted audio travel in the clear."
        if self.sip_peer and self.sip_peer.host and self.transport != self.sip_peer.transport:
            yield f"The hub's own calls go by {self.sip_peer.transport.upper()} until the trunk is changed."
        if isinstance(self.sip_peer, Trunk) and self.sip_peer.transfer == "bridge" and not self.sip_peer.host:
            yield "The trunk has no host, so the hub sends transfers to where each call came from."

    def _iter_twilio_warnings(self) -> Iterator[str]:
        if not request.is_secure or is_loopback(urlsplit(request.host_url).hostname or ""):
            yield (
                "Twilio calls the hub from the internet. Open this page by the hub's public HTTPS address, "
                "so that the webhook below is right."
            )
        if not get_stream_url().startswith("wss://"):
            yield (
                f"Twilio sends audio only to a wss:// address, and the hub's is {get_stream_url()}. "
                "The operator puts a proxy in front of it, and sets AIHUB_STREAM_URL."
            )

    def _get_listener(self) -> tuple[str, str, Address | None]:
        """Return the protocol's name, its environment variable, and its address or None if it is off."""
        if self.system == "twilio":
            return "WebSockets", "AIHUB_STREAM_BIND", get_settings().stream_bind
        if not self.sip_peer:
            return "AudioSocket", "AIHUB_AUDIOSOCKET_BIND", get_settings().audiosocket_bind
        if self.kind == "trunk" and self.transport == "tls":
            return "SIP over TLS", "AIHUB_SIP_TLS_BIND", get_settings().sip_tls_bind
        if public := get_settings().sip_public_address:
            return "SIP", "AIHUB_SIP_PUBLIC_ADDRESS", public
        return "SIP", "AIHUB_SIP_BIND", get_settings().sip_bind

    def _get_hub_address(self) -> Address:
        _, variable, bind = self._get_listener()
        assert bind, f"{variable} is unset, so get_unavailable_reason() must be checked first"
        return get_public_address(bind)
