"""A passive leg over listen-only tap streams, with at most one stream for each side."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from hub.cdr.events import CallSide
from media.legs.frame_pacer import FramePacer
from media.legs.passive import PassiveLeg


class _Tap(NamedTuple):
    stream_id: str
    pacer: FramePacer


class TapLeg(PassiveLeg):
    def __init__(self) -> None:
        super().__init__()
        self.on_frame: Callable[[CallSide, bytes], None] = lambda side, frame: None
        self.taps: dict[CallSide, _Tap] = {}

    def attach_stream(self, stream_id: str, side: CallSide) -> None:
        """Use `stream_id` as the source of `side`, replacing any earlier stream."""
        self.taps[side] = _Tap(stream_id, FramePacer(partial(self._forward_frame, side)))

    def receive_audio(self, stream_id: str, side: CallSide, ulaw: bytes) -> None:
        if (tap := self.taps.get(side)) and tap.stream_id == stream_id:
            tap.pacer.receive_audio(ulaw)

    def detach_stream(self, stream_id: str) -> None:
        self.taps = {side: tap for side, tap in self.taps.items() if tap.stream_id != stream_id}

    def tick(self, up_to_date: bool) -> None:
        if self.party and not self.is_closed:
            self.party.get_next_frame()
            for tap in self.taps.values():
                tap.pacer.tick(up_to_date)

    def _forward_frame(self, side: CallSide, frame: bytes) -> None:
        if not self.is_closed:
            self.on_frame(side, frame)
