"""Provider health records from live transcription."""

import gevent
import pytest

from hub.core.errors import ProviderError
from tests.support.fake_transcription import FakeSttStream, say_text
from tests.support.health import disk, list_reported_failures  # noqa: F401
from tests.support.transcribed_calls import finish_call, start_transcribed_call


@pytest.mark.usefixtures("disk", "stt_service", "receiver")
def test_a_provider_is_reported_as_failing_until_it_transcribes_a_sentence(routing_harness, monkeypatch):
    def iter_events(self):
        gevent.sleep(0.001)
        raise ProviderError("It answered 429.", retryable=True)

    reported = []
    with monkeypatch.context() as patch:
        patch.setattr(FakeSttStream, "iter_events", iter_events)
        patch.setattr(
            "media.transcription.streaming_stt.get_backoff_seconds",
            lambda error, failure_count: 60 if failure_count > 1 else 0,
        )
        caller, _ = start_transcribed_call(routing_harness)
        with gevent.Timeout(20):
            while not (reported := list_reported_failures()):
                gevent.sleep(0.01)
        finish_call(routing_harness, caller)
    assert [failure[2:] for failure in reported] == [("realtime_stt", "live_transcription")]
    caller, _ = start_transcribed_call(routing_harness)
    say_text(caller, "Back.")
    finish_call(routing_harness, caller)
    assert list_reported_failures() == []
