"""Shared setup for end-to-end calls between phones."""

import itertools

from tests.doubles.openai import generate_tone
from tests.system.sip.tenant import SystemTenant

EXTENSION_PASSWORD = "known-to-the-phones"
CALLER_NUMBER = "+15550100123"
# Each party sends a unique tone, which identifies it in the received audio.
TONE_HERTZ = {CALLER_NUMBER: 300, "101": 1400, "201": 1600, "202": 1800, "203": 2000}

_did_counter = itertools.count(15_550_200_100)


def generate_party_tone(number):
    return generate_tone(TONE_HERTZ[number], 60)


def build_extension(number, **settings):
    return {"number": number, "name": f"Desk {number}", "password": EXTENSION_PASSWORD} | settings


class ExtensionTenant(SystemTenant):
    """A tenant with three extensions and a DID that rings the first. `document` overrides these."""

    def __init__(self, hub, start_baresip, did=None, **document):
        self.did = f"+{next(_did_counter)}"
        self._start_baresip = start_baresip
        defaults = {
            "extensions": [build_extension(number, record=True) for number in ("201", "202", "203")],
            "trunks": [{"name": "carrier", "addresses": ["127.0.0.1"]}],
            "dids": [{"number": self.did} | (did or {"extension": "201"})],
        }
        super().__init__(hub, **defaults | document)

    def register_phone(self, number, node=0, transport="udp", audio=None, **account):
        """Start a softphone for the extension `number`, registered at the media node with index `node`."""
        port = (self.hub.tls_port if transport == "tls" else self.hub.sip_port) + node
        account = {"regint": 600, "auth_pass": EXTENSION_PASSWORD} | account
        phone = self._start_baresip(
            port, f"{self.slug}-{number}", audio or generate_party_tone(number), transport, **account
        )
        phone.expect_event("REGISTER_OK", failure_type="REGISTER_FAIL")
        return phone

    def start_caller(self, audio=None, **account):
        """Start an external caller's softphone, whose calls arrive at the first node."""
        return self._start_baresip(
            self.hub.sip_port, CALLER_NUMBER, audio or generate_party_tone(CALLER_NUMBER), **account
        )


def wait_for_two_way_audio(phones):
    """Wait until each of two `phones`, keyed by number, receives the other's tone."""
    for phone, peer_number in zip(phones.values(), reversed(phones), strict=True):
        phone.wait_for_tone(TONE_HERTZ[peer_number], 0.3)
