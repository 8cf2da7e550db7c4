"""Client of the `search_knowledge` tool. Media has no database, so the web process runs the search."""

from collections.abc import Mapping
from contextlib import suppress

import httpx2

from hub.config.knowledge import SearchOptions
from hub.core.crypto import issue_signed_token
from hub.core.settings import get_settings
from hub.net import http_client
from hub.net.connect import UnreachableError
from hub.tools.errors import translate_tool_errors

SEARCH_PATH = "/internal/knowledge"
TOKEN_PURPOSE = "knowledge"
SEARCH_TIMEOUT_SECONDS = 8
CONNECT_TIMEOUT_SECONDS = 2
KNOWLEDGE_BASE_LABEL = "The knowledge base"


def request_knowledge_search(tenant: str, query: str, options: SearchOptions) -> str:
    """Return JSON for the LLM, best match first: `{"results": [{title, text, questions, score}]}`."""
    with translate_tool_errors(KNOWLEDGE_BASE_LABEL):
        body = {"query": query, "reach": options.model_dump(include=set(SearchOptions.model_fields))}
        response = _post_with_failover(tenant, body)
        http_client.check_response_status(response, KNOWLEDGE_BASE_LABEL)
    return response.text


def _post_with_failover(tenant: str, body: Mapping[str, object]) -> httpx2.Response:
    """Post `body` to each web URL in turn, until one accepts the connection and responds."""

    def post_search(web_url: str) -> httpx2.Response:
        return http_client.get_local_client(None).post(
            web_url.rstrip("/") + SEARCH_PATH,
            json=body,
            headers={"Authorization": f"Bearer {issue_signed_token(TOKEN_PURPOSE, tenant)}"},
            timeout=httpx2.Timeout(SEARCH_TIMEOUT_SECONDS, connect=CONNECT_TIMEOUT_SECONDS),
        )

    *preferred_urls, last_url = get_settings().web_urls or [get_settings().web_url]
    for web_url in preferred_urls:
        with suppress(
            UnreachableError, httpx2.ConnectTimeout, httpx2.NetworkError, httpx2.RemoteProtocolError
        ):
            return post_search(web_url)
    return post_search(last_url)
