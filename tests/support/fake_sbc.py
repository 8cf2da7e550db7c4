"""An SBC's side of a SIPREC session (the Session Recording Client), built as plain text."""

from hub.audio.g711 import SILENCE
from tests.support.fake_pbx import PbxDialog, build_rtp
from tests.support.sip_harness import bind_socket_pair, drain_socket

MULTIPART_CONTENT_TYPE = 'multipart/mixed;boundary="part"'
METADATA_CONTENT_TYPE = "application/rs-metadata+xml"


def build_siprec_offer(*streams, host="127.0.0.1"):
    """Build an SDP offer. Each of `streams` is a tuple of port, label and further attribute lines."""
    head = f"v=0\r\no=- 1 1 IN IP4 {host}\r\ns=-\r\nc=IN IP4 {host}\r\nt=0 0\r\n"
    return head + "".join(
        f"m=audio {port} RTP/AVP 0\r\na=label:{label}\r\n{attributes}\r\n"
        for port, label, attributes in streams
    )


def build_multipart(sdp, xml, kind=METADATA_CONTENT_TYPE):
    return (
        f"--part\r\nContent-Type: application/sdp\r\n\r\n{sdp}\r\n"
        f"--part\r\nContent-Type: {kind}\r\nContent-Disposition: recording-session\r\n\r\n"
        f"{xml}\r\n--part--\r\n"
    )


def build_metadata(*parts, mode="complete"):
    return (
        '<?xml version="1.0" encoding="UTF-8"?><recording xmlns="urn:ietf:params:xml:ns:recording:1">'
        f"<datamode>{mode}</datamode>{''.join(parts)}</recording>"
    )


def build_stream_association(number, label):
    send_element = f"<send>s{label}</send>" if label else ""
    return f'<participantstreamassoc participant_id="p{number}">{send_element}</participantstreamassoc>'


def build_participant(number, label, host="pbx.example"):
    return (
        f'<participant participant_id="p{number}"><nameID aor="sip:{number}@{host}"/></participant>'
        f'<stream stream_id="s{label}"><label>{label}</label></stream>'
        + build_stream_association(number, label)
    )


def build_disassociation(number):
    return (
        f'<participantsessionassoc participant_id="p{number}">'
        "<disassociate-time>2026-01-01T10:00:00Z</disassociate-time></participantsessionassoc>"
    )


class RtpSender:
    """Sends one recorded RTP stream."""

    def __init__(self, phone):
        self.phone = phone
        self.voice_frame = SILENCE
        self.hub_port = None
        self.received_packets = []
        self.socket, _ = bind_socket_pair(phone.harness)
        self.port = self.socket.getsockname()[1]
        self.protect_packet = bytes  # Tests replace this to send SRTP.
        self._sequence = 0

    def tick(self):
        self.received_packets += drain_socket(self.socket)
        if self.hub_port:
            self._sequence += 1
            packet = build_rtp(self.voice_frame, self._sequence, self._sequence * 160, self.port)
            self.socket.sendto(self.protect_packet(packet), ("127.0.0.1", self.hub_port))


class FakeSbc:
    """One SIPREC session, which the routing harness drives as one of its PBX's calls."""

    invite = None

    def __init__(self, routing_harness, labels=(1, 2), number="srs"):
        self.phone = routing_harness.pbx
        self.dialog = PbxDialog(self.phone.address.split(":"), number)
        self.senders = {label: RtpSender(self.phone) for label in labels}
        self.responses = []
        self.state = "confirmed"
        self.phone.calls[self.dialog.call_id] = self

    def build_offer(self, inactive=()):
        return build_siprec_offer(
            *(
                (sender.port, label, "a=inactive" if label in inactive else "a=sendonly")
                for label, sender in self.senders.items()
            )
        )

    def start_session(self, xml, sdp=None, kind=METADATA_CONTENT_TYPE, **headers):
        self.final_response = self.send_request(
            "INVITE", build_multipart(sdp or self.build_offer(), xml, kind), MULTIPART_CONTENT_TYPE, **headers
        )
        return self

    def update_metadata(self, *parts, mode="partial"):
        assert (
            self.send_request("UPDATE", build_metadata(*parts, mode=mode), METADATA_CONTENT_TYPE).kind == 200
        )

    def send_request(self, method, body="", kind="application/sdp", **headers):
        default_headers = {
            "From": "<sip:192.0.2.1>;tag=sbc",
            "Require": "siprec",
            "Content_Type": kind if body else None,
        }
        self.phone.send_sip(self.dialog.build_request(method, body, **default_headers | headers))
        self.phone.harness.run(0.1)
        return self.responses[-1]

    def hang_up(self):
        self.send_request("BYE")
        self.state = "terminated"

    def receive_message(self, message):
        self.responses.append(message)
        if message["CSeq"].endswith("INVITE") and message.kind == 200:
            self.phone.send_sip(self.dialog.build_ack(message).replace(b";tag=pbx", b";tag=sbc"))
            ports = [int(line.split()[1]) for line in message.body.splitlines() if line.startswith("m=audio")]
            for sender, port in zip(self.senders.values(), ports, strict=True):
                sender.hub_port = port

    def tick(self):
        for sender in self.senders.values():
            sender.tick()
