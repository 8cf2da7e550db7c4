from media.call.outcome import CallOutcome


def get_disposition(outcome):
    event = outcome.build_ended_event("caller")
    return event.outcome, event.outcome_detail


def test_first_answer_is_final_unless_it_came_from_a_call_flow():
    outcome = CallOutcome()
    assert get_disposition(outcome) == ("cancelled", "not_answered")
    outcome.update("answered", "call_flow")
    outcome.update("answered", "extension")
    outcome.update("missed", "voicemail")
    assert get_disposition(outcome) == ("answered", "extension")


def test_failure_overrides_the_outcome_until_it_is_cleared():
    outcome = CallOutcome()
    outcome.fail("call_limit")
    outcome.update("missed", "no_answer")
    assert (get_disposition(outcome), outcome.get_rejection_status()) == (("failed", "call_limit"), 486)
    outcome.clear_failure()
    assert (get_disposition(outcome), outcome.get_rejection_status()) == (("missed", "no_answer"), 480)
