"""Complete nodes on a virtual clock, with scripted SIP phones on loopback and a real Redis."""

import hashlib
import re
from contextlib import ExitStack
from urllib.parse import quote

import gevent

from hub import storage
from hub.audio.g711 import FRAME_SECONDS
from hub.audio.vad import get_vad
from hub.cdr.events import (
    CALL_EVENT_ADAPTER,
    EVENTS_FILE,
    AgentJoinedEvent,
    CallEndedEvent,
    LegStartedEvent,
    NoteEvent,
)
from hub.config.snapshot import ConfigSnapshot
from hub.config.telephony.sound_files import SoundFile
from hub.config.validation.tenant import validate_tenant_config
from hub.core.crypto import encrypt_secret
from hub.core.settings import Address
from media.call.spool_writer import Spool
from media.runtime.lease_manager import LeaseManager
from media.runtime.media_clock import PHASE_SECONDS, MediaClock
from media.server.components import NodeComponents
from media.transports import udp_ports
from media.transports.sip import SipTransport
from tests.support.agent_engines import ENGINE_SETTINGS, SCRIPTED_PROVIDERS
from tests.support.fake_pbx import PbxDialog, RawSipMessage, build_response, build_rtp, build_sdp
from tests.support.sip_harness import RTP_PORTS, bind_socket_pair, drain_socket

PASSWORD = "correct horse"


def build_authorization(challenge, method, user, password=PASSWORD):
    def compute_md5(*parts):
        return hashlib.md5(":".join(parts).encode()).hexdigest()

    realm, nonce = (re.search(f'{name}="([^"]*)"', challenge)[1] for name in ("realm", "nonce"))
    digest_response = compute_md5(
        compute_md5(user, realm, password), nonce, "00000001", "c", "auth", compute_md5(method, "sip:hub")
    )
    return (
        f'Digest username="{user}", realm="{realm}", nonce="{nonce}", uri="sip:hub", '
        f'response="{digest_response}", qop=auth, nc=00000001, cnonce="c"'
    )


class FakeSipCall:
    """A phone's end of one call. It sends a unique constant frame, which identifies it to other parties."""

    def __init__(self, phone, dialog, invite=None):
        self.phone = phone
        self.dialog = dialog
        self.invite = invite  # The hub's INVITE, if the phone is the callee.
        self.socket, _ = bind_socket_pair(phone.harness)
        self.port = self.socket.getsockname()[1]
        self.voice_frame = bytes([phone.harness.unused_sample_values.pop()]) * 160
        self.state = "ringing"
        self.status = None
        self.frames = []
        self.requests = []
        self.responses = []
        self._hub_port = None
        self._sequence = 0

    def send_request(self, method, body="", **headers):
        self.phone.send_sip(self.dialog.build_request(method, body, **(self.identity | headers)))
        self.phone.harness.run(0.1)

    def answer(self):
        self._send_response(200, build_sdp(self.port), Contact=f"<sip:phone@{self.phone.address}>")
        self.state = "confirmed"
        self._hub_port = self.invite.rtp_port
        self.phone.harness.run(0.3)
        return self

    def reject(self, status=486, **headers):
        self._send_response(status, **headers)
        self.state = "terminated"
        self.phone.harness.run(0.1)

    def hang_up(self):
        if self.state == "confirmed":
            self.send_request("BYE")
        else:
            self.send_request("CANCEL", cseq=self.dialog.cseq)
        self.state = "terminated"

    def set_hold(self, is_on_hold=True):
        self.send_request(
            "INVITE", build_sdp(self.port, attributes="a=sendonly" if is_on_hold else "a=sendrecv")
        )

    def send_dtmf(self, digits):
        for digit in digits:
            self.send_request("INFO", f"Signal={digit}\r\n", Content_Type="application/dtmf-relay")

    def transfer(self, number, replacing=None):
        """Send REFER to `number` and return the status. `replacing` is the consultation call, if attended."""
        replaces = ""
        if replacing:
            tags = (
                re.search("tag=(.*)", header)[1]
                for header in (replacing.dialog.to, replacing.identity["From"])
            )
            replaces = "?Replaces=" + quote(
                "{};to-tag={};from-tag={}".format(replacing.dialog.call_id, *tags)
            )
        self.send_request("REFER", Refer_To=f"<sip:{number}@hub{replaces}>")
        self.phone.harness.run(0.3)
        return next(response.kind for response in reversed(self.responses) if "REFER" in response["CSeq"])

    def is_receiving(self, audio):
        """Run briefly, and return whether the latest frames are all `audio`, a frame or another call's."""
        self.phone.harness.run(0.3)
        return set(self.frames[-8:]) == {getattr(audio, "voice_frame", audio)}

    def has_two_way_audio(self, other):
        return self.is_receiving(other) and other.is_receiving(self)

    def receive_message(self, message):
        if isinstance(message.kind, str):
            self.requests.append(message)
            if message.kind != "ACK":
                self.phone.send_sip(build_response(message, 200, Via=", ".join(message.get_headers("Via"))))
            if message.kind == "CANCEL":
                self._send_response(487)
            if message.kind in ("BYE", "CANCEL"):
                self.state = "terminated"
            return
        self.responses.append(message)
        if message["CSeq"].endswith("INVITE") and message.kind >= 200 and message.kind != 401:
            self.dialog.to = message["To"]
            cseq = int(message["CSeq"].split()[0])
            # The ACK of a 200 is a new transaction, so it has a new branch.
            branch = f"z9hG4bKack{cseq}" if message.kind == 200 else f"z9hG4bK{cseq}"
            via = f"SIP/2.0/UDP {self.phone.address};branch={branch}"
            self.phone.send_sip(self.dialog.build_request("ACK", cseq=cseq, Via=via, **self.identity))
            if self.state == "ringing":
                self.state = "confirmed" if message.kind == 200 else "terminated"
                self.status = message.kind
                self._hub_port = message.rtp_port if message.kind == 200 else None

    def tick(self):
        self.frames += [packet[12:] for packet in drain_socket(self.socket) if packet[1] & 0x7F == 0]
        if self.state == "confirmed":
            self._sequence += 1
            packet = build_rtp(self.voice_frame, self._sequence, self._sequence * 160, self.port)
            self.socket.sendto(packet, ("127.0.0.1", self._hub_port))

    def _send_response(self, status, body="", **headers):
        routes = {"Record_Route": ", ".join(self.invite.get_headers("Record-Route")) or None}
        vias = {"Via": ", ".join(self.invite.get_headers("Via"))}
        self.phone.send_sip(
            build_response(self.invite, status, body, To=self.identity["From"], **vias | routes | headers)
        )


class FakeSipPhone:
    """A SIP phone. Without `user` it acts as a PBX, which the hub identifies by its address."""

    def __init__(self, harness, node, user=None):
        self.harness = harness
        self.node = node
        self.user = user
        self.password = PASSWORD
        self._socket = harness.bind_socket()
        self._socket_address = self._socket.getsockname()
        self.address = "{}:{}".format(*self._socket_address)
        self.calls = {}
        self._out_of_dialog_messages = []

    @property
    def ringing_call(self):
        return next((call for call in self.calls.values() if call.invite and call.state == "ringing"), None)

    def send_sip(self, data):
        self._socket.sendto(data, self.node.sip_transport.address)

    def register(self, seconds=600, domain="hub", **headers):
        """Send REGISTER, answer the digest challenge, and return the final response."""
        dialog = PbxDialog(self._socket_address)
        headers = {"From": f"<sip:{self.user}@{domain}>;tag=1", "Expires": seconds} | headers
        challenge = self.send_request(dialog.build_request("REGISTER", **headers))
        self.authorization = build_authorization(
            challenge["WWW-Authenticate"], "REGISTER", self.user, self.password
        )
        return self.send_request(
            dialog.build_request("REGISTER", Authorization=self.authorization, **headers)
        )

    def send_request(self, request):
        self.send_sip(request)
        self.harness.run(FRAME_SECONDS)
        return self._out_of_dialog_messages.pop()

    def dial(self, number, caller=None, **headers):
        call = FakeSipCall(self, PbxDialog(self._socket_address, number))
        call.identity = {"From": f"<sip:{caller or self.user or '+15550100123'}@pbx.example>;tag=phone"}
        self.calls[call.dialog.call_id] = call
        call.send_request("INVITE", build_sdp(call.port), **headers)
        if (challenge := call.responses[-1]).kind == 401 and self.user:
            authorization = build_authorization(
                challenge["WWW-Authenticate"], "INVITE", self.user, self.password
            )
            call.send_request("INVITE", build_sdp(call.port), Authorization=authorization, **headers)
        return call

    def tick(self):
        for message in map(RawSipMessage, filter(bytes.strip, drain_socket(self._socket))):
            call = self.calls.get(message["Call-ID"])
            if message.kind == "INVITE" and (not call or call.state == "terminated"):
                self._handle_invite(message)
            elif call:
                call.receive_message(message)
            else:
                self._out_of_dialog_messages.append(message)
        for call in self.calls.values():
            call.tick()

    def _handle_invite(self, invite):
        call = self.calls[invite["Call-ID"]] = FakeSipCall(self, PbxDialog(self._socket_address), invite)
        call.dialog.call_id = invite["Call-ID"]
        call.dialog.to = invite["From"]
        route = ", ".join(invite.get_headers("Record-Route")) or None
        call.identity = {"From": f"{invite['To']};tag=phone", "Route": route}
        call._send_response(180)


class HarnessNode(NodeComponents):
    """A node's real components on a virtual clock."""

    def __init__(self, harness, name):
        self.clock = MediaClock(0)
        self.lease_manager = LeaseManager(name)
        self.sip_transport = SipTransport(self.clock, harness.bind_socket())
        self.port_pool = udp_ports.RtpPortPool("127.0.0.1", RTP_PORTS)
        spool = Spool(harness.spool_directory)
        super().__init__(self.clock, self.sip_transport, self.port_pool, spool, self.lease_manager)
        harness.callback(self.transcription_manager.finishing_tasks.kill)
        harness.callback(self.sip_dispatcher.hang_up_all)
        harness.callback(self.active_calls.stop_all_calls, "The test is over.")


class RoutingHarness(ExitStack):
    """Runs `node_count` nodes. The default tenant has extensions 201 to 203, and a trunk to `pbx`."""

    def __init__(self, provider, spool_directory, node_count=1):
        super().__init__()
        self.provider = provider
        self.spool_directory = spool_directory
        self.unused_sample_values = list(range(0x10, 0x60))
        self.nodes = [HarnessNode(self, f"node-{number}") for number in range(node_count)]
        self.node = self.nodes[0]
        self._phones = []
        self._step_count = 0
        self.pbx = self.create_phone()

    def bind_socket(self):
        return self.enter_context(udp_ports.bind_udp(Address("127.0.0.1", 0)))

    def create_phone(self, user=None, node=0):
        self._phones.append(FakeSipPhone(self, self.nodes[node], user))
        return self._phones[-1]

    def register_phones(self, *numbers, node=0):
        phones = [self.create_phone(f"acme-{number}", node) for number in numbers]
        assert [phone.register().kind for phone in phones] == [200] * len(phones)
        return phones

    def create_sound(self, name, seconds=1):
        """Store a sound file, and return its config and the frame that it repeats."""
        frame = bytes([self.unused_sample_values.pop()]) * 160
        sound = SoundFile(name=name, audio=hashlib.sha256(frame * seconds).hexdigest(), seconds=seconds)
        with storage.get_storage().open_writer(sound.get_storage_key("acme")) as file:
            file.write(frame * 50 * seconds)
        return sound.to_json_object(), frame

    def configure_tenant(
        self, tenant="acme", trunk=None, desk=None, agent=None, extensions=(), **config_fields
    ):
        """Give all nodes a config. `trunk`, `desk` (extensions 201-203) and `agent` override defaults."""
        desks = [
            {"number": number, "password": encrypt_secret(PASSWORD)} | (desk or {})
            for number in ("201", "202", "203")
        ]
        default_agent = {"slug": "reception", "name": "Reception", "number": "700", "greeting": "Welcome."}
        pbx = {"name": "pbx", "addresses": ["127.0.0.1"], "host": self.pbx.address}
        config = ConfigSnapshot.parse(
            {
                "tenant": tenant,
                "name": tenant,
                "revision": 1,
                "ai_disclosure": False,
                "providers": SCRIPTED_PROVIDERS,
                "agents": [
                    default_agent
                    | {"cascade": ENGINE_SETTINGS["cascade"], "keypad": {"enabled": True}}
                    | (agent or {})
                ],
                "trunks": [pbx | (trunk or {})],
                "extensions": [*desks, *extensions],
            }
            | config_fields
        )
        assert list(validate_tenant_config(config)) == []
        for node in self.nodes:
            node.config_index.put_snapshot(config)

    def run(self, seconds):
        for _ in range(round(seconds / FRAME_SECONDS)):
            for _ in range(4):
                for node in self.nodes:
                    node.clock.step((self._step_count + 0.5) * PHASE_SECONDS)
                self._step_count += 1
            get_vad().process_pending()
            self.provider.clock.advance()
            gevent.idle()
            for node in self.nodes:
                node.lease_manager.flush_writes()
            for phone in self._phones:
                phone.tick()

    def run_until(self, condition, seconds=30):
        for _ in range(round(seconds / FRAME_SECONDS)):
            if result := condition():
                return result
            self.run(FRAME_SECONDS)
        raise AssertionError(f"The condition is still false after {seconds} s")

    def decode_words(self, call):
        return " ".join(filter(None, map(self.provider.speech.get_word_starting_with, call.frames)))

    def read_record(self, call):
        """Hang up `call`, which a phone originated, if necessary, and return its spooled CDR."""
        if call.state != "terminated":
            call.hang_up()
        self.run(0.3)
        call_ids = (value for response in call.responses for value in response.get_headers("X-AIHub-Call"))
        return SpooledCall(self.spool_directory / next(call_ids))


class SpooledCall:
    def __init__(self, directory):
        self.directory = directory
        self.events = list(
            map(CALL_EVENT_ADAPTER.validate_json, (directory / EVENTS_FILE).read_bytes().splitlines())
        )
        [self.ended] = self.get_events(CallEndedEvent)
        self.started = self.events[0]
        self.result = self.ended.outcome, self.ended.outcome_detail
        self.notes = [event.text for event in self.get_events(NoteEvent)]
        self.legs = [
            getattr(event, "slug", None) or f"{event.kind} {event.key}"
            for event in self.get_events(AgentJoinedEvent | LegStartedEvent)
        ]

    def get_events(self, event_type):
        return [event for event in self.events if isinstance(event, event_type)]

    def read_audio(self, name):
        path = self.directory / f"{name}.ulaw"
        return path.read_bytes() if path.exists() else b""
