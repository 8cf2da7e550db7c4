"""Transcription of passive calls (SIPREC, AudioSocket, Twilio) through the built-in provider."""

import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener
from xml.etree.ElementTree import fromstring

import pytest
import yaml
from twilio.request_validator import RequestValidator

from hub.audio.g711 import SILENCE
from tests.doubles.stream_peers import AudioSocketPeer, TwilioPeer
from tests.support.fake_pbx import build_rtp
from tests.support.fake_sbc import (
    MULTIPART_CONTENT_TYPE,
    build_metadata,
    build_multipart,
    build_participant,
    build_siprec_offer,
)
from tests.support.programs import require_program
from tests.support.waiting import wait_until
from tests.system.sip.sipp import Sipp, build_send_step
from tests.system.streams.clients import get_audiosocket_port
from tests.system.transcript_receiver import TranscriptReceiver

SBC_HOST = "127.0.0.77"
CALLER = "+15550100123"
DID = "+15550100600"
MOBILE = "+15550100202"
TOKEN = "0" * 32
UTTERANCES = {
    "caller": "I would like to order a new bicycle.",
    "callee": "Thank you very much for calling us today.",
}
REQUEST_TEMPLATE = """
{method} sip:[service]@[remote_ip]:[remote_port] SIP/2.0
Via: SIP/2.0/[transport] [local_ip]:[local_port];branch=[branch]
From: <sip:src@[local_ip]:[local_port]>;tag=[pid]
To: <sip:[service]@[remote_ip]:[remote_port]>[peer_tag_param]
Call-ID: [call_id]
CSeq: {cseq} {method}
Contact: <sip:src@[local_ip]:[local_port]>;+sip.src
Max-Forwards: 70
Require: siprec
Content-Length: [len]
{rest}
"""
# SIPp plays only one RTP stream, so it logs the hub's port for the second, which the test sends.
RECEIVE_ANSWER_STEP = """<recv response="200"><action>
<ereg regexp="label:1[^m]+m=audio ([0-9]+)" search_in="body" check_it="true" assign_to="all,port"/>
<log message="[$port] [$all]"/></action></recv>"""


@pytest.fixture(scope="module")
def audio_by_speaker():
    def synthesize_speech(text):
        wav = subprocess.check_output(
            [require_program("espeak-ng", "espeak-ng"), "-v", "en-us", "-s", "140", "--stdout", text]
        )
        sox = [
            require_program("sox", "sox"),
            "-R",
            "-V1",
            "-t",
            "wav",
            "-",
            "-r",
            "8000",
            "-t",
            "ul",
            "-",
            "gain",
            "-3",
        ]
        ulaw = subprocess.check_output(sox, input=wav)
        return SILENCE * 40 + ulaw[: len(ulaw) // 160 * 160] + SILENCE * 15

    return {side: synthesize_speech(text) for side, text in UTTERANCES.items()}


@pytest.fixture
def receiver():
    with TranscriptReceiver() as receiver:
        yield receiver


def apply_tenant(hub, receiver, tenant, **overrides):
    metadata = {"from": "%CALLER_ID%", "queue": "%CHANNEL_NAME%", "to": "%CALLEE_ID%"}
    settings = {
        "tenant": tenant,
        "name": tenant,
        "providers": [{"name": "local", "vendor": "builtin", "scopes": ["realtime_stt"]}],
        "live_transcriptions": [
            {"name": "assist", "provider": "local", "callback_url": receiver.url, "metadata": metadata}
        ],
        "extensions": [{"number": "201"}, {"number": "202", "name": "Bo"}],
        "queues": [
            {"name": "Support", "number": "600", "members": ["201", "202"], "live_transcription": "assist"}
        ],
    }
    hub.apply_yaml(yaml.safe_dump(settings | overrides))


def assert_call_transcribed(hub, receiver, tenant):
    """Assert the transcripts, metadata and CDR of the tenant's call, and return its legs' names."""
    wait_until(lambda: receiver.connections and receiver.connections[0].close_code, 60)
    text = {
        side: " ".join(sentence for speaker, sentence in receiver.sentences if speaker == side).lower()
        for side in UTTERANCES
    }
    assert ["would like" in text["caller"], "thank you" in text["callee"]] == [True, True], text
    assert ["would like" in text["callee"], "thank you" in text["caller"]] == [False, False], text
    assert [connection.close_code for connection in receiver.connections] == [1000]
    assert receiver.messages[-1]["metadata"] == {"from": CALLER, "queue": "Support", "to": "202"}
    [call] = wait_until(lambda: hub.list_calls(tenant))
    assert (call["caller"], call["outcome"], call["outcome_detail"]) == (CALLER, "answered", "queue")
    return [leg["name"] for leg in hub.get_json(tenant, f"calls/{call['id']}")["legs"]]


def post_form(url, form, **headers):
    with build_opener(ProxyHandler({})).open(
        Request(url, urlencode(form).encode(), headers), timeout=20
    ) as response:
        return response.read().decode()


@pytest.mark.parametrize("transport", ["u1", "t1"], ids=["udp", "tcp"])
def test_a_siprec_session_from_sipp(demo_hub, receiver, audio_by_speaker, tmp_path, transport):
    tenant, number = f"siprec-{transport}", {"u1": "+15550100601", "t1": "+15550100602"}[transport]
    trunks, dids = [{"name": "sbc", "addresses": [SBC_HOST]}], [{"number": number, "queue": "Support"}]
    apply_tenant(demo_hub, receiver, tenant, trunks=trunks, dids=dids)
    (tmp_path / "caller.ulaw").write_bytes(audio_by_speaker["caller"])
    sdp = build_siprec_offer(
        ("[rtpstream_audio_port]", 1, "a=sendonly"), (4000, 2, "a=sendonly"), host=SBC_HOST
    )
    body = build_multipart(
        sdp, build_metadata(build_participant(CALLER, 1), build_participant("202", 2))
    ).replace("\r\n", "\n")
    steps = (
        build_send_step(
            REQUEST_TEMPLATE.format(
                method="INVITE", cseq=1, rest=f"Content-Type: {MULTIPART_CONTENT_TYPE}\n\n{body}"
            ),
            'retrans="500"',
        ),
        RECEIVE_ANSWER_STEP,
        build_send_step(REQUEST_TEMPLATE.format(method="ACK", cseq=1, rest="")),
        '<nop><action><exec rtp_stream="caller.ulaw,1,0"/></action></nop><pause milliseconds="7000"/>',
        build_send_step(REQUEST_TEMPLATE.format(method="BYE", cseq=2, rest=""), 'retrans="500"'),
        '<recv response="200"/>',
    )
    log = tmp_path / "ports.log"
    with Sipp(tmp_path, demo_hub.sip_port, SBC_HOST).start_scenario(
        number, *steps, options=["-t", transport, "-trace_logs", "-log_file", log]
    ):
        port = int(wait_until(lambda: log.exists() and log.read_text()).split()[0])
        send_rtp(audio_by_speaker["callee"], port)
    assert assert_call_transcribed(demo_hub, receiver, tenant) == ["Support", "Bo"]


def send_rtp(ulaw, port):
    with socket.socket(type=socket.SOCK_DGRAM) as sock:
        sock.bind((SBC_HOST, 0))
        for sequence_number, offset in enumerate(range(0, len(ulaw), 160)):
            sock.sendto(build_rtp(ulaw[offset : offset + 160], sequence_number, offset), ("127.0.0.1", port))
            time.sleep(0.02)


def test_two_audiosocket_taps_of_which_one_is_replaced(demo_hub, receiver, audio_by_speaker):
    hub = demo_hub
    apply_tenant(hub, receiver, "taps")

    def post_call_context(path, **form):
        url = f"{hub.url}/api/v1/tenants/taps/call-contexts{path}?format=text"
        return post_form(url, form, Authorization=f"Bearer {hub.get_token('taps')}")

    context_id, caller_stream_id, callee_stream_id = post_call_context(
        "", role="listen", caller=CALLER, callee=DID, queue="support"
    ).split(",")
    with AudioSocketPeer(get_audiosocket_port(hub), caller_stream_id) as caller, ThreadPoolExecutor() as pool:
        with AudioSocketPeer(get_audiosocket_port(hub), callee_stream_id) as replaced_tap:
            replaced_tap.send_audio(SILENCE * 25)
            replaced_tap.hang_up()
        post_call_context(f"/{context_id}", answered_by="PJSIP/202-0000002a")
        with AudioSocketPeer(
            get_audiosocket_port(hub), post_call_context(f"/{context_id}/streams", role="callee")
        ) as callee:
            list(pool.map(AudioSocketPeer.send_audio, (caller, callee), audio_by_speaker.values()))
            post_call_context(f"/{context_id}", ended="yes")
            for tap in caller, callee:
                tap.wait_for_end()
                assert tap.received_audio == b""
    assert assert_call_transcribed(hub, receiver, "taps")[-1] == "Bo"


def test_twilio_stream_with_both_tracks(demo_hub, receiver, audio_by_speaker):
    dids = [{"number": DID, "queue": "Support"}, {"number": MOBILE, "extension": "202"}]
    apply_tenant(
        demo_hub, receiver, "tracks", dids=dids, twilio_accounts=[{"name": "main", "auth_token": TOKEN}]
    )

    def post_signed_form(url, **form):
        return fromstring(
            post_form(
                url, form, **{"X-Twilio-Signature": RequestValidator(TOKEN).compute_signature(url, form)}
            )
        )

    twiml = post_signed_form(
        f"{demo_hub.url}/api/v1/tenants/tracks/twilio/listen?dial={MOBILE}", From=CALLER, To=DID
    )
    with TwilioPeer(twiml.find("Start/Stream")) as twilio:
        post_signed_form(twiml.find("Dial/Number").get("statusCallback"), CallStatus="in-progress")
        twilio.send_both_tracks(*audio_by_speaker.values())
        twilio.hang_up()
        twilio.wait_for_end()
    assert assert_call_transcribed(demo_hub, receiver, "tracks") == ["Support", "Bo"]
