"""Factories for tests that request every route: a row for each path parameter, and path builders."""

import re
from io import BytesIO

from hub.config.knowledge import Article
from hub.config.live_transcription import LiveTranscription
from hub.config.provider import Provider
from hub.config.telephony.twilio import TwilioAccount
from hub.config.tickets import TicketQueue
from hub.config.tools.ecommerce import OnlineStore
from hub.config.tools.http_tool import HttpTool
from hub.config.tools.mcp_server import McpServer
from hub.config.webhooks import Webhook
from hub.db.tables import DeliveryRow, TicketRow, get_utc_now
from hub.services.accounts import api_tokens
from hub.services.articles import uploads
from hub.services.articles.service import save_article
from hub.services.audit.log import OPERATOR_ACTOR
from hub.services.jobs import queue as job_queue
from hub.services.jobs.context import JobContext
from hub.services.tenant_config.transaction import edit_tenant_config
from hub.services.tickets import service as ticket_service
from tests.support.factories import routed_calls, routing_resources, sample_data
from tests.support.lookups import find_resource_row, find_user_row

DEFAULT_PATH_VALUES = {
    "tenant": "acme",
    "slug": "acme",
    "key": "201",
    "position": 0,
    "number": 2,
    "name": "points",
    "before": 1000,
    "filename": "logo.svg",
}


def create_all_resources(tenant_scope, url):
    """Create a row for every collection, and return the IDs keyed by URL path segment.

    The tenant must have the user `clerk`. Its providers and tools point to `url`.
    """
    session = tenant_scope.session
    api_tokens.create_tenant_token(tenant_scope, OPERATOR_ACTOR)
    with edit_tenant_config(tenant_scope, OPERATOR_ACTOR) as transaction:
        provider_row = find_resource_row(tenant_scope, "Main")
        transaction.save_resource(
            provider_row.resource.model_copy(
                update={"url": url, "credentials": {"api_key": sample_data.API_KEY}}
            ),
            provider_row,
        )
        transaction.save_resource(McpServer(name="Calendar", url=url))
        transaction.save_resource(tool := HttpTool(name="points", url=url))
        transaction.save_resource(
            OnlineStore(
                name="Shop", platform="baselinker", url=url, credentials={"token": sample_data.API_KEY}
            )
        )
        transaction.save_resource(Provider(name="Ears", vendor="builtin", scopes=["realtime_stt"]))
        transaction.save_resource(
            LiveTranscription(name="Assist", provider="Ears", callback_url=url.replace("http", "ws"))
        )
        transaction.save_resource(TicketQueue(name="Support"))
        webhook = transaction.save_resource(Webhook(name="CRM", url=url, events=["call.ended"]))
        transaction.save_resource(TwilioAccount(name="Twilio", auth_token=sample_data.API_KEY))
        article = save_article(transaction, Article(title="Hours", text="Nine to five."))
        agent_row = find_resource_row(tenant_scope, "reception")
        transaction.save_resource(agent_row.resource.model_copy(update={"own_tools": [tool]}), agent_row)
    sample_data.enable_call_transcription(tenant_scope, allow_in_self_care=True)
    routed_calls.create_extension(tenant_scope, "299", owner="clerk")
    call_id = sample_data.create_call(
        "acme",
        [
            *routed_calls.QUEUED_CALL_EVENTS[1:3],
            *routed_calls.LIVE_TRANSCRIPTION_EVENTS,
            *sample_data.TICKETED_CALL_EVENTS,
        ],
    )
    ticket_service.run_ticket_job(JobContext(tenant_scope, 0, call_id, {}, is_interactive=True))
    uploads.enqueue_document_upload(
        tenant_scope, OPERATOR_ACTOR, find_resource_row(tenant_scope, "General"), "a.doc", BytesIO(b"x")
    )
    routing_resources.create_routing_resources(tenant_scope)
    return {
        "extensions": find_resource_row(tenant_scope, "201").id,
        "queues": find_resource_row(tenant_scope, "Sales").id,
        "ring-groups": find_resource_row(tenant_scope, "Workshop").id,
        "call-flows": find_resource_row(tenant_scope, "Main menu").id,
        "sounds": find_resource_row(tenant_scope, "Welcome").id,
        "registrations": find_resource_row(tenant_scope, "Head office").id,
        "twilio-accounts": find_resource_row(tenant_scope, "Twilio").id,
        "jobs": job_queue.list_jobs(tenant_scope, "upload")[0].id,
        "articles": article.id,
        "tickets": tenant_scope.get_row(TicketRow).id,
        "names": find_resource_row(tenant_scope, "Support").id,
        "stores": find_resource_row(tenant_scope, "Shop").id,
        "http-tools": find_resource_row(tenant_scope, "points").id,
        "mcp-servers": find_resource_row(tenant_scope, "Calendar").id,
        "providers": provider_row.id,
        "agents": find_resource_row(tenant_scope, "reception").id,
        "trunks": find_resource_row(tenant_scope, "Office").id,
        "dids": find_resource_row(tenant_scope, "+15550100").id,
        "users": find_user_row(session, "clerk").id,
        "system/tokens": api_tokens.issue_api_token(
            session, OPERATOR_ACTOR, None, api_tokens.TokenSettings()
        )[0].id,
        "tokens": session.scalar(api_tokens.select_api_tokens(tenant_scope.tenant)).id,
        "calls": call_id,
        "my-calls": sample_data.create_call(
            "acme",
            [*routed_calls.LIVE_TRANSCRIPTION_EVENTS, *routed_calls.DIRECT_CALL_EVENTS],
            extension="299",
            started_at=get_utc_now(),
        ),
        "live-calls": call_id,
        "webhooks": webhook.id,
        "webhook-deliveries": tenant_scope.get_row(DeliveryRow).id,
        "live-transcriptions": find_resource_row(tenant_scope, "Assist").id,
        "voicemail": routed_calls.create_voicemail("acme", "299"),
    }


def build_path(rule, ids, **values):
    """Fill the parameters of the URL `rule` from `values`, `ids` and `DEFAULT_PATH_VALUES`."""
    row_id = next((row_id for collection, row_id in ids.items() if f"/{collection}/" in rule), None)
    return re.sub(
        r"<(?:\w+:)?(\w+)>",
        lambda match: str((DEFAULT_PATH_VALUES | {"id": row_id} | values)[match[1]]),
        rule,
    )


def build_readable_path(rule, ids, tenant_scope):
    """Like `build_path`, but fill `key` with the key of a resource of the route's kind."""
    collection = rule.partition("/<key")[0].rpartition("/")[2]
    kind = "webhooks" if collection == "webhook-secrets" else collection
    keys = [row.key for row in tenant_scope.list_resources() if row.kind == kind] if "<key" in rule else []
    return build_path(rule, ids, key=next(iter(keys), ""))
