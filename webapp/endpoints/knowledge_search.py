"""Knowledge search for media nodes, which authenticate with a signed token that names the tenant."""

import orjson
from flask import Blueprint, Response, abort, request

from hub.config.knowledge import SearchOptions
from hub.core.crypto import verify_signed_token
from hub.db.tenant_scope import TenantScope
from hub.services.knowledge import retrieval
from hub.tools.knowledge_search import SEARCH_PATH, TOKEN_PURPOSE
from webapp.core.database import session

blueprint = Blueprint("knowledge", __name__)


@blueprint.post(SEARCH_PATH)
def search_knowledge() -> Response:
    token = request.headers.get("Authorization", "").removeprefix("Bearer ")
    tenant_slug = verify_signed_token(TOKEN_PURPOSE, token)
    if tenant_slug is None:
        abort(401)
    body = request.get_json()
    results = retrieval.search_knowledge(
        TenantScope.from_slug(session, tenant_slug), body["query"], SearchOptions.parse(body["reach"])
    )
    return Response(orjson.dumps({"results": results}), mimetype="application/json")
