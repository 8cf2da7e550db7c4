"""Webhooks, from the event to a receiver that verifies signatures with the reference library."""

import re
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path
from threading import Thread

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import select, update
from standardwebhooks import WebhookVerificationError
from werkzeug.serving import make_server

from hub.config import webhooks
from hub.config.webhooks import WEBHOOK_EVENT_LABELS, Webhook
from hub.db.engine import open_session
from hub.db.tables import CallRow, DeliveryRow, TicketRow, get_utc_now
from hub.schema.base import InvalidInputError
from hub.services import tenant_file, webhook_outbox
from hub.services.audit.log import OPERATOR_ACTOR
from hub.services.calls.voicemail import Mailboxes
from hub.services.tenant_config.transaction import edit_tenant_config
from hub.services.webhooks import deliveries, delivery_attempts, http_client, payloads
from tests.doubles.openai import ScriptedReply
from tests.doubles.openai_size_limit import SizeLimitedOpenAIServer
from tests.doubles.webhook_receiver import SECRET, WebhookReceiver
from tests.support.factories import recordings, routed_calls, sample_data
from tests.support.job_runner import run_pending_jobs
from tests.support.lookups import find_resource_row, get_last_audit_entry
from tests.support.waiting import wait_until
from workers.jobs.webhook_dispatcher import MAX_THREADS_PER_TENANT, WebhookDispatcher

API_PATH = "/api/v1/tenants/acme"


@pytest.fixture
def receiver(set_env):
    set_env(AIHUB_ALLOW_NETWORKS="127.0.0.0/8", AIHUB_PUBLIC_URL="http://localhost")
    with WebhookReceiver() as server:
        yield server


@pytest.fixture
def webhook(receiver, tenant_scope):
    return create_webhook(tenant_scope, receiver.origin, "call.ended")


def create_webhook(tenant_scope, url, *event_types, name="CRM", **fields):
    with edit_tenant_config(tenant_scope, OPERATOR_ACTOR) as transaction:
        return transaction.save_resource(
            Webhook(name=name, url=url, events=event_types, signing_secret=SECRET, **fields)
        )


def send_due_deliveries(session):
    """Send deliveries as the worker would, until none is due."""
    with open_session() as worker_session:
        for _, webhook_id in delivery_attempts.list_due_webhooks(worker_session):
            while delivery_attempts.send_next_delivery(worker_session, webhook_id):
                pass
    session.expire_all()


def skip_backoff(session):
    session.execute(update(DeliveryRow).filter_by(status="pending").values(due_at=get_utc_now()))
    session.commit()


def list_deliveries(session):
    session.expire_all()
    return session.scalars(select(DeliveryRow).order_by(DeliveryRow.created_at)).all()


def test_call_voicemail_and_ticket_payloads_are_signed_and_match_the_api(
    any_database, receiver, tenant_scope, api, session
):
    create_webhook(tenant_scope, receiver.origin, *WEBHOOK_EVENT_LABELS)
    routed_calls.create_extension(tenant_scope, "299")
    call_id = sample_data.create_call("acme", sample_data.TICKETED_CALL_EVENTS)
    voicemail_id = routed_calls.create_voicemail("acme", "299")
    run_pending_jobs()
    send_due_deliveries(session)
    payloads_by_event = {(event["type"], event["data"]["id"]): event["data"] for event in receiver.events}
    calls_by_id = {item["id"]: item for item in api.get(f"{API_PATH}/calls").json["items"]}
    call_details = api.get(f"{API_PATH}/calls/{call_id}").json
    ticket_id = tenant_scope.get_row(TicketRow).id
    assert len(receiver.events) == 5
    assert payloads_by_event == {
        ("call.ended", call_id): calls_by_id[call_id],
        ("call.ended", voicemail_id): calls_by_id[voicemail_id],
        ("transcript.ready", call_id): calls_by_id[call_id]
        | {key: call_details[key] for key in ("transcript", "transcription")},
        ("voicemail.received", voicemail_id): api.get(f"{API_PATH}/voicemail").json["items"][0],
        ("ticket.created", ticket_id): api.get(f"{API_PATH}/tickets/{ticket_id}").json,
    }
    assert {event["tenant"] for event in receiver.events} == {"acme"}
    assert {delivery.status for delivery in list_deliveries(session)} == {"delivered"}


def test_each_transcript_and_summary_event_is_delivered_once(receiver, session):
    with SizeLimitedOpenAIServer() as openai:
        tenant_scope = recordings.create_transcribing_tenant(session, url=openai.url, key=openai.key)
        summary = {"generation": "automatic", "provider": "Ears"}
        recordings.configure_features(
            tenant_scope, call_transcription={"summary": summary}, voicemail_transcription={"enabled": True}
        )
        create_webhook(
            tenant_scope, receiver.origin, "transcript.ready", "summary.ready", "voicemail.transcribed"
        )
        openai.queue_transcripts("My bike.", "Ring me.")
        openai.queue_replies(ScriptedReply("About a bike."))
        recordings.create_recorded_call(
            tenant_scope, recordings.build_channel_audio(4, 1), recordings.build_channel_audio(4)
        )
        run_pending_jobs()
        recordings.create_recorded_call(
            tenant_scope, entries=recordings.VOICEMAIL_EVENTS, message=recordings.build_channel_audio(4, 1)
        )
        run_pending_jobs()
    send_due_deliveries(session)
    transcript, summary, message = (event["data"] for event in receiver.events)
    assert transcript["transcription"]["segments"][0]["text"] == "My bike."
    assert summary["summary"]["text"] == "About a bike."
    assert message["text"] == "Ring me."


def test_test_calls_other_tenants_and_rollbacks_create_no_delivery(webhook, receiver, tenant_scope, session):
    create_webhook(tenant_scope, receiver.origin, "summary.ready", name="Other events")
    create_webhook(tenant_scope, receiver.origin, "call.ended", name="Off", enabled=False)
    sample_data.create_call("acme", test=True)
    sample_data.create_call("other")
    assert list_deliveries(session) == []
    webhook_outbox.enqueue_webhook_event(
        tenant_scope, tenant_scope.get_row(CallRow, id=sample_data.create_call("acme")), "call.ended"
    )
    session.rollback()
    assert [delivery.webhook.key for delivery in list_deliveries(session)] == ["CRM"]


def test_admins_are_warned_of_a_failing_or_auto_disabled_webhook(
    any_database, webhook, receiver, tenant_scope, tenant_admin_client, session
):
    def get_home_text_after_attempts(status, attempts=1):
        receiver.status = status
        for _ in range(attempts):
            skip_backoff(session)
            send_due_deliveries(session)
        return tenant_admin_client.get_page("/t/acme/").get_text("main")

    create_webhook(tenant_scope, receiver.origin, "call.ended", name="Resting", enabled=False)
    sample_data.create_call("acme")
    assert "The webhook" not in get_home_text_after_attempts(500, 2)
    assert (
        "The webhook CRM is missing events. Its last failure: The receiver answered with HTTP 500."
        in get_home_text_after_attempts(500)
    )
    assert "The webhook" not in get_home_text_after_attempts(200)
    sample_data.create_call("acme")
    assert "The webhook CRM was switched off" in get_home_text_after_attempts(410)
    assert "The webhook CRM was switched off" in tenant_admin_client.get_page("/t/acme/webhooks").get_text(
        "main"
    )


def test_anonymous_callers_extension_is_not_in_the_payload(webhook, receiver, session):
    sample_data.create_call("acme", caller="anonymous", extension="90817263", direction="internal")
    send_due_deliveries(session)
    assert receiver.events[0]["data"]["caller"] == "anonymous"
    assert b"90817263" not in receiver.requests[0].body


def test_retries_keep_the_id_and_last_about_a_day(any_database, webhook, receiver, session):
    receiver.status = 500
    receiver.text = b"<b>\0\xff" + b"x" * 100_000
    sample_data.create_call("acme")
    total_backoff = timedelta()
    for _ in delivery_attempts.BACKOFF_SECONDS:
        send_due_deliveries(session)
        total_backoff += list_deliveries(session)[0].due_at - get_utc_now()
        skip_backoff(session)
    send_due_deliveries(session)
    (delivery,) = list_deliveries(session)
    assert timedelta(hours=22) < total_backoff < timedelta(hours=28)
    assert delivery.status == "failed"
    assert delivery.due_at is None
    assert len(delivery.attempts) == 9
    assert delivery.attempts[0]["answer"] == "<b> \ufffd" + "x" * 495
    assert [request.headers["webhook-id"] for request in receiver.requests] == [delivery.id] * 9


def test_a_redirect_is_not_followed(webhook, receiver, session):
    receiver.status = 307
    sample_data.create_call("acme")
    send_due_deliveries(session)
    assert len(receiver.requests) == 1
    assert "redirects" in list_deliveries(session)[0].attempts[0]["problem"]


def test_address_that_is_no_longer_allowed_is_not_contacted(webhook, receiver, session, set_env):
    sample_data.create_call("acme")
    set_env(AIHUB_ALLOW_NETWORKS="")
    send_due_deliveries(session)
    assert receiver.connections == []
    assert "not a public address" in list_deliveries(session)[0].attempts[0]["problem"]


def test_retry_after_also_delays_the_queued_deliveries(webhook, receiver, session):
    receiver.status = 429
    receiver.retry_after = "900"
    for _ in range(3):
        sample_data.create_call("acme", sample_data.FAILED_CALL_EVENTS)
    send_due_deliveries(session)
    assert len(receiver.requests) == 1
    assert all(
        delivery.due_at > get_utc_now() + timedelta(seconds=600) for delivery in list_deliveries(session)
    )


def test_http_410_disables_the_webhook_and_preserves_its_secret(webhook, receiver, session, tenant_scope):
    receiver.status = 410
    for _ in range(2):
        sample_data.create_call("acme", sample_data.FAILED_CALL_EVENTS)
    send_due_deliveries(session)
    assert len(receiver.requests) == 1
    assert [delivery.status for delivery in list_deliveries(session)] == ["failed"] * 2
    assert get_last_audit_entry(session) == "webhook sender changed webhook CRM enabled"
    assert deliveries.reveal_signing_secret(tenant_scope, OPERATOR_ACTOR, webhook) == SECRET
    with pytest.raises(InvalidInputError, match="switched off"):
        deliveries.resend_failed_deliveries(tenant_scope, OPERATOR_ACTOR, webhook)


def test_endless_response_times_out(webhook, receiver, session, monkeypatch):
    monkeypatch.setattr(http_client, "REQUEST_TIMEOUT_SECONDS", 0.5)
    receiver.status = "drip"
    sample_data.create_call("acme")
    send_due_deliveries(session)
    assert list_deliveries(session)[0].attempts[0]["problem"] == "The receiver did not answer in time."


def test_stalled_receivers_do_not_block_another_tenant(receiver, tenants, session, monkeypatch):
    monkeypatch.setattr(http_client, "REQUEST_TIMEOUT_SECONDS", 600)
    dispatcher = WebhookDispatcher()
    with WebhookReceiver() as stalled:
        stalled.status = "drip"
        for index in range(MAX_THREADS_PER_TENANT + 2):
            create_webhook(tenants["acme"], stalled.origin, "call.ended", name=f"Stalled {index}")
        create_webhook(tenants["other"], receiver.origin, "call.ended")
        sample_data.create_call("acme")
        wait_until(
            lambda: dispatcher.dispatch_due_webhooks() or len(stalled.requests) == MAX_THREADS_PER_TENANT
        )
        sample_data.create_call("other")
        wait_until(lambda: dispatcher.dispatch_due_webhooks() or receiver.requests)
        assert len(stalled.requests) == MAX_THREADS_PER_TENANT
    for thread in dispatcher.threads.values():
        thread.join()


def test_several_workers_send_each_delivery_once(any_database, webhook, receiver, session, tenant_scope):
    for _ in range(12):
        deliveries.enqueue_test_delivery(tenant_scope, OPERATOR_ACTOR, webhook)

    def run_worker(webhook_id):
        with open_session() as worker_session:
            while delivery_attempts.list_due_webhooks(worker_session):
                delivery_attempts.send_next_delivery(worker_session, webhook_id)

    with ThreadPoolExecutor(3) as executor:
        list(executor.map(run_worker, [webhook.id] * 3))
    assert sorted(request.headers["webhook-id"] for request in receiver.requests) == sorted(
        row.id for row in list_deliveries(session)
    )


def test_delivery_is_retried_after_its_lease_expires(webhook, receiver, session, monkeypatch):
    sample_data.create_call("acme")
    with monkeypatch.context() as patch:
        patch.setattr(http_client, "post_webhook", lambda *_: sys.exit())
        with pytest.raises(SystemExit):
            send_due_deliveries(session)
    assert (
        get_utc_now() < list_deliveries(session)[0].due_at <= get_utc_now() + delivery_attempts.LEASE_DURATION
    )
    skip_backoff(session)
    send_due_deliveries(session)
    assert len(receiver.events) == 1


def test_deleted_data_is_neither_sent_nor_kept(any_database, receiver, tenant_scope, session):
    create_webhook(tenant_scope, receiver.origin, "voicemail.received")
    routed_calls.create_extension(tenant_scope, "299")
    voicemail_id = routed_calls.create_voicemail("acme", "299")
    Mailboxes(tenant_scope).delete_message(voicemail_id, OPERATOR_ACTOR)
    send_due_deliveries(session)
    assert receiver.requests == []
    assert list_deliveries(session)[0].status == "skipped"
    session.delete(tenant_scope.get_row(CallRow, id=voicemail_id))
    session.commit()
    assert list_deliveries(session) == []


def test_delivery_log_is_pruned(webhook, tenant_scope, session):
    old_delivery, new_delivery = (
        deliveries.enqueue_test_delivery(tenant_scope, OPERATOR_ACTOR, webhook) for _ in range(2)
    )
    old_delivery.created_at -= deliveries.DELIVERY_RETENTION
    session.commit()
    deliveries.prune_deliveries(session)
    assert list_deliveries(session) == [new_delivery]


def test_previous_secret_also_signs_during_the_overlap_period(webhook, receiver, api, session, monkeypatch):
    assert api.get(f"{API_PATH}/webhook-secrets/CRM").json == {"secret": SECRET}
    assert get_last_audit_entry(session) == "API token 1 revealed the signing secret of webhook CRM"
    second_secret = api.post(f"{API_PATH}/webhook-secrets/CRM").json["secret"]
    api.post(f"{API_PATH}/webhook-tests/CRM")
    send_due_deliveries(session)
    assert receiver.requests[0].verify_signature(SECRET) == receiver.requests[0].verify_signature(
        second_secret
    )
    monkeypatch.setattr(webhooks, "SECRET_OVERLAP_SECONDS", 0)
    third_secret = api.post(f"{API_PATH}/webhook-secrets/CRM").json["secret"]
    api.post(f"{API_PATH}/webhook-tests/CRM")
    send_due_deliveries(session)
    assert receiver.requests[1].verify_signature(third_secret)["type"] == payloads.TEST_EVENT
    with pytest.raises(WebhookVerificationError):
        receiver.requests[1].verify_signature(second_secret)


@given(st.text() | st.from_regex(r"whsec_[A-Za-z0-9+/=]{0,100}", fullmatch=True))
def test_any_secret_decodes_to_a_key_or_is_rejected(text):
    try:
        assert 24 <= len(webhooks.decode_signing_secret(text)) <= 64
    except InvalidInputError as error:
        assert "whsec_" in str(error)  # noqa: PT017


def test_an_admin_adds_tests_and_resends(receiver, tenant_admin_client, tenant_scope, session):
    assert "No webhooks yet" in tenant_admin_client.get_page("/t/acme/webhooks").get_text()
    form = {"name": "CRM", "url": receiver.origin}
    assert "whsec_" in tenant_admin_client.submit_form(
        "/t/acme/webhooks/new", form, signing_secret="short"
    ).get_field_error("signing_secret")
    assert tenant_admin_client.submit_form("/t/acme/webhooks/new", form, events=[""]).get_field_error(
        "events"
    )
    assert "is saved" in tenant_admin_client.submit_form("/t/acme/webhooks/new", form).get_text()
    webhook_path = f"/t/acme/webhooks/{find_resource_row(tenant_scope, 'CRM').id}"
    secret = tenant_admin_client.post_action(f"{webhook_path}/secret").get_text("#secret")
    assert "is saved" in tenant_admin_client.submit_form(webhook_path, url=receiver.origin + "/in").get_text()
    assert secret not in tenant_admin_client.get_page(webhook_path).html
    receiver.status = 503
    receiver.text = b"<i>Busy</i>"
    delivery_page = tenant_admin_client.post_action(f"{webhook_path}/test")
    assert delivery_page.select("#attempts[hx-get]")
    send_due_deliveries(session)
    assert (
        "Failed 1 The receiver answered with HTTP 503. <i>Busy</i>"
        in tenant_admin_client.get_page("/t/acme/webhook-deliveries").get_text()
    )
    receiver.status = 200
    tenant_admin_client.post_action(delivery_page.path.removesuffix("?") + "/resend")
    send_due_deliveries(session)
    assert "Delivered" in tenant_admin_client.get_page(delivery_page.path).get_text()
    assert "Delivered" in tenant_admin_client.get_page("/t/acme/webhooks").get_text()
    assert receiver.requests[1].verify_signature(secret)["data"] == {"webhook": "CRM"}
    tenant_admin_client.post_action(f"{webhook_path}/delete")
    assert list_deliveries(session) == []


def test_the_api_manages_webhooks_and_their_log(any_database, receiver, api, session):
    created = api.post(
        f"{API_PATH}/webhooks", json={"name": "CRM", "url": receiver.origin, "events": ["call.ended"]}
    )
    assert created.status_code == 201
    assert "secret" not in created.text
    call_ids = [sample_data.create_call("acme", sample_data.FAILED_CALL_EVENTS) for _ in range(3)]
    session.execute(update(DeliveryRow).values(status="failed", due_at=None))
    session.commit()
    first_page = api.get(f"{API_PATH}/webhook-deliveries?limit=2&webhook=CRM&status=failed").json
    assert [
        delivery["call_id"] for delivery in first_page["items"] + api.get(first_page["next"]).json["items"]
    ] == call_ids[::-1]
    assert (
        api.post(f"{API_PATH}/webhook-deliveries/{first_page['items'][0]['id']}/resend").json["status"]
        == "pending"
    )
    assert api.post(f"{API_PATH}/webhook-resends/CRM").json == {"resent": 2}
    send_due_deliveries(session)
    (delivery,) = api.get(f"{API_PATH}/webhook-deliveries?call={call_ids[0]}").json["items"]
    assert delivery["status"] == "delivered"
    assert delivery["attempts"][0]["answer"] == "Thanks"


def test_tenant_file_preserves_the_secret_and_an_export_omits_it(webhook, tenant_scope, session, tmp_path):
    secret = deliveries.rotate_signing_secret(tenant_scope, OPERATOR_ACTOR, webhook)
    (file := tmp_path / "acme.yaml").write_text(tenant_file.export_tenant_file(tenant_scope))
    assert "_secret" not in file.read_text()
    assert tenant_file.apply_tenant_file(session, file).changes == []
    assert deliveries.reveal_signing_secret(tenant_scope, OPERATOR_ACTOR, webhook) == secret


def test_webhook_count_per_tenant_is_limited(webhook, receiver, tenant_scope, monkeypatch):
    monkeypatch.setattr("hub.config.validation.tenant.MAX_WEBHOOKS", 1)
    with pytest.raises(InvalidInputError, match="at most 1 webhooks"):
        create_webhook(tenant_scope, receiver.origin, "call.ended", name="Second")


def test_documented_receiver_example_works(receiver, tenant_scope, session, monkeypatch, capsys):
    manual = (Path(__file__).parents[4] / "docs/guides/webhooks.md").read_text()
    assert all(f"| `{event}` |" in manual for event in WEBHOOK_EVENT_LABELS)
    monkeypatch.setenv("WEBHOOK_SECRET", SECRET)
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], namespace := {"__name__": "receiver"})
    server = make_server("127.0.0.1", 0, namespace["app"])
    Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    try:
        url = f"http://127.0.0.1:{server.port}/"
        create_webhook(tenant_scope, url, "call.ended")
        mismatched_webhook = create_webhook(tenant_scope, url, "call.ended", name="Wrong")
        # Rotate twice, because the previous secret also signs during the overlap period.
        for _ in range(2):
            deliveries.rotate_signing_secret(tenant_scope, OPERATOR_ACTOR, mismatched_webhook)
        call_id = sample_data.create_call("acme")
        send_due_deliveries(session)
        deliveries.resend_delivery(
            tenant_scope, OPERATOR_ACTOR, tenant_scope.get_row(DeliveryRow, status="delivered")
        )
        send_due_deliveries(session)
    finally:
        server.shutdown()
    assert capsys.readouterr().out == f"call.ended {call_id}\n"
    statuses = {
        delivery.webhook.key: delivery.attempts[-1]["status"] for delivery in list_deliveries(session)
    }
    assert statuses == {"CRM": 204, "Wrong": 400}
