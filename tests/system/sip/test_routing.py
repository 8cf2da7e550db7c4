"""Routing of inbound calls to extensions and voicemail."""

from hub.audio.wav import build_pcm_wav
from tests.doubles.openai import ScriptedReply, generate_silence, generate_tone, measure_tone_seconds
from tests.support.waiting import wait_until
from tests.system.sip.agent_helpers import REALTIME_ENGINE
from tests.system.sip.extension_helpers import (
    CALLER_NUMBER,
    TONE_HERTZ,
    build_extension,
    generate_party_tone,
    wait_for_two_way_audio,
)
from tests.system.sip.tenant import build_openai_provider, get_call_outcome, get_call_route

PROMPT_HERTZ, AGENT_HERTZ, MUSIC_HERTZ = 2400, 2600, 2800
EVERY_DAY = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
ALL_DAY = [
    {"days": EVERY_DAY, "opens": opens, "closes": closes}
    for opens, closes in (("06:00", "18:00"), ("18:00", "06:00"))
]


def create_sound(directory, name, hertz, seconds):
    path = directory / f"{name}.wav"
    path.write_bytes(build_pcm_wav(generate_tone(hertz, seconds)))
    return {"name": name, "file": path.name}


def test_did_routes_through_hours_menu_agent_and_queue_to_phone(
    create_extension_tenant, two_node_hub, openai
):
    agent = {"slug": "desk", "name": "Desk", "introduction": "Hello.", "keypad": {"enabled": True}}
    steps = [
        {"name": "Hours", "type": "hours", "periods": ALL_DAY, "open": "Menu"},
        {"name": "Menu", "type": "menu", "sound": "Options", "keys": [{"key": "2", "next": "Agent"}]},
        {"name": "Agent", "type": "agent", "agent": "desk"},
    ]
    tenant = create_extension_tenant(
        did={"call_flow": "Main", "service_plan": "Gold", "rating_extension": "900"},
        call_flows=[{"name": "Main", "steps": steps}],
        sounds=[
            create_sound(two_node_hub.directory, "Options", PROMPT_HERTZ, 10),
            create_sound(two_node_hub.directory, "Music", MUSIC_HERTZ, 1),
        ],
        providers=[build_openai_provider(openai)],
        agents=[agent | REALTIME_ENGINE | {"transfers": [{"name": "to_bookings", "number": "600"}]}],
        queues=[{"name": "Bookings", "number": "600", "members": ["202", "201"], "music": "Music"}],
    )
    openai.queue_transcripts("Bookings, please.")
    openai.queue_replies(
        ScriptedReply("Welcome.", hertz=AGENT_HERTZ), ScriptedReply("One moment.", {"to_bookings": {}})
    )
    phone, caller = (
        tenant.register_phone("201", audio_codecs="PCMA"),
        tenant.start_caller(generate_silence(60)),
    )

    caller.dial(tenant.did)
    caller.wait_for_tone(PROMPT_HERTZ, 0.2)
    caller.send_command("sndcode", "2")
    wait_until(
        lambda: (
            '"said"' in tenant.read_spooled_events()
            and measure_tone_seconds(AGENT_HERTZ, caller.received_audio) >= 0.2
        )
    )
    caller.play_audio(generate_tone(TONE_HERTZ[CALLER_NUMBER], 0.6))
    caller.wait_for_tone(MUSIC_HERTZ, 0.2)
    caller.play_audio(generate_party_tone(CALLER_NUMBER))
    assert phone.answer().startswith(f"sip:{CALLER_NUMBER}@")
    wait_for_two_way_audio({CALLER_NUMBER: caller, "201": phone})
    phone.hang_up()
    caller.wait_for_call_end()

    call = tenant.wait_for_call_to(tenant.did)
    assert get_call_route(call) == [
        ("call_flow", "Main", False),
        ("agent", "desk", True),
        ("queue", "Bookings", False),
        ("extension", "201", True),
    ]
    assert get_call_outcome(call) == ("answered", "voice_agent", "callee")
    assert (call["caller"], call["trunk"], call["transferred_to"]) == (CALLER_NUMBER, "carrier", "600")
    assert (call["service_plan"], call["rating_extension"]) == ("Gold", "900")
    assert [utterance["text"] for utterance in call["transcript"]] == [
        "Welcome.",
        "Bookings, please.",
        "One moment.",
    ]
    assert {stats["party"]: stats["codec"] for stats in call["quality"]} == {
        CALLER_NUMBER: "PCMU",
        "201": "PCMA",
    }
    assert all(stats["packets"] > 10 and stats["loss_percent"] == 0 for stats in call["quality"])
    assert all(1 <= stats["mos"] <= 4.5 for stats in call["quality"])

    caller_audio, callee_audio = tenant.download_recording(call)
    answer_offset = round(call["legs"][-1]["start"] * 8000)
    assert measure_tone_seconds(AGENT_HERTZ, callee_audio[:answer_offset]) >= 0.3
    assert measure_tone_seconds(TONE_HERTZ[CALLER_NUMBER], caller_audio[answer_offset:]) >= 0.2
    assert measure_tone_seconds(TONE_HERTZ["201"], callee_audio[answer_offset:]) >= 0.2
    assert (
        measure_tone_seconds(TONE_HERTZ["201"], caller_audio)
        == measure_tone_seconds(TONE_HERTZ[CALLER_NUMBER], callee_audio)
        == 0
    )


def test_an_unanswered_call_leaves_voicemail(create_extension_tenant, two_node_hub):
    tenant = create_extension_tenant(
        sounds=[create_sound(two_node_hub.directory, "Away", PROMPT_HERTZ, 0.6)],
        extensions=[build_extension("201", ring_seconds=1, voicemail={"greeting": "Away"})],
    )
    phone, caller = tenant.register_phone("201"), tenant.start_caller()
    caller.dial(tenant.did)
    phone.wait_for_event("CALL_INCOMING")
    phone.wait_for_call_end()
    wait_until(lambda: measure_tone_seconds(PROMPT_HERTZ, caller.received_audio) >= 0.2)
    wait_until(lambda: tenant.get_spooled_voicemail_seconds() >= 1)
    caller.send_command("sndcode", "#")
    caller.wait_for_call_end()

    call = tenant.wait_for_call_to(tenant.did)
    assert get_call_outcome(call) == ("missed", "voicemail", "caller")
    assert get_call_route(call) == [("extension", "201", False), ("voicemail", "201", False)]
    [message] = two_node_hub.get_json(tenant.slug, "voicemail")["items"]
    assert (message["id"], message["extension"], message["caller"]) == (call["id"], "201", CALLER_NUMBER)
    assert (
        measure_tone_seconds(
            TONE_HERTZ[CALLER_NUMBER], tenant.download_audio(f"voicemail/{message['id']}/audio")
        )
        >= 0.3
    )
