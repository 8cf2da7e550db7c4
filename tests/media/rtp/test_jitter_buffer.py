import random
from collections import defaultdict

import pytest

from hub.audio.g711 import SILENCE, get_peak
from media.rtp.jitter_buffer import MAX_AHEAD_FRAMES, JitterBuffer


def build_frame(number):
    """Build a loud frame that encodes `number`, and so differs from other frames and from a faded copy."""
    return bytes([0, number % 100, number // 100]).ljust(160, b"\x10")


def decode_frame_numbers(frames):
    return [frame[1] + 100 * frame[2] for frame in frames if frame[0] == 0]


def run_buffer(arrivals, ticks):
    """Return the frames that a buffer delivers when each tick receives the packets in `arrivals[tick]`."""
    frames = []
    buffer = JitterBuffer(frames.append)
    for tick in range(ticks):
        for packet in arrivals.get(tick, ()):
            buffer.receive_packet(*packet)
        buffer.tick()
    return frames


def build_packet(number, ssrc=1, first_sequence=0, timestamp=0):
    return ssrc, (first_sequence + number) % 2**16, (timestamp + number * 160) % 2**32, build_frame(number)


def schedule_one_per_tick(*packets):
    return {tick: [packet] for tick, packet in enumerate(packets) if packet}


def test_in_order_packets_are_delivered_immediately():
    assert run_buffer(schedule_one_per_tick(*map(build_packet, range(3))), ticks=3) == [
        build_frame(0),
        build_frame(1),
        build_frame(2),
    ]


def test_reordered_and_duplicate_packets_are_delivered_once_and_in_order():
    arrivals = {
        0: [build_packet(0)],
        2: [build_packet(2), build_packet(1), build_packet(1)],
        3: [build_packet(3), build_packet(2)],
    }
    assert run_buffer(arrivals, ticks=4) == [build_frame(number) for number in range(4)]


def test_a_lost_packet_is_concealed_with_a_faded_copy_of_the_previous_frame():
    frames = run_buffer(
        schedule_one_per_tick(build_packet(0), None, *map(build_packet, range(2, 6))), ticks=6
    )
    assert (len(frames), decode_frame_numbers(frames)) == (6, [0, 2, 3, 4, 5])
    assert 0 < get_peak(frames[1]) < get_peak(frames[0])


def test_silence_maintains_the_frame_rate_when_packets_stop():
    frames = run_buffer(schedule_one_per_tick(build_packet(0)), ticks=100)
    assert (len(frames), set(frames[4:])) == (100, {SILENCE})


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"first_sequence": 29_980}, {"ssrc": 2, "first_sequence": 9000, "timestamp": 123_456_789}),
        ({"first_sequence": 29_980}, {"first_sequence": 9000, "timestamp": 123_456_789}),
        ({"first_sequence": 100}, {"first_sequence": 8000}),
        ({"first_sequence": 65_515, "timestamp": -3000}, {"first_sequence": 65_515, "timestamp": -3000}),
    ],
    ids=["new-source", "jump-back", "jump-ahead", "wrap"],
)
def test_no_audio_is_lost_when_sequence_numbers_jump(before, after):
    packets = [build_packet(number, **(before if number < 20 else after)) for number in range(40)]
    assert run_buffer(schedule_one_per_tick(*packets), ticks=40) == [
        build_frame(number) for number in range(40)
    ]


@pytest.mark.parametrize("step", [-90, -30, -8, 8, 90])
def test_a_small_jump_costs_under_200_ms(step):
    packets = [build_packet(number, first_sequence=0 if number < 20 else step) for number in range(40)]
    assert decode_frame_numbers(run_buffer(schedule_one_per_tick(*packets), ticks=30))[-2:] == [28, 29]


@pytest.mark.parametrize("size", [80, 240, 320, 480])
def test_packets_of_any_length_become_frames(size):
    audio, arrivals = b"".join(map(build_frame, range(60))), defaultdict(list)
    for sequence, start in enumerate(range(0, len(audio), size)):
        arrivals[start // 160].append((1, sequence, start, audio[start : start + size]))
    assert b"".join(run_buffer(arrivals, ticks=60)) == audio


def test_delayed_speech_is_delivered_and_later_silence_is_dropped_to_compensate():
    arrivals = {tick: [build_packet(tick)] for tick in range(10)} | {
        30: list(map(build_packet, range(10, 31)))
    }
    arrivals |= {tick: [(1, tick, tick * 160, SILENCE)] for tick in range(31, 100)}
    frames = run_buffer(arrivals, ticks=100)
    assert decode_frame_numbers(frames) == list(range(31))
    assert len(frames) <= 106


@pytest.mark.parametrize("seed", range(10))
def test_a_lossy_network_preserves_order_and_frame_rate(seed):
    rng = random.Random(seed)
    arrivals = defaultdict(list)
    sent_count = 0
    for number in range(1000):
        copies = rng.choices([0, 1, 2], [5, 93, 2])[0]
        if copies:
            sent_count += 1
        for _ in range(copies):
            arrivals[number + rng.choice([0, 0, 0, 1, 2])].append(build_packet(number, first_sequence=65_000))
    frames = run_buffer(arrivals, ticks=1010)
    assert decode_frame_numbers(frames) == sorted(set(decode_frame_numbers(frames)))
    assert len(decode_frame_numbers(frames)) >= sent_count * 0.99
    assert abs(len(frames) - 1010) <= 6


@pytest.mark.parametrize("seed", range(10))
def test_any_packets_give_complete_frames_at_a_bounded_rate(seed):
    rng = random.Random(seed)

    def generate_packet():
        audio = rng.randbytes(rng.choice([0, 1, 160, 160, 999]))
        return rng.choice([1, 1, 1, 2]), rng.randrange(-60, 60) % 2**16, rng.randrange(2**32), audio

    frames = run_buffer(
        {tick: [generate_packet() for _ in range(rng.randrange(4))] for tick in range(500)}, ticks=500
    )
    assert set(map(len, frames)) == {160}
    assert 480 <= len(frames) <= 510 + MAX_AHEAD_FRAMES
