from hypothesis import given
from hypothesis import strategies as st

from media.rtp import rtcp
from media.rtp.mos import build_quality_event
from media.rtp.rtcp_reports import RtcpReporter
from tests.support.rtp_stream_driver import NAT_ADDRESS, RtpStreamDriver

UINT32S = st.integers(0, 2**32 - 1)
REPORT_BLOCKS = st.builds(
    rtcp.RtcpReportBlock, UINT32S, st.integers(0, 255), st.integers(-(2**23), 2**23 - 1), *[UINT32S] * 4
)
SENDER_INFOS = st.builds(rtcp.RtcpSenderInfo, st.integers(0, 2**64 - 1), UINT32S, UINT32S, UINT32S)
REPORTS = st.builds(rtcp.RtcpReport, UINT32S, st.none() | SENDER_INFOS, st.lists(REPORT_BLOCKS, max_size=3))


def test_a_compound_packet_has_a_report_a_cname_and_a_bye():
    report = rtcp.RtcpReport(1, None, [rtcp.RtcpReportBlock(2, 3, -1, 5, 6, 7, 8)])
    assert rtcp.serialize_rtcp_packet(report, b"ab", include_bye=True) == bytes.fromhex(
        "81c90007 00000001 00000002 03ffffff 00000005 00000006 00000007 00000008"
        "81ca0003 00000001 01026162 00000000"
        "81cb0001 00000001"
    )


@given(REPORTS, st.binary(max_size=20), st.booleans())
def test_serialized_reports_round_trip(report, cname, include_bye):
    assert rtcp.parse_rtcp_packet(rtcp.serialize_rtcp_packet(report, cname, include_bye=include_bye)) == [
        report
    ]


@given(REPORTS, st.integers(0, 80), st.binary(max_size=4), st.integers(0, 4))
def test_a_mutated_report_leaves_quality_metrics_in_range(report, offset, inserted, deleted_count):
    driver = RtpStreamDriver()
    driver.send_audio(5, NAT_ADDRESS)
    driver.stream.ssrc = report.blocks[0].ssrc if report.blocks else 0
    reporter = RtcpReporter(driver.stream, 0, 0)
    data = rtcp.serialize_rtcp_packet(report, b"x", include_bye=False)
    reporter.receive_data(data[:offset] + inserted + data[offset + deleted_count :], reporter.destination, 1)
    quality = build_quality_event("1", "PCMU", driver.stream, reporter)
    assert 1 <= quality.mos <= 4.5
    assert 0 <= (quality.far_loss_percent or 0) <= 100
    assert len(rtcp.parse_rtcp_packet(reporter.build_report_packet(2))) == 1
