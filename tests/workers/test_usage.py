"""Usage rows from calls and jobs, their prices, and the spending limit."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import select

from hub.cdr.events import (
    CallEndedEvent,
    LegAnsweredEvent,
    LegStartedEvent,
    TicketRequestEvent,
    UsageEvent,
    UtteranceEvent,
)
from hub.cdr.usage_counter import SPENDING_LIMIT_MESSAGE, UsageSource
from hub.cluster import config_snapshots
from hub.config.billing import Price, PriceList, TenantLimits
from hub.config.knowledge import Article, SearchOptions
from hub.config.tenant import TenantProfile
from hub.core.settings import get_settings
from hub.db.engine import open_session
from hub.db.tables import CallRow, TicketRow, UsageRow, UsageTotalRow, get_utc_now
from hub.db.tenant_scope import TenantScope
from hub.schema.base import InvalidInputError
from hub.services.articles.service import save_article
from hub.services.audit.log import OPERATOR_ACTOR
from hub.services.jobs import queue as job_queue
from hub.services.jobs.context import JobContext
from hub.services.knowledge import retrieval
from hub.services.privacy import erasure
from hub.services.tenant_config.publisher import republish_stale_snapshots
from hub.services.tenant_config.transaction import edit_tenant_config
from hub.services.usage import ledger, limit_enforcement, months, spending_limits
from tests.doubles.openai import OpenAIServer
from tests.support.factories import recordings
from tests.support.factories.billing import save_prices, update_tenant_profile
from tests.support.factories.recordings import (
    VOICEMAIL_EVENTS,
    build_channel_audio,
    configure_features,
    create_recorded_call,
    make_jobs_due,
    run_jobs_and_refresh,
)
from tests.support.factories.spool import AGENT_JOINED_EVENT, CONVERSATION_EVENTS, write_spooled_call
from workers.ingest.call_importer import import_call

MINUTE_PRICE = {"vendor": "openai", "unit": "minute", "cost": "0,006", "price": "0.01"}
USAGE_SOURCE = UsageSource("Ears", "openai", "large")
ONE_MINUTE_USAGE = [("agent", USAGE_SOURCE, {"milliseconds": 60_000})]
TICKET_CALL_EVENTS = (
    AGENT_JOINED_EVENT,
    TicketRequestEvent(
        questions=[], variants=[{"key": "any", "subject": "A call"}], model={"provider": "Ears"}
    ),
    UtteranceEvent(at=1, until=2, speaker="caller", text="Call me back."),
)


@pytest.fixture
def openai(set_env):
    set_env(AIHUB_ALLOW_NETWORKS="127.0.0.0/8")
    with OpenAIServer() as server:
        yield server


@pytest.fixture
def tenant_scope(openai, session):
    save_prices(session, MINUTE_PRICE)
    return recordings.create_transcribing_tenant(session, url=openai.url, key=openai.key)


def build_usage_event(at, feature="agent", since=0, **counts):
    return UsageEvent(at=at, feature=feature, since=since, counts=counts, **USAGE_SOURCE._asdict())


def select_rows(session, *names, table=UsageRow):
    return sorted(map(tuple, session.execute(select(*(getattr(table, name) for name in names)))))


def record_one_minute(tenant_scope, **options):
    ledger.record_usage(tenant_scope, ONE_MINUTE_USAGE, **options)
    tenant_scope.session.commit()


def test_a_call_is_charged_once_however_often_it_is_imported(any_database, tenant_scope, session):
    save_prices(session, MINUTE_PRICE, {"unit": "agent_minute", "cost": 0, "price": "0.3"})
    entries = [
        build_usage_event(1, milliseconds=1000, input_tokens=50),
        build_usage_event(4, milliseconds=2000, input_tokens=-8),
    ]
    late = build_usage_event(4.5, "live_transcription", since=1, milliseconds=6000)
    directory = write_spooled_call(
        get_settings().data_dir, entries=[*CONVERSATION_EVENTS[:-1], *entries, CONVERSATION_EVENTS[-1], late]
    )
    import_call(directory)
    import_call(directory)
    names = "feature", "provider", "milliseconds", "input_tokens", "cost", "price"
    assert select_rows(session, *names) == select_rows(session, *names, table=UsageTotalRow)
    assert select_rows(session, *names) == [
        ("agent", "", 4000, 0, 0, Decimal("0.02")),
        ("agent", "Ears", 3000, 42, Decimal("0.0003"), Decimal("0.0005")),
        ("call", "", 4000, 0, 0, 0),
        ("live_transcription", "", 3000, 0, 0, 0),
        ("live_transcription", "Ears", 6000, 0, Decimal("0.0006"), Decimal("0.001")),
    ]


@pytest.mark.parametrize(
    ("test", "ending", "feature"), [(True, CONVERSATION_EVENTS[-1:], "tester"), (False, (), "agent")]
)
def test_test_calls_and_interrupted_calls_are_charged_only_for_provider_usage(
    tenant_scope, session, test, ending, feature
):
    import_call(
        write_spooled_call(
            get_settings().data_dir,
            entries=[AGENT_JOINED_EVENT, build_usage_event(5, characters=9), *ending],
            test=test,
        )
    )
    assert select_rows(session, "feature", "provider", "characters") == [(feature, "Ears", 9)]


@pytest.mark.parametrize("answered", [True, False])
def test_a_fallback_transfer_is_charged_call_minutes_but_no_agent_minutes(tenant_scope, session, answered):
    ending = {"outcome_detail": "spending_limit", "disconnected_by": "caller", "transferred_to": "201"}
    extension_events = [LegStartedEvent(at=2, kind="extension", key="201", name="Ann")]
    if answered:
        extension_events.append(LegAnsweredEvent(at=3))
    import_call(
        write_spooled_call(
            get_settings().data_dir,
            entries=[
                AGENT_JOINED_EVENT,
                *extension_events,
                CallEndedEvent(at=60, outcome="failed", **ending),
            ],
        )
    )
    assert select_rows(session, "feature", "milliseconds") == ([("call", 60_000)] if answered else [])


def test_an_erased_call_is_charged_once_although_it_stays_in_the_spool(tenant_scope, session):
    directory = write_spooled_call(get_settings().data_dir, caller="+442079460958", started_at=get_utc_now())
    erasure.erase_phone_number(
        tenant_scope, OPERATOR_ACTOR, erasure.find_erasure_match(tenant_scope, "+442079460958")
    )
    for _ in range(2):
        import_call(directory)
        make_jobs_due(session)
        run_jobs_and_refresh(session)
        assert select_rows(session, "id", table=CallRow) == []
    assert select_rows(session, "feature") == [("agent",), ("call",)]


def test_each_job_is_counted_to_its_feature_and_call(tenant_scope, session):
    summary = {"generation": "automatic", "provider": "Ears"}
    configure_features(
        tenant_scope, call_transcription={"summary": summary}, voicemail_transcription={"enabled": True}
    )
    call = create_recorded_call(tenant_scope, build_channel_audio(5, 1), build_channel_audio(5))
    message = create_recorded_call(tenant_scope, entries=VOICEMAIL_EVENTS, message=build_channel_audio(5, 1))
    ticket = create_recorded_call(tenant_scope, entries=TICKET_CALL_EVENTS)
    for _ in range(2):
        run_jobs_and_refresh(session)
        make_jobs_due(session)
    usage_by_feature_and_call = {
        row[:2]: row[2:] for row in select_rows(session, "feature", "call_id", "input_tokens", "milliseconds")
    }
    assert (
        usage_by_feature_and_call["summary", call.id]
        == usage_by_feature_and_call["ticket", ticket.id]
        == (20, 0)
    )
    assert usage_by_feature_and_call["call_transcription", call.id][1] == pytest.approx(2500, abs=700)
    assert usage_by_feature_and_call["voicemail_transcription", message.id][1] == pytest.approx(2500, abs=700)


def test_a_chunk_that_is_retried_is_counted_once(any_database, tenant_scope, session, monkeypatch):
    configure_features(tenant_scope, call_transcription={})
    clean = create_recorded_call(tenant_scope, build_channel_audio(15, 1, 6, 11))
    run_jobs_and_refresh(session)
    save_checkpoint = JobContext.save_checkpoint
    faults = [
        True,
        False,
        False,
    ]  # Popped from the end: the chunk list and one chunk are saved, then one fails.

    def save_or_fail(self, name, result):
        if faults and faults.pop():
            raise OSError("The disk is full.")
        save_checkpoint(self, name, result)

    monkeypatch.setattr(JobContext, "save_checkpoint", save_or_fail)
    retried = create_recorded_call(tenant_scope, build_channel_audio(15, 1, 6, 11))
    run_jobs_and_refresh(session)
    assert not retried.transcript
    make_jobs_due(session)
    run_jobs_and_refresh(session)
    usage_rows = select_rows(session, "call_id", "feature", "milliseconds")
    first, second = ([row[1:] for row in usage_rows if row[0] == call.id] for call in (clean, retried))
    assert (len(first), retried.transcript.is_complete, second) == (4, True, first)


def test_indexing_and_searching_count_as_knowledge(tenant_scope, session):
    with edit_tenant_config(tenant_scope, OPERATOR_ACTOR) as transaction:
        transaction.save_profile(
            TenantProfile.parse(tenant_scope.tenant.document | {"embeddings": {"provider": "Ears"}})
        )
        save_article(transaction, Article(title="Pets", text="Dogs are welcome."))
    run_jobs_and_refresh(session)
    retrieval.search_knowledge(tenant_scope, "dogs", SearchOptions())
    assert select_rows(session, "feature", "provider", "input_tokens") == [
        ("knowledge", "Ears", token_count) for token_count in (1, 6)
    ]
    update_tenant_profile(tenant_scope, limits={"monthly_spending": 0})
    assert [result.title for result in retrieval.search_knowledge(tenant_scope, "dogs", SearchOptions())] == [
        "Pets"
    ]
    assert len(select_rows(session, "id")) == 2


def test_the_most_specific_price_applies_and_repricing_is_explicit(any_database, tenant_scope, session):
    record_one_minute(tenant_scope)
    save_prices(session, MINUTE_PRICE, MINUTE_PRICE | {"model": "large", "cost": "0.1", "price": "0.2"})
    record_one_minute(tenant_scope)
    update_tenant_profile(tenant_scope, prices=[{"vendor": "openai", "unit": "minute", "price": "0,15"}])
    record_one_minute(tenant_scope)
    charged = [("0.006", "0.01"), ("0.1", "0.15"), ("0.1", "0.2")]
    assert select_rows(session, "cost", "price") == [tuple(map(Decimal, amounts)) for amounts in charged]
    assert [rate.price for rate in ledger.get_tariff(tenant_scope).list_selling_prices()] == [Decimal("0.15")]
    ledger.reprice_month(tenant_scope, OPERATOR_ACTOR, months.get_month(get_utc_now(), "UTC"))
    assert select_rows(session, "cost", "price") == [(Decimal("0.1"), Decimal("0.15"))] * 3
    totals = select_rows(session, "milliseconds", "cost", "price", table=UsageTotalRow)
    assert totals == [(180_000, Decimal("0.3"), Decimal("0.45"))]
    with pytest.raises(InvalidInputError, match="has been charged in USD"):
        save_prices(session, currency="EUR")


def test_concurrent_writers_lose_no_usage(any_database, tenant_scope, session):
    def record_in_new_session(_):
        with open_session() as thread_session:
            record_one_minute(TenantScope.from_slug(thread_session, "acme"))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(record_in_new_session, range(20)))
    assert select_rows(session, "price", table=UsageTotalRow) == [(Decimal("0.2"),)]


def test_months_follow_the_tenant_time_zone(tenant_scope, session):
    update_tenant_profile(tenant_scope, timezone="America/New_York")
    for hour in 4, 5:
        record_one_minute(tenant_scope, at=datetime(2027, 1, 1, hour, tzinfo=UTC))
    assert select_rows(session, "month") == [("2026-12",), ("2027-01",)]


@pytest.mark.parametrize("lifted_by", ["a higher limit", "the next month"])
def test_the_spending_limit_stops_work_until_it_lifts(
    any_database, tenant_scope, session, monkeypatch, lifted_by
):
    def run_maintenance():
        limit_enforcement.enforce_spending_limits(session)
        republish_stale_snapshots(session)
        run_jobs_and_refresh(session)
        return config_snapshots.get_snapshot("acme")

    configure_features(tenant_scope, call_transcription={})
    update_tenant_profile(tenant_scope, limits={"monthly_spending": "0,02"})
    recordings.create_transcribing_tenant(session, "unlimited")
    record_one_minute(tenant_scope)
    assert (
        run_maintenance().stopped_until,
        spending_limits.get_spending_status(tenant_scope).is_near_limit,
    ) == (None, False)
    record_one_minute(tenant_scope)
    call = create_recorded_call(tenant_scope, build_channel_audio(5, 1))
    create_recorded_call(tenant_scope, entries=TICKET_CALL_EVENTS)
    stopped = run_maintenance()
    assert stopped.stopped_until == months.get_month_start(
        months.add_months(months.get_month(get_utc_now(), "UTC"), 1), "UTC"
    )
    assert (run_maintenance().revision, call.transcript) == (stopped.revision, None)
    assert job_queue.find_job(tenant_scope, "transcript", call.id).error_message == SPENDING_LIMIT_MESSAGE
    assert SPENDING_LIMIT_MESSAGE in tenant_scope.get_row(TicketRow).error_message
    if lifted_by == "a higher limit":
        update_tenant_profile(tenant_scope, limits={"monthly_spending": 5})
        assert config_snapshots.get_snapshot("acme").stopped_until is None
    else:
        monkeypatch.setattr(
            spending_limits, "get_utc_now", lambda: stopped.stopped_until + timedelta(seconds=1)
        )
    run_maintenance()
    assert call.transcript


@given(st.decimals(0, 9_999_999, places=6), st.sampled_from(".,"))
def test_an_amount_round_trips_exactly(amount, decimal_mark):
    price = Price.parse({"unit": "call_minute", "price": f"{amount:f}".replace(".", decimal_mark)})
    assert Price.parse(price.to_json_object()).price == amount


@given(st.text("0123456789.,-e_ NaInf\u0663", max_size=9) | st.floats() | st.booleans())
def test_any_amount_is_parsed_exactly_or_rejected(user_input):
    try:
        amount = TenantLimits.parse({"monthly_spending": user_input}).monthly_spending
    except InvalidInputError:
        return
    assert amount >= 0
    assert amount == Decimal(str(user_input).replace(",", "."))


@pytest.mark.parametrize(
    ("price_rows", "expected_message"),
    [
        ([MINUTE_PRICE, MINUTE_PRICE], "Price 2 has the vendor, model and unit of an earlier one"),
        ([MINUTE_PRICE | {"vendor": ""}], "Choose the vendor"),
        ([MINUTE_PRICE | {"unit": "call_minute"}], "has no vendor"),
        ([MINUTE_PRICE | {"price": "1.000,50"}], "no thousands separator"),
    ],
)
def test_a_price_that_could_not_apply_is_refused(price_rows, expected_message):
    with pytest.raises(InvalidInputError, match=expected_message):
        PriceList.parse({"prices": price_rows})
