"""Call quality estimation with the E-model (ITU-T G.107), using its defaults for unmeasured inputs."""

from math import log2

from hub.cdr.events import MediaQualityEvent
from media.rtp.rtcp_reports import RtcpReporter
from media.rtp.stream import RtpStream

MAX_R_FACTOR = 93.2
LOSS_ROBUSTNESS = 25.1  # Bpl of G.711 with packet loss concealment, under random loss (G.113).
FIXED_DELAY_MS = 40  # 20 ms of packetization and 20 ms in the receiver's jitter buffer.


def estimate_mos(loss_percent: float, jitter_ms: float, round_trip_ms: float) -> float:
    """Return the estimated mean opinion score, from 1 to about 4.4."""
    delay_ms = FIXED_DELAY_MS + round_trip_ms / 2 + 2 * jitter_ms
    x = log2(max(delay_ms / 100, 1))
    delay_impairment = 25 * ((1 + x**6) ** (1 / 6) - 3 * (1 + (x / 3) ** 6) ** (1 / 6) + 2)
    loss_impairment = 95 * loss_percent / (loss_percent + LOSS_ROBUSTNESS)
    r_factor = max(MAX_R_FACTOR - delay_impairment - loss_impairment, 0)
    return float(max(1 + 0.035 * r_factor + 7e-6 * r_factor * (r_factor - 60) * (100 - r_factor), 1))


def build_quality_event(
    party: str, codec: str, stream: RtpStream, reporter: RtcpReporter
) -> MediaQualityEvent:
    """Build the CDR quality event of one leg. Its MOS is that of the worse direction."""
    stats = stream.receiver_stats
    loss_percent = 100 * stats.loss_fraction
    jitter_ms = 1000 * stats.mean_jitter_seconds
    remote_loss_percent = _scale_optional(reporter.remote_loss.value, 100)
    remote_jitter_ms = _scale_optional(reporter.remote_jitter_seconds.value, 1000)
    round_trip_ms = _scale_optional(reporter.round_trip_seconds.value, 1000)
    inbound_mos = estimate_mos(loss_percent, jitter_ms, round_trip_ms or 0)
    outbound_mos = estimate_mos(remote_loss_percent or 0, remote_jitter_ms or 0, round_trip_ms or 0)
    return MediaQualityEvent(
        party=party,
        codec=codec,
        encrypted=stream.srtp is not None,
        packets=stats.packets_received,
        loss_percent=round(loss_percent, 2),
        jitter_ms=round(jitter_ms, 2),
        far_loss_percent=remote_loss_percent,
        far_jitter_ms=remote_jitter_ms,
        round_trip_ms=round_trip_ms,
        mos=round(min(inbound_mos, outbound_mos), 2) if stats.packets_received else 1,
    )


def _scale_optional(value: float | None, factor: int) -> float | None:
    return None if value is None else round(value * factor, 2)
