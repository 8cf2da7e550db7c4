"""AI Hub → HTTP Tools: the tools that a tenant's agents share."""

import time

from flask import render_template, request
from flask.typing import ResponseReturnValue

from hub.config.tools.http_tool import HttpTool
from hub.core.errors import ToolError
from hub.db.tables import ResourceRow
from hub.schema.base import InvalidInputError, Resource
from hub.services import resource_tests
from webapp.auth.permissions import ADMIN_ROLES, ProtectedBlueprint, get_tenant_scope
from webapp.forms.form import ModelForm
from webapp.views import crud

blueprint = ProtectedBlueprint("http_tools", tenant=ADMIN_ROLES)


def _handle_edit(row: ResourceRow | None) -> ResponseReturnValue:
    saved = row.resource if row else None
    form = build_tool_form(saved)
    return handle_test_action(form, saved) or crud.handle_form(form, row, "http_tools/edit.html")


crud.register_crud_views(blueprint, HttpTool, "/http-tools", edit_view=_handle_edit)


def build_tool_form(saved: Resource | None) -> ModelForm[HttpTool]:
    form = ModelForm(HttpTool, crud.dump_without_secrets(saved))
    form.controlling_fields |= {"method", "authentication"}
    authentication = form.get_value("authentication")
    is_applicable = {
        "body": form.get_value("method") != "GET",
        "key_header": authentication == "api_key",
        "username": authentication == "basic",
        "credentials": authentication != "none",
    }
    for name in is_applicable:
        if not is_applicable[name]:
            form.hide_field(name)
    return form


def handle_test_action(form: ModelForm[HttpTool], saved: Resource | None) -> str | None:
    """Run the tool and render the result if the Try button was pressed, and otherwise return None."""
    if form.action != "try":
        return None
    caller = request.form.get("_caller", "")
    started_at = time.monotonic()
    try:
        tool = crud.parse_unsaved_connection(form, saved)
        arguments = {
            parameter.name: request.form.get(f"_sample_{index}")
            for index, parameter in enumerate(tool.parameters)
        }
        result = resource_tests.call_http_tool(get_tenant_scope(), tool, caller, arguments)
    except InvalidInputError as error:
        return crud.render_test_result(form.format_issue(error.issues[0]))
    except ToolError as error:
        return crud.render_test_result(str(error))
    return render_template(
        "http_tools/test_result.html", result=result, seconds=time.monotonic() - started_at
    )
