"""The media side of knowledge search, when the web processes run on other machines."""

from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from hub.config.knowledge import SearchOptions
from hub.core.errors import ToolError
from hub.tools import knowledge_search
from tests.support.ports import allocate_port


class EchoPathHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(self.path.encode())


def test_search_fails_over_to_the_next_web_url(set_env):
    unreachable_url = f"http://127.0.0.1:{allocate_port()}"
    with HTTPServer(("127.0.0.1", 0), EchoPathHandler) as web:
        Thread(target=web.handle_request, daemon=True).start()
        set_env(AIHUB_WEB_URLS=f"{unreachable_url}, http://127.0.0.1:{web.server_port}/")
        assert (
            knowledge_search.request_knowledge_search("acme", "hours", SearchOptions())
            == knowledge_search.SEARCH_PATH
        )
    set_env(AIHUB_WEB_URLS=unreachable_url)
    with pytest.raises(ToolError):
        knowledge_search.request_knowledge_search("acme", "hours", SearchOptions())
