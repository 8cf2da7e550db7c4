"""Helpers that configure, start and finish live-transcribed calls on a `RoutingHarness`."""

import gevent

from hub.audio.g711 import SILENCE
from hub.transcription import live_call_store

CALL_METADATA_TEMPLATE = """{"from": "%CALLER_ID%", "in": ["%CHANNEL_ID%", "%CHANNEL_NAME%"],
"to": "%CALLEE_ID% %CALLEE_NAME%", "n": 1}"""
EXTENSION_NAME = 'Zoë "Z" \\ %CALLER_ID%'


def configure_transcription(routing_harness, guesses=False, **settings):
    configurations = [
        {
            "name": name,
            "model": "redacting" if name == "other" else "",
            "provider": "main",
            "callback_url": "wss://receiver.test",
            "metadata": metadata_template,
            "guesses": guesses,
        }
        for name, metadata_template in [("assist", CALL_METADATA_TEMPLATE), ("other", '{"other": true}')]
    ]
    routing_harness.configure_tenant(
        live_transcriptions=configurations,
        **{"desk": {"live_transcription": "assist", "name": EXTENSION_NAME}} | settings,
    )
    return routing_harness.register_phones(201, 202)


def answer_call(routing_harness, caller, phone):
    caller.voice_frame = SILENCE
    callee = routing_harness.run_until(lambda: phone.ringing_call)
    callee.voice_frame = SILENCE
    return caller, callee.answer()


def start_transcribed_call(routing_harness, **settings):
    desk, _ = configure_transcription(routing_harness, **settings)
    return answer_call(routing_harness, routing_harness.pbx.dial("201"), desk)


def finish_call(routing_harness, caller):
    caller.hang_up()
    routing_harness.run_until(
        lambda: gevent.sleep(0.001) or not routing_harness.nodes[0].transcription_manager.finishing_tasks
    )
    return routing_harness.read_record(caller)


def get_live_call(routing_harness):
    routing_harness.nodes[0].transcription_manager.publish_updates()
    routing_harness.run(0.02)
    [live_call] = live_call_store.list_live_calls("acme")
    return live_call
