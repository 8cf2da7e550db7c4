import pytest

from hub.audio.g711 import SILENCE
from media.legs.base import TransferError
from media.legs.frame_pacer import MAX_LAG_FRAMES, MAX_LEAD_FRAMES
from media.legs.stream import MAX_QUEUED_FRAMES, StreamLeg
from tests.support.sip_harness import AGENT_FRAME, CALLER_FRAME, FakeParty


@pytest.fixture
def party():
    def fail_transfer(number):
        raise TransferError("No Redis.")

    party = FakeParty(StreamLeg("1", "700", fail_transfer), lambda _: None)
    party.start()
    return party


def run_ticks(leg, tick_count, frame=b""):
    for _ in range(tick_count):
        leg.tick(True)
        leg.receive_audio(frame)


def test_chunks_of_any_size_are_delivered_immediately_as_complete_frames(party):
    for chunk in (CALLER_FRAME[:100], CALLER_FRAME[100:] + CALLER_FRAME[:1], CALLER_FRAME[1:]):
        party.leg.receive_audio(chunk)
    assert party.received_frames == [CALLER_FRAME, CALLER_FRAME]


def test_stall_is_filled_with_silence_and_the_lead_is_dropped_in_the_next_pause(party):
    run_ticks(party.leg, 50)
    assert party.received_frames == [SILENCE] * (50 - MAX_LAG_FRAMES)
    party.leg.receive_audio(CALLER_FRAME * 50)
    assert len(party.received_frames) == 50 + MAX_LEAD_FRAMES
    run_ticks(party.leg, 50, SILENCE)
    assert len(party.received_frames) == 100 + MAX_LAG_FRAMES


def test_silence_is_sent_only_after_bridged_frames_stop(party):
    party.get_next_frame = lambda: b""
    for _ in range(20):
        party.leg.tick(True)
        party.leg.send_frame(AGENT_FRAME)
    run_ticks(party.leg, 15)
    assert list(party.leg.send_queue.queue) == [AGENT_FRAME] * 20 + [SILENCE]


def test_send_queue_is_bounded_if_the_peer_does_not_read(party):
    run_ticks(party.leg, 500)
    assert party.leg.send_queue.qsize() == MAX_QUEUED_FRAMES


def test_transfer_that_cannot_be_stored_keeps_the_leg_open(party):
    with pytest.raises(TransferError):
        party.leg.transfer("201")
    run_ticks(party.leg, 1)
    assert (list(party.leg.send_queue.queue), party.leg.transferred_to) == ([AGENT_FRAME], None)
