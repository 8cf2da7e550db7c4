"""A factory for one resource of every kind that the API exposes."""

from io import BytesIO

from hub.config.agent.agent import Agent
from hub.config.knowledge import Article
from hub.config.tenant import RESOURCE_CLASSES
from hub.db.tables import TicketRow
from hub.services.accounts import api_tokens
from hub.services.articles import uploads
from hub.services.articles.service import save_article
from hub.services.audit.log import OPERATOR_ACTOR
from hub.services.jobs.context import JobContext
from hub.services.tenant_config.credentials import encrypt_agent_tool_secrets
from hub.services.tenant_config.transaction import edit_tenant_config
from hub.services.tickets import service as ticket_service
from tests.support.factories import routed_calls, routing_resources, sample_data
from tests.support.factories.sample_data import API_KEY
from tests.support.lookups import find_resource_row, find_user_row


def create_api_resources(tenant_scope, url=sample_data.VENDOR_URL, key=API_KEY):
    """Create a resource of each kind, with every type of secret set to `key`.

    Return the IDs of the rows that are not resources, keyed by API collection.
    """
    routing_resources.create_routing_resources(tenant_scope)
    tool = {"name": "points", "url": url, "authentication": "bearer", "credentials": {"secret": key}}
    tool |= {"headers": {"X-Token": key}}
    callback = {"callback_url": url.replace("http", "ws"), "signing_secret": key, "headers": {"X-Key": key}}
    with edit_tenant_config(tenant_scope, OPERATOR_ACTOR) as transaction:
        for kind, document in (
            ("providers", {"name": "Ears", "vendor": "builtin", "scopes": ["realtime_stt"]}),
            ("mcp_servers", {"name": "Calendar", "url": url, "headers": {"Authorization": key}}),
            ("http_tools", tool),
            ("stores", {"name": "Shop", "platform": "baselinker", "url": url, "credentials": {"token": key}}),
            ("live_transcriptions", {"name": "Assist", "provider": "Ears"} | callback),
            ("ticket_queues", "Support"),
            ("ticket_categories", "Billing"),
            ("ticket_priorities", "High"),
            ("twilio_accounts", {"name": "Twilio", "auth_token": key}),
            ("webhooks", {"name": "CRM", "url": url, "events": ["call.ended"]}),
        ):
            transaction.save_resource(RESOURCE_CLASSES[kind].parse(document))
        agent_row = find_resource_row(tenant_scope, "reception")
        agent = Agent.parse(agent_row.document | {"own_tools": [tool | {"name": "own_points"}]})
        transaction.save_resource(encrypt_agent_tool_secrets(agent, {}), agent_row)
        article = save_article(transaction, Article(title="Hours", text="We open from nine to five."))
    slug = tenant_scope.tenant.slug
    call_id = sample_data.create_call(
        slug,
        [
            *routed_calls.QUEUED_CALL_EVENTS[1:3],
            *routed_calls.LIVE_TRANSCRIPTION_EVENTS,
            *sample_data.TICKETED_CALL_EVENTS,
        ],
    )
    ticket_service.run_ticket_job(JobContext(tenant_scope, 0, call_id, {}, is_interactive=True))
    return {
        "articles": article.id,
        "calls": call_id,
        "jobs": uploads.enqueue_document_upload(
            tenant_scope, OPERATOR_ACTOR, find_resource_row(tenant_scope, "General"), "a.doc", BytesIO(b"x")
        ).id,
        "tickets": tenant_scope.get_row(TicketRow).id,
        "tokens": api_tokens.issue_api_token(
            tenant_scope.session, OPERATOR_ACTOR, tenant_scope.tenant, api_tokens.TokenSettings()
        )[0].id,
        "users": find_user_row(tenant_scope.session, "clerk" if slug == "acme" else "stranger").id,
        "voicemail": routed_calls.create_voicemail(slug, "201"),
    }
