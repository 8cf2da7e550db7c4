"""`aihub call`: its options, the scripted caller's endpointing, and audio loading."""

from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from cli.common.bootstrap import open_initialized_session
from cli.softphone import command
from cli.softphone.caller_audio import load_utterance, remove_long_pauses
from cli.softphone.options import place_call
from cli.softphone.scripted_caller import ScriptedCaller
from hub.audio.g711 import SILENCE, ULAW_TO_ALAW
from hub.audio.wav import build_pcm_wav
from tests.doubles.openai import generate_tone, measure_tone_seconds

AGENT_FRAME = generate_tone(400, 0.02)


def test_say_and_play_keep_their_order(monkeypatch):
    received_arguments = []
    monkeypatch.setattr(
        command, "run_call", lambda *arguments, **options: received_arguments.extend(arguments)
    )
    arguments = ["--say", "one", "700", "--play", __file__, "--say=three"]
    CliRunner().invoke(place_call, arguments, catch_exceptions=False)
    assert received_arguments == ["700", "demo", ["one", Path(__file__), "three"]]


def test_remove_long_pauses_keeps_speech_and_short_pauses():
    word = generate_tone(400, 0.2)
    trimmed = remove_long_pauses(word + SILENCE * 3 + word + SILENCE * 40 + word)
    assert trimmed == word + SILENCE * 3 + word + SILENCE * 8 + word


def test_call_to_a_stopped_hub_suggests_starting_it():
    open_initialized_session().close()
    result = CliRunner().invoke(place_call, ["700"])
    assert (result.exit_code, "aihub up" in result.stderr) == (1, True)


def simulate_call(caller, agent_speech_spans):
    """Return the times at which `caller` spoke, followed by the time at which it finished."""
    timestamps = []
    for frame in range(1, 5000):
        caller.receive_frame(
            AGENT_FRAME if any(start <= frame / 50 < end for start, end in agent_speech_spans) else SILENCE
        )
        if caller.get_next_frame() != SILENCE or caller.finished:
            timestamps.append(frame / 50)
        if caller.finished:
            break
    return pytest.approx(timestamps, abs=0.1)


def test_the_caller_waits_for_a_slow_agent_and_through_its_pauses():
    caller = ScriptedCaller([generate_tone(300, 0.02)] * 2, agent_speaks_first=True)
    assert simulate_call(caller, [(3, 4), (5, 6), (15, 16), (20, 21)]) == [7.5, 17.5, 23.5]


def test_the_caller_speaks_first_and_times_out_on_a_silent_agent():
    assert simulate_call(ScriptedCaller([generate_tone(300, 0.02)], agent_speaks_first=False), []) == [
        1.5,
        16.5,
    ]


@pytest.mark.parametrize(
    ("name", "convert"),
    [
        ("a.wav", build_pcm_wav),
        ("http: b.ulaw", bytes),
        ("c.ALAW", lambda ulaw: ulaw.translate(ULAW_TO_ALAW)),
    ],
)
def test_files_are_played_at_their_pitch_and_length(tmp_path, name, convert):
    (tmp_path / name).write_bytes(convert(generate_tone(300, 1)))
    assert measure_tone_seconds(300, load_utterance(tmp_path / name)) == 1


@pytest.mark.parametrize("content", [b"", b"not audio", build_pcm_wav(b"")])
def test_the_error_names_a_file_with_no_audio(tmp_path, content):
    (tmp_path / "bad.wav").write_bytes(content)
    with pytest.raises(click.ClickException, match=r"bad\.wav"):
        load_utterance(tmp_path / "bad.wav")
