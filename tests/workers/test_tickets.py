"""The ticket job, against the OpenAI double."""

import sys
from datetime import timedelta

import pytest
from sqlalchemy import select, update

from hub.cdr.events import CallEndedEvent, TicketRequestEvent, UtteranceEvent
from hub.config.provider import Provider
from hub.db.tables import JobRow, TicketRow, get_utc_now
from hub.services.audit.log import OPERATOR_ACTOR
from hub.services.jobs import queue as job_queue
from hub.services.jobs.context import JobContext
from hub.services.tenant_config.transaction import edit_tenant_config
from hub.services.tickets import llm_extraction
from hub.services.tickets import service as ticket_service
from tests.doubles.openai import OpenAIServer, ScriptedReply
from tests.support.factories import sample_data
from tests.support.job_runner import run_pending_jobs
from workers.jobs import runner

REPAIR_VARIANT = {
    "key": "broken",
    "subject": "A repair",
    "queue": "Workshop",
    "priority": "High",
    "when": "Something broke.",
}
DEFAULT_VARIANT = {"key": "other", "subject": "A call"}
UTTERANCES = [
    UtteranceEvent(at=1, until=2, speaker="agent", text="Which bike?"),
    UtteranceEvent(at=3, until=4, speaker="caller", text="The red one."),
]
CALL_ENDED_EVENT = CallEndedEvent(
    at=5, outcome="answered", outcome_detail="voice_agent", disconnected_by="caller"
)

sqlite_only = pytest.mark.parametrize("any_database", ["sqlite"], indirect=True)


@pytest.fixture
def openai(any_database, session, set_env, monkeypatch):
    monkeypatch.setenv("AIHUB_ALLOW_NETWORKS", "127.0.0.0/8")
    monkeypatch.setattr(llm_extraction, "RETRY_DELAY_SECONDS", 0)
    set_env()
    with OpenAIServer() as server:
        server.tenant = sample_data.create_sample_tenant(session, "acme", "+15550100")
        with edit_tenant_config(server.tenant, OPERATOR_ACTOR) as transaction:
            transaction.save_resource(
                Provider(
                    name="Text",
                    vendor="openai",
                    scopes=["text"],
                    url=server.url,
                    credentials={"api_key": server.key},
                )
            )
        yield server
    assert server.validation_errors == []


def create_ticket_call(variants=(REPAIR_VARIANT, DEFAULT_VARIANT), utterances=UTTERANCES, **fields):
    ticket_request = TicketRequestEvent(
        questions=["Which bike?", "Since when?"], variants=list(variants), model={"provider": "Text"}
    )
    return sample_data.create_call(
        "acme",
        [sample_data.build_agent_joined_event("Reception"), ticket_request, *utterances, CALL_ENDED_EVENT],
        **fields,
    )


def run_ticket_jobs(session):
    run_pending_jobs()
    return session.scalars(select(TicketRow)).all()


def test_the_model_picks_the_variant_and_answers_the_questions(openai, session):
    openai.queue_replies(
        ScriptedReply(tools={"file_ticket": {"variant": "broken", "summary": "It broke.", "answer_1": "Red"}})
    )
    call_id = create_ticket_call()
    [ticket] = run_ticket_jobs(session)
    assert (ticket.subject, ticket.queue, ticket.priority, ticket.status, ticket.summary) == (
        "A repair",
        "Workshop",
        "High",
        "new",
        "It broke.",
    )
    assert ticket.answers == [
        {"question": "Which bike?", "answer": "Red"},
        {"question": "Since when?", "answer": ""},
    ]
    assert [comment.text for comment in ticket.comments] == ["Agent: Which bike?\nCaller: The red one."]

    job_queue.enqueue_job(session, ticket.tenant_id, "ticket", call_id)
    session.commit()
    assert (
        len(run_ticket_jobs(session)),
        len(openai.requests),
        job_queue.list_jobs(openai.tenant, "ticket"),
    ) == (
        1,
        1,
        [],
    )


def test_concurrent_workers_store_one_ticket(openai, session, monkeypatch):
    call_id = create_ticket_call()
    original_extract = ticket_service.extract_ticket

    def extract_after_other_worker(*arguments):
        monkeypatch.setattr(ticket_service, "extract_ticket", original_extract)
        ticket_service.run_ticket_job(JobContext(openai.tenant, 0, call_id, {}, is_interactive=True))
        return original_extract(*arguments)

    monkeypatch.setattr(ticket_service, "extract_ticket", extract_after_other_worker)
    assert (len(run_ticket_jobs(session)), job_queue.list_jobs(openai.tenant, "ticket")) == (1, [])


@pytest.mark.parametrize("fault", ["outage", "no_credit", "garbage", "I cannot say.", '{"variant": ["vip"]}'])
@sqlite_only
def test_a_model_failure_selects_the_default_variant(openai, session, fault):
    if " " in fault:
        openai.queue_replies(fault)
    else:
        openai.inject_fault(fault, times=2)
    create_ticket_call()
    [ticket] = run_ticket_jobs(session)
    assert (ticket.variant, len(ticket.comments)) == ("other", 1)
    assert "could not be read" in ticket.error_message


@sqlite_only
def test_without_a_default_the_model_may_decline_but_a_failure_creates_a_ticket(openai, session):
    openai.queue_replies('Here: {"variant": "(none)"}')
    create_ticket_call([REPAIR_VARIANT])
    assert run_ticket_jobs(session) == []
    openai.inject_fault("no_credit")
    create_ticket_call([REPAIR_VARIANT])
    assert [ticket.variant for ticket in run_ticket_jobs(session)] == ["broken"]


@sqlite_only
def test_test_calls_and_silent_calls_create_no_ticket(openai, session):
    create_ticket_call(test=True)
    create_ticket_call(utterances=UTTERANCES[:1])
    create_ticket_call(variants=[])
    assert (run_ticket_jobs(session), openai.requests) == ([], [])


@sqlite_only
def test_a_crashed_job_is_retried_up_to_max_attempts(openai, session, monkeypatch):
    create_ticket_call()
    with monkeypatch.context() as patch:
        patch.setitem(runner.HANDLERS, "ticket", lambda _: sys.exit())
        with pytest.raises(SystemExit):
            run_pending_jobs()
    assert run_ticket_jobs(session) == []
    session.execute(
        update(JobRow).values(due_at=get_utc_now() - timedelta(seconds=1), attempts=runner.MAX_ATTEMPTS)
    )
    session.commit()
    assert run_ticket_jobs(session) == []
    job_queue.retry_failed_jobs(session, kind="ticket")
    assert len(run_ticket_jobs(session)) == 1
