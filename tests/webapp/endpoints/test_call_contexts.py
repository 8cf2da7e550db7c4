"""The call context API and the Twilio webhook. The tests act as the media node."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Timer
from xml.etree.ElementTree import canonicalize, fromstring

import pytest
from twilio.request_validator import RequestValidator
from twilio.twiml.voice_response import VoiceResponse

from hub.cluster import call_contexts, node_registry
from hub.cluster.call_contexts import ContextStream, InvalidStreamIdError, StreamResult
from hub.config.telephony.twilio import TwilioAccount
from hub.db.tables import CallRow
from hub.services.accounts import api_tokens
from hub.services.audit.log import OPERATOR_ACTOR
from hub.services.calls import pbx_annotations
from hub.services.tenant_config.transaction import edit_tenant_config
from tests.support.factories import sample_data
from webapp.endpoints.twilio_webhook import UNAVAILABLE_MESSAGE

API_PATH = "/api/v1/tenants/acme/call-contexts"
WEBHOOK_URL = "https://hub.example.com/api/v1/tenants/acme/twilio"
CALL_PARAMETERS = {"CallSid": "CA1", "From": "+15550100123", "To": "+15550100"}


@pytest.fixture
def created_context(api):
    created = api.post(API_PATH, json={"callee": "700", "caller": "+15550100123"}).json
    return f"{API_PATH}/{created['id']}", created["stream"]


def test_dialplan_posts_form_data_and_receives_plain_text(api):
    created = api.post(
        f"{API_PATH}?format=text", data={"callee": "700", "queue": "", "private": "allowed_not_screened"}
    )
    context_id, stream = created.text.split(",")
    assert created.status_code == 201
    assert len(context_id) == 32
    ContextStream.redeem(stream).store_result(StreamResult(outcome="transfer", transfer_to="201"))
    assert api.get(f"{API_PATH}/{context_id}/outcome?format=text").text == "transfer,201"


@pytest.mark.parametrize(
    "metadata", [{"caller": "5550100", "private": "prohib"}, {"caller": "Restricted"}, {}]
)
def test_private_number_is_not_stored(api, metadata):
    context_id = api.post(API_PATH, data={"callee": "700"} | metadata).json["id"]
    assert api.get(f"{API_PATH}/{context_id}").json["caller"] == "anonymous"


@pytest.mark.parametrize(
    "body", [{}, {"callee": "7", "calee": "7"}, {"callee": "7", "private": "maybe"}, [7]]
)
def test_invalid_body_is_rejected(api, body):
    assert api.post(API_PATH, json=body).status_code == 400


def test_context_is_hidden_from_other_tenants(app, tenants, created_context):
    headers = {"Authorization": f"Bearer {api_tokens.create_tenant_token(tenants['other'], OPERATOR_ACTOR)}"}
    assert (
        app.test_client().get(created_context[0].replace("acme", "other"), headers=headers).status_code == 404
    )


def test_stream_id_is_redeemed_once_under_concurrency(created_context):
    def try_redeem(stream_id):
        with suppress(InvalidStreamIdError):
            return ContextStream.redeem(stream_id)

    with ThreadPoolExecutor(8) as executor:
        assert len(list(filter(None, executor.map(try_redeem, [created_context[1]] * 16)))) == 1


def test_expired_stream_id_is_rejected_and_a_new_one_can_be_issued(api, redis, created_context):
    path, stream = created_context
    redis.expire(f"stream:{stream}", redis.ttl(f"stream:{stream}") - 62)
    with pytest.raises(InvalidStreamIdError, match="more than 60 seconds old"):
        ContextStream.redeem(stream)
    assert api.get(f"{path}/outcome").json["outcome"] == "failed"
    ContextStream.redeem(api.post(f"{path}/streams").json["stream"])
    assert api.get(path).json["outcome"] == "active"


def test_outcome_request_waits_for_the_node_until_the_timeout(api, created_context, monkeypatch):
    stream = ContextStream.redeem(created_context[1])
    monkeypatch.setattr(call_contexts, "OUTCOME_TIMEOUT_SECONDS", 0.05)
    assert api.get(f"{created_context[0]}/outcome").json["reason"] == "The media node left no outcome."
    monkeypatch.setattr(call_contexts, "OUTCOME_TIMEOUT_SECONDS", 20)
    Timer(0.1, stream.store_result, [StreamResult(outcome="completed")]).start()
    assert api.get(f"{created_context[0]}/outcome").json["outcome"] == "completed"


def test_pbx_annotations_are_merged_and_applied_once(api, session, created_context):
    call_id = sample_data.create_call("acme")
    ContextStream.redeem(created_context[1]).mark_started(call_id)
    api.post(created_context[0], data={"queue": "Sales"})
    context_json = api.post(created_context[0], json={"answered_by": "201", "held": True}).json
    assert context_json["queue"] == "Sales"
    assert context_json["answered_by"] == "201"
    assert context_json["held"] is True
    assert context_json["ended"] is False
    pbx_annotations.apply_pbx_annotations(call_id)
    notes = [entry.text for entry in session.get(CallRow, call_id).entries if entry.type == "note"]
    assert [note for note in notes if "reports" in note] == [
        "The phone system reports the queue Sales.",
        "The phone system reports that 201 answered.",
    ]


def test_rate_limits_return_429_and_a_redis_outage_returns_503(
    api, created_context, monkeypatch, set_env, tmp_path
):
    monkeypatch.setattr(call_contexts, "MAX_ANNOTATIONS", 1)
    assert [api.post(created_context[0], data={"queue": "A"}).status_code for _ in "12"] == [200, 429]
    monkeypatch.setattr(call_contexts, "MAX_REQUESTS_PER_MINUTE", 0)
    assert api.post(API_PATH, data={"callee": "700"}).status_code == 429
    set_env(REDIS_URL=f"unix://{tmp_path}/none")
    assert api.post(API_PATH, data={"callee": "700"}).status_code == 503


@pytest.fixture
def post_twilio_webhook(app, tenant_scope, set_env):
    set_env(AIHUB_STREAM_URL="wss://hub.example.com/stream")
    with edit_tenant_config(tenant_scope, OPERATOR_ACTOR) as transaction:
        transaction.save_resource(TwilioAccount(name="Main", auth_token=sample_data.API_KEY))
        transaction.save_resource(TwilioAccount(name="Night", auth_token="night", fallback="+15550100999"))

    def post_webhook(url=WEBHOOK_URL, token=sample_data.API_KEY, signed_url=None, **overrides):
        signature = RequestValidator(token).compute_signature(signed_url or url, CALL_PARAMETERS | overrides)
        return app.test_client().post(
            url, data=CALL_PARAMETERS | overrides, headers={"X-Twilio-Signature": signature}
        )

    return post_webhook


def matches_twiml(response, twiml):
    return canonicalize(response.text) == canonicalize(str(twiml))


def start_twilio_stream(post_twilio_webhook, **overrides):
    connect = fromstring(post_twilio_webhook(**overrides).text).find("Connect")
    return connect.get("action"), ContextStream.redeem(connect.find("Stream/Parameter").get("value"))


def test_twiml_matches_the_twilio_library(post_twilio_webhook):
    response = post_twilio_webhook()
    connect = fromstring(response.text).find("Connect")
    expected = VoiceResponse()
    stream = expected.connect(action=connect.get("action")).stream(url="wss://hub.example.com/stream/twilio")
    stream.parameter(name="stream", value=connect.find("Stream/Parameter").get("value"))
    assert matches_twiml(response, expected)

    expected_failure = VoiceResponse()
    expected_failure.say(UNAVAILABLE_MESSAGE)
    expected_failure.hangup()
    assert matches_twiml(post_twilio_webhook(connect.get("action")), expected_failure)
    expected_fallback = VoiceResponse()
    expected_fallback.dial().number("+15550100999")
    assert matches_twiml(post_twilio_webhook(connect.get("action"), "night"), expected_fallback)


def test_a_withheld_caller_is_anonymous_and_is_transferred_under_the_called_number(post_twilio_webhook):
    action, stream = start_twilio_stream(post_twilio_webhook, From="+266696687")
    assert stream.context.get_metadata().caller == "anonymous"
    stream.store_result(StreamResult(outcome="transfer", transfer_to="+15550100777"))
    expected = VoiceResponse()
    expected.dial(caller_id=CALL_PARAMETERS["To"]).number("+15550100777")
    assert matches_twiml(post_twilio_webhook(action, From="+266696687"), expected)


def test_signature_must_match_the_tenants_token_and_the_url(post_twilio_webhook, redis):
    assert post_twilio_webhook(token="guess").status_code == 401
    assert post_twilio_webhook(WEBHOOK_URL.replace("acme", "other")).status_code == 401
    assert post_twilio_webhook(WEBHOOK_URL.replace("acme", "nobody")).status_code == 401
    assert post_twilio_webhook(signed_url=f"{WEBHOOK_URL}/outcome").status_code == 401
    assert redis.keys("stream:*") == []
    assert ["AIHUB_HTTP_PROXIES" in call.reason for call in node_registry.list_rejected_calls("acme")] == [
        True
    ]
    assert post_twilio_webhook(signed_url=WEBHOOK_URL.replace(".com", ".com:443")).status_code == 200


def test_passive_context_has_a_stream_for_each_party(api):
    metadata = {"callee": "600", "answered_by": "201", "live_transcription": "assist"}
    context_id, *streams = api.post(f"{API_PATH}?format=text", data=metadata | {"role": "listen"}).text.split(
        ","
    )
    assert [ContextStream.redeem(stream_id).role for stream_id in streams] == ["caller", "callee"]
    assert api.get(f"{API_PATH}/{context_id}").json["answered_by"] == "201"
    # Without role=listen the hub answers the call and would ignore these fields.
    assert api.post(API_PATH, data=metadata).status_code == 400


def test_passive_call_streams_both_tracks_and_records_who_answered(post_twilio_webhook):
    response = post_twilio_webhook(f"{WEBHOOK_URL}/listen?dial=%2B15550100201&queue=S%C3%A3o")
    expected = VoiceResponse()
    stream_id = fromstring(response.text).find("Start/Stream/Parameter").get("value")
    callback = fromstring(response.text).find("Dial/Number").get("statusCallback")
    stream = expected.start().stream(url="wss://hub.example.com/stream/twilio", track="both_tracks")
    stream.parameter(name="stream", value=stream_id)
    expected.dial().number("+15550100201", status_callback=callback, status_callback_event="answered")
    assert matches_twiml(response, expected)
    context = ContextStream.redeem(stream_id).context
    post_twilio_webhook(callback, CallStatus="in-progress")
    assert context.get_metadata().queue == "São"
    assert call_contexts.get_merged_updates([context])[0].answered_by == "+15550100201"
    assert post_twilio_webhook(f"{WEBHOOK_URL}/listen?dial=NUMBER").status_code == 400


def test_dialed_party_is_the_caller_on_an_outbound_twilio_call(post_twilio_webhook):
    response = fromstring(
        post_twilio_webhook(f"{WEBHOOK_URL}/listen?dial=201", Direction="outbound-api").text
    )
    metadata = ContextStream.redeem(
        response.find("Start/Stream/Parameter").get("value")
    ).context.get_metadata()
    assert metadata.caller == "201"
    assert metadata.callee == CALL_PARAMETERS["To"]
    assert metadata.outgoing is True


def test_number_is_dialed_even_if_the_passive_stream_is_unavailable(post_twilio_webhook, monkeypatch):
    monkeypatch.setattr(call_contexts, "MAX_REQUESTS_PER_MINUTE", 0)
    expected = VoiceResponse()
    expected.dial().number("201")
    assert matches_twiml(post_twilio_webhook(f"{WEBHOOK_URL}/listen?dial=201"), expected)
