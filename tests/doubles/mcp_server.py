"""A calendar service on the official MCP server, in a subprocess.

`/mcp` supports every protocol version, `/handshake/mcp` only those that start with `initialize`, and
`/sse`
the HTTP+SSE transport.
"""

import socket
import subprocess
import sys
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from typing import Annotated

TOKEN = "calendar-secret-0123456789"


@contextmanager
def run_calendar_server(port=0):
    """Run the server and yield its origin."""
    with socket.create_server(("127.0.0.1", port)) as listener:
        command = [sys.executable, "-P", __file__, str(listener.fileno())]
        process = subprocess.Popen(command, pass_fds=[listener.fileno()])
        origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
    with process:
        try:
            _wait_until_ready(origin)  # Otherwise the startup would count against a client's timeout.
            yield origin
        finally:
            process.kill()


def _wait_until_ready(origin):
    with closing(HTTPConnection(origin.removeprefix("http://"))) as connection:
        connection.request("GET", "/")
        connection.getresponse().read()


def _create_server():
    from mcp.server.mcpserver import MCPServer
    from mcp.server.mcpserver.exceptions import ToolError
    from pydantic import BaseModel, Field

    server = MCPServer("calendar", log_level="CRITICAL")

    class Patient(BaseModel):
        name: str
        age: int | None = None

    @server.tool(description="The caller asks when a visit is possible.")
    def free_slots(day: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Day"})]) -> str:
        return f"{day} at 10:30"

    @server.tool(description="The caller wants to book.")
    def book(patient: Patient) -> str:
        raise ToolError(f"{patient.name} is not on file. Your token was {TOKEN}.")

    return server


def _serve(descriptor):
    import uvicorn
    from starlette.responses import Response

    server = _create_server()
    streamable = server.streamable_http_app()
    sse = server.sse_app()

    async def app(scope, receive, send):
        headers = dict(scope.get("headers", ()))
        path = scope.get("path", "")
        if path and headers.get(b"authorization") != f"Bearer {TOKEN}".encode():
            handler = Response(status_code=401)
        elif path.startswith("/handshake") and b"mcp-method" in headers:
            handler = Response("No session.", 400)
        else:
            handler = sse if path.startswith(("/sse", "/messages")) else streamable
            if path:
                scope["path"] = path.removeprefix("/handshake")
        await handler(scope, receive, send)

    uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([socket.socket(fileno=descriptor)])


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
