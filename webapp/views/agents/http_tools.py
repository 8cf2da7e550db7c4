"""The editor of an agent's own HTTP tools, which are stored in its draft."""

from flask import abort, flash, redirect, url_for
from flask.typing import ResponseReturnValue

from hub.config.tools.http_tool import HttpTool
from hub.db.tables import ResourceRow
from hub.schema.base import InvalidInputError, ValidationIssue
from hub.services.agents import drafts
from hub.services.tenant_config import credentials
from hub.services.tenant_config.transaction import edit_tenant_config
from webapp.auth.permissions import get_actor, get_tenant_scope
from webapp.views import crud
from webapp.views.agents.common import blueprint, get_agent_row
from webapp.views.ai import http_tools


@blueprint.route("/agents/<id:id>/tools", methods=["GET", "POST"])
@blueprint.route("/agents/<id:id>/tools/<name>", methods=["GET", "POST"])
def edit_http_tool(id: int, name: str = "") -> ResponseReturnValue:
    row = get_agent_row(id)
    tools = _load_tools(row, name)
    saved = tools.get(name)
    form = http_tools.build_tool_form(saved)
    if result := http_tools.handle_test_action(form, saved):
        return result
    if form.is_submitted:
        with form.catch_validation_errors():
            credentials.validate_resource_url(form.parse(), saved)
            tool = credentials.prepare_for_test(form.parse(), saved)
            if tool.name != name and tool.name in tools:
                raise InvalidInputError(
                    ValidationIssue(("name",), "The agent has another tool with this name.")
                )
            return _save_tools(row, tools | {name: tool}, f"The tool {tool.name} is in the draft.")
    return form.render(
        "agents/http_tool.html", id=id, name=name, stored_secrets=crud.get_stored_secret_names(saved)
    )


@blueprint.post("/agents/<id:id>/tools/<name>/delete")
def delete_http_tool(id: int, name: str) -> ResponseReturnValue:
    row = get_agent_row(id)
    tools = _load_tools(row, name)
    del tools[name]
    return _save_tools(row, tools, f"The tool {name} is out of the draft.")


def _load_tools(row: ResourceRow, required_name: str) -> dict[str, HttpTool]:
    """Return the draft's tools by name. Abort with 404 if `required_name` is set and not among them."""
    tools = {
        document["name"]: HttpTool.parse(document)
        for document in drafts.get_editable_document(row).get("own_tools", ())
    }
    if required_name and required_name not in tools:
        abort(404)
    return tools


def _save_tools(row: ResourceRow, tools: dict[str, HttpTool], message: str) -> ResponseReturnValue:
    draft = drafts.get_editable_document(row) | {
        "own_tools": [tool.to_json_object() for tool in tools.values()]
    }
    with edit_tenant_config(get_tenant_scope(), get_actor()) as transaction:
        drafts.write_draft(transaction, draft, row)
    flash(message)
    return redirect(url_for(".edit_resource", id=row.id, _tab="Actions"))
