"""Findings from packet loss, jitter and round-trip time."""

from collections.abc import Iterator
from enum import Enum, auto

from hub.cdr.events import MediaQualityEvent
from hub.db.tables import CallRow
from hub.services.call_diagnostics.findings import CallFinding

AUDIBLE_LOSS_PERCENT = 1
AUDIBLE_JITTER_MS = 30
AUDIBLE_ROUND_TRIP_MS = 300
MIN_PACKET_COUNT = 100  # Two seconds of audio. With fewer, a single lost packet exceeds 1%.


class NetworkImpairment(Enum):
    INBOUND_LOSS = auto()
    OUTBOUND_LOSS = auto()
    JITTER = auto()
    LATENCY = auto()


def iter_impairments(quality: MediaQualityEvent) -> Iterator[NetworkImpairment]:
    """Yield each measurement of `quality` that reaches its audible threshold, whatever the packet count."""
    if quality.loss_percent >= AUDIBLE_LOSS_PERCENT:
        yield NetworkImpairment.INBOUND_LOSS
    if (quality.far_loss_percent or 0) >= AUDIBLE_LOSS_PERCENT:
        yield NetworkImpairment.OUTBOUND_LOSS
    if _get_max_jitter_ms(quality) >= AUDIBLE_JITTER_MS:
        yield NetworkImpairment.JITTER
    if (quality.round_trip_ms or 0) >= AUDIBLE_ROUND_TRIP_MS:
        yield NetworkImpairment.LATENCY


def iter_network_findings(call: CallRow) -> Iterator[CallFinding]:
    for quality in call.quality:
        name = quality.party
        path = f"between the hub and {name or 'the caller'}"
        evidence = {
            impairment: _format_evidence(quality, impairment) for impairment in iter_impairments(quality)
        }
        latency_evidence = evidence.pop(NetworkImpairment.LATENCY, "")
        if evidence and quality.packets >= MIN_PACKET_COUNT:
            summary = f"The network {path} made the audio choppy."
            hint = "Look for a full link or Wi-Fi on the way, and give RTP priority."
            yield CallFinding("impaired", "network", name, summary, " ".join(evidence.values()), hint)
        if latency_evidence:
            summary = f"The network {path} delayed the audio."
            hint = "Run the hub nearer to the phone system, and look for a VPN or a full link on the way."
            yield CallFinding("slow", "network", name, summary, latency_evidence, hint)


def is_good_quality(quality: MediaQualityEvent) -> bool:
    return quality.packets >= MIN_PACKET_COUNT and not any(iter_impairments(quality))


def _get_max_jitter_ms(quality: MediaQualityEvent) -> float:
    return max(quality.jitter_ms, quality.far_jitter_ms or 0)


def _format_evidence(quality: MediaQualityEvent, impairment: NetworkImpairment) -> str:
    match impairment:
        case NetworkImpairment.INBOUND_LOSS:
            return f"{quality.loss_percent:.1f}% of their audio was lost."
        case NetworkImpairment.OUTBOUND_LOSS:
            return f"They report that {quality.far_loss_percent:.1f}% of the hub's audio was lost."
        case NetworkImpairment.JITTER:
            return f"Packets arrived unevenly, with {_get_max_jitter_ms(quality):.0f} ms of jitter."
        case NetworkImpairment.LATENCY:
            return f"A round trip took {quality.round_trip_ms:.0f} ms."
