"""A PBX's side of a SIP dialog. It builds and parses plain text, so it shares no code with the hub."""

import re
import struct
import uuid


def build_sdp(port=4000, formats="0 8 101", host="127.0.0.1", attributes="a=sendrecv\r\n"):
    return (
        f"v=0\r\no=- 1 1 IN IP4 {host}\r\ns=-\r\nc=IN IP4 {host}\r\nt=0 0\r\n"
        f"m=audio {port} RTP/AVP {formats}\r\na=rtpmap:101 telephone-event/8000\r\n{attributes}"
    )


def build_rtp(payload, sequence, timestamp, ssrc=1, payload_type=0):
    return struct.pack("!BBHII", 0x80, payload_type, sequence % 2**16, timestamp % 2**32, ssrc) + payload


def build_dtmf_event(digit, duration, end=False):
    return struct.pack("!BBH", "0123456789*#".index(digit), 0x8A if end else 0x0A, duration)


class RawSipMessage:
    def __init__(self, data, destination=None):
        self.data = data
        self.destination = destination
        head, _, self.body = data.decode().partition("\r\n\r\n")
        self.start_line, *self._lines = head.split("\r\n")
        first, second, _ = self.start_line.split(" ", 2)
        self.kind = int(second) if first == "SIP/2.0" else first  # The status code or the method.

    def __repr__(self):
        return self.data.decode()

    def __getitem__(self, name):
        return self.get_headers(name)[0]

    def get_headers(self, name):
        return [line.partition(": ")[2] for line in self._lines if line.startswith(f"{name}: ")]

    @property
    def rtp_port(self):
        return int(re.search(r"m=audio (\d+)", self.body)[1])

    @property
    def sdp_version(self):
        return int(re.search(r"o=- \d+ (\d+)", self.body)[1])


def list_kinds(messages):
    return [message.kind for message in messages]


def build_message(start_line, headers, body=""):
    """Build a SIP message. Header names use underscores (Call_ID), and a value of None omits the header."""
    headers = {"Content_Type": "application/sdp" if body else None} | headers | {"Content_Length": len(body)}
    lines = [f"{name.replace('_', '-')}: {value}" for name, value in headers.items() if value is not None]
    return "\r\n".join([start_line, *lines, "", body]).encode()


def build_response(request, status, body="", **headers):
    echoed_headers = {name: request[name] for name in ("Via", "From", "To", "Call-ID", "CSeq")}
    return build_message(f"SIP/2.0 {status} Status", echoed_headers | headers, body)


class PbxDialog:
    def __init__(self, address, number="700"):
        self.address = "{}:{}".format(*address)
        self.number = number
        self.call_id = uuid.uuid4().hex
        self.to = f"<sip:{number}@hub.example>"
        self.cseq = 0

    def build_request(self, method, body="", cseq=None, **headers):
        if cseq is None:
            self.cseq += 1
        cseq = cseq or self.cseq
        default_headers = {
            "Via": f"SIP/2.0/UDP {self.address};branch=z9hG4bK{cseq};rport",
            "From": '"Front desk" <sip:+15550100123@pbx.example>;tag=pbx',
            "To": self.to,
            "Call_ID": self.call_id,
            "CSeq": f"{cseq} {method}",
            "Contact": f"<sip:pbx@{self.address}>",
        }
        return build_message(
            f"{method} sip:{self.number}@hub.example SIP/2.0", default_headers | headers, body
        )

    def build_cancel(self):
        return self.build_request("CANCEL", cseq=1)

    def build_ack(self, final_response, body=""):
        """Build the ACK for `final_response`. It has a new branch for a 200, and otherwise the INVITE's."""
        self.to = final_response["To"]
        cseq = int(final_response["CSeq"].split()[0])
        via = (
            {"Via": f"SIP/2.0/UDP {self.address};branch=z9hG4bKack{cseq}"}
            if final_response.kind == 200
            else {}
        )
        return self.build_request("ACK", body, cseq, **via)

    def build_notify(self, status, event="refer"):
        state = "active" if status < 200 else "terminated;reason=noresource"
        headers = {"Event": event, "Subscription_State": state, "Content_Type": "message/sipfrag"}
        return self.build_request("NOTIFY", f"SIP/2.0 {status} Status\r\n", **headers)

    def build_dtmf_info(self, digit):
        body = f"Signal={digit}\r\nDuration=160\r\n"
        return self.build_request("INFO", body, Content_Type="application/dtmf-relay")
