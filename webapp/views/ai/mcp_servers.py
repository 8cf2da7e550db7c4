"""AI Hub → MCP Servers."""

from flask import render_template, request

from hub.config.tools.mcp_server import McpServer
from hub.core.errors import ToolError
from hub.schema.base import InvalidInputError
from hub.services import resource_tests
from webapp.auth.permissions import ADMIN_ROLES, ProtectedBlueprint
from webapp.core.database import session
from webapp.views import crud

blueprint = ProtectedBlueprint("mcp_servers", tenant=ADMIN_ROLES)


crud.register_crud_views(blueprint, McpServer, "/mcp-servers")


@blueprint.post("/mcp-servers/new/status")
@blueprint.post("/mcp-servers/<id:id>/status")
def check_server(id: int | None = None) -> str:
    """List the tools of the server in the posted form, or of the saved one if none is posted."""
    row = crud.get_optional_row(McpServer, id)
    form = crud.build_form(McpServer, row)
    tools = []
    error_message = ""
    try:
        server = crud.parse_unsaved_connection(form, row.resource if row else None)
        tools = resource_tests.list_mcp_tools(session, server)
    except InvalidInputError as error:
        error_message = form.format_issue(error.issues[0])
    except ToolError as error:
        error_message = str(error)
    return render_template(
        "mcp_servers/status.html", tools=tools, error_message=error_message, is_brief="brief" in request.args
    )
