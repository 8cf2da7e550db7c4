"""Explains one party's RTP statistics on the Network tab of a call."""

from typing import NamedTuple

from hub.cdr.events import MediaQualityEvent
from hub.services.call_diagnostics.network import NetworkImpairment, iter_impairments

MIN_GOOD_MOS = 4.0
MIN_FAIR_MOS = 3.6
IMPAIRMENT_MESSAGES = {
    NetworkImpairment.INBOUND_LOSS: "Some of what they said was lost on the way.",
    NetworkImpairment.OUTBOUND_LOSS: "Some of what was said to them was lost on the way.",
    NetworkImpairment.JITTER: "Audio arrived unevenly, which makes it choppy.",
    NetworkImpairment.LATENCY: "The delay was long enough to make people talk over each other.",
}


class QualityRating(NamedTuple):
    label: str
    color: str


def rate_quality(quality: MediaQualityEvent) -> QualityRating:
    if not quality.packets:
        return QualityRating("No audio", "red")
    if quality.mos >= MIN_GOOD_MOS:
        return QualityRating("Good", "green")
    return QualityRating("Fair", "yellow") if quality.mos >= MIN_FAIR_MOS else QualityRating("Poor", "red")


def describe_quality(quality: MediaQualityEvent) -> list[str]:
    if not quality.packets:
        return [
            "None of their audio reached the hub. Unless the call was very short, check firewalls and NAT."
        ]
    messages = [IMPAIRMENT_MESSAGES[impairment] for impairment in iter_impairments(quality)]
    if not messages and quality.mos >= MIN_GOOD_MOS:
        messages.append("The network carried the audio well.")
    if quality.far_loss_percent is None:
        messages.append("Their side sent no reports, so how the hub's audio arrived is not known.")
    return messages
