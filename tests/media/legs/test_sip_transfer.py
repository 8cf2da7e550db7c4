import gevent
import pytest

from media.legs.base import TransferError
from tests.support.fake_pbx import build_response, list_kinds


@pytest.fixture
def transfer_task(sip_harness):
    """Yield a greenlet that is waiting for a transfer. Its value is the error message, or None."""

    def attempt_transfer():
        try:
            return sip_harness.party.leg.transfer("201")
        except TransferError as error:
            return str(error)

    sip_harness.connect_call()
    sip_harness.run(1, sip_harness.phone)
    greenlet = gevent.spawn(attempt_transfer)
    gevent.sleep(0)
    sip_harness.run(0.02, sip_harness.phone)
    yield greenlet
    greenlet.kill()


def respond_to_refer(sip_harness, status, *notify_statuses):
    sip_harness.send_sip(build_response(sip_harness.requests[0], status))
    for notify_status in notify_statuses:
        sip_harness.send_sip(sip_harness.dialog.build_notify(notify_status))


def test_a_finished_transfer_ends_the_leg(sip_harness, transfer_task):
    respond_to_refer(sip_harness, 202, 100, 200)
    assert transfer_task.get(timeout=10) is None
    assert (list_kinds(sip_harness.requests), sip_harness.party.hangup_cause) == (["REFER", "BYE"], None)


@pytest.mark.parametrize(
    ("statuses", "reason"),
    [((405,), "status 405"), ((202, 100, 486), "status 486"), ((202,), "did not say how the transfer went")],
)
def test_failed_transfer_reports_the_reason_and_keeps_the_leg(sip_harness, transfer_task, statuses, reason):
    respond_to_refer(sip_harness, *statuses)
    sip_harness.run(40, sip_harness.phone)
    assert reason in transfer_task.get(timeout=10)
    assert (
        list_kinds(sip_harness.requests),
        sip_harness.party.hangup_cause,
        len(sip_harness.phone.received_packets),
    ) == (
        ["REFER"],
        None,
        2000,
    )


def test_a_leg_that_is_dead_after_a_busy_destination_is_ended(sip_harness, transfer_task):
    respond_to_refer(sip_harness, 202, 100, 486)
    sip_harness.run(12)
    assert "did not give the caller back" in sip_harness.party.hangup_cause[1]
    assert sip_harness.requests[1].kind == "BYE"


def test_a_caller_who_hangs_up_first_was_not_transferred(sip_harness, transfer_task):
    sip_harness.send_sip(sip_harness.dialog.build_request("BYE"))
    assert "ended before" in transfer_task.get(timeout=10)
    assert sip_harness.party.hangup_cause == ("caller", "")


def test_success_after_the_transfer_timeout_still_ends_the_call(sip_harness, transfer_task):
    respond_to_refer(sip_harness, 202)
    sip_harness.run(11, sip_harness.phone)
    sip_harness.send_sip(sip_harness.dialog.build_notify(200))
    assert sip_harness.party.hangup_cause[0] == "transfer"


def test_a_caller_cannot_make_the_hub_dial(sip_harness):
    sip_harness.connect_call()
    assert list_kinds(
        sip_harness.send_sip(sip_harness.dialog.build_request("REFER", Refer_To="<sip:900@pbx.example>"))
    ) == [603]
