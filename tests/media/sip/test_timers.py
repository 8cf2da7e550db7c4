from media.sip.timers import SipTimerQueue


def test_cancelled_timers_are_purged_early_and_the_rest_fire_in_order():
    timers, fired = SipTimerQueue(0), []
    for seconds in range(1800, 1700, -1):
        timer = timers.call_later(seconds, lambda seconds=seconds: fired.append(seconds))
        if seconds % 10:
            timer.cancel()
    timers.advance_time(60)
    assert len(timers._heap) == 10
    timers.advance_time(1800)
    assert fired == list(range(1710, 1801, 10))
