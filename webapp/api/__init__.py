"""The REST API: its blueprints and token authentication. `framework.routing` declares routes."""

from functools import partial

from flask import Blueprint, Response, abort, after_this_request, g, request
from redis import RedisError
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Unauthorized

from hub.config.tenant import RESOURCE_CLASSES
from hub.db.tables import ApiTokenRow
from hub.db.tenant_scope import TenantScope
from hub.schema.base import InvalidInputError
from hub.services.accounts import api_tokens as token_service
from hub.services.common.errors import PermissionDeniedError
from webapp.api import (
    agent_report,
    agents,
    api_tokens,
    assignments,
    audit,
    call_contexts,
    calls,
    jobs,
    knowledge,
    mail,
    privacy,
    resource_tests,
    resources,
    system,
    telephony,
    tenants,
    tickets,
    usage,
    users,
    voicemail,
    webhooks,
)
from webapp.api.framework import errors, openapi
from webapp.core.database import session

# In the order of the API reference.
API_BLUEPRINTS = (
    calls.blueprint,
    agent_report.blueprint,
    voicemail.blueprint,
    call_contexts.blueprint,
    telephony.blueprint,
    telephony.rejected_calls_blueprint,
    tickets.blueprint,
    knowledge.blueprint,
    *map(resources.create_resource_blueprint, RESOURCE_CLASSES.values()),
    webhooks.blueprint,
    agents.blueprint,
    resource_tests.blueprint,
    mail.blueprint,
    tenants.settings_blueprint,
    users.blueprint,
    api_tokens.blueprint,
    jobs.blueprint,
    tenants.blueprint,
    assignments.blueprint,
    usage.blueprint,
    usage.statements_blueprint,
    usage.prices_blueprint,
    audit.blueprint,
    privacy.blueprint,
    system.health_issues_blueprint,
    system.failing_providers_blueprint,
    system.status_blueprint,
)

blueprint = Blueprint("api", __name__, url_prefix=openapi.API_ROOT)
blueprint.register_error_handler(InvalidInputError, errors.handle_invalid_input)
blueprint.register_error_handler(RedisError, errors.handle_redis_error)
for _api_blueprint in API_BLUEPRINTS:
    blueprint.register_blueprint(_api_blueprint)


@blueprint.before_request
def authenticate_token() -> None:
    authorization = request.authorization
    token = None
    if authorization and authorization.type == "bearer":
        token = token_service.find_api_token(session, authorization.token or "")
    if token is None:
        message = "Send a valid API token in the header Authorization: Bearer TOKEN."
        raise Unauthorized(message, www_authenticate=WWWAuthenticate("bearer"))
    if not token_service.is_last_used_current(token):
        after_this_request(partial(_record_token_use, token.id))
    g.token_actor = token_service.get_token_actor(token)
    if g.tenant_slug is not None:
        g.tenant_scope = _resolve_tenant_scope(token, g.tenant_slug)
    elif token.tenant:
        raise PermissionDeniedError("This needs a system token.")
    if not token_service.has_access(token, _get_required_access()):
        raise PermissionDeniedError(
            f"This token's access is only: {token_service.ACCESS_LABELS[token.access]}."
        )


def _get_required_access() -> token_service.TokenAccess:
    """Return the lowest token access level that may call the requested endpoint."""
    blueprint_name, _, view_name = (request.endpoint or "").removeprefix("api.").partition(".")
    is_upload = blueprint_name == calls.blueprint.name and view_name == calls.upload_call.__name__
    if is_upload or blueprint_name == call_contexts.blueprint.name:
        return "report_calls"
    if request.method in ("GET", "HEAD") and blueprint_name in (
        calls.blueprint.name,
        voicemail.blueprint.name,
    ):
        return "read_calls"
    return "all"


def _resolve_tenant_scope(token: ApiTokenRow, slug: str) -> TenantScope:
    if token.tenant is None:
        return TenantScope.from_slug(session, slug)
    if token.tenant.slug != slug:
        abort(404)
    return TenantScope(session, token.tenant)


def _record_token_use(token_id: int, response: Response) -> Response:
    """Update the token's last use after the response is sent, so a dialplan never waits on a write lock."""
    response.direct_passthrough = False  # Otherwise a file response skips its on-close callbacks.
    response.call_on_close(partial(token_service.update_last_used, token_id))
    return response
