"""The agent list and the agent editor."""

from flask import flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from hub.config import presets
from hub.config.tools.ecommerce import TAG_LABELS
from hub.config.validation.draft import parse_draft_leniently, validate_draft
from hub.db.tables import ResourceRow
from hub.schema.base import InvalidInputError, ValidationIssue
from hub.services.agents import drafts
from hub.services.tenant_config import agent_versions
from hub.services.tenant_config.publisher import build_snapshot
from hub.text.languages import LANGUAGES
from webapp.auth.permissions import get_actor, get_tenant_scope
from webapp.views import crud
from webapp.views.agents.common import blueprint, get_agent_row
from webapp.views.agents.form import AgentForm

EDIT_CONFLICT_MESSAGE = (
    "Someone changed this agent after you opened it. Reload to see that, or save again to replace it."
)
RELATED_PAGE_ENDPOINTS = {
    "knowledge": "knowledge_base.list_articles",
    "mcp_server": "mcp_servers.edit_resource",
    "http_tool": "http_tools.edit_resource",
    "store": "stores.edit_resource",
    "ticket_lists": "names.show_ticket_lists",
}


@blueprint.get("/agents")
def list_resources() -> str:
    config = build_snapshot(get_tenant_scope())
    published_agents = {agent.slug: agent for agent in config.agents}
    rows_and_agents = [
        (row, published_agents.get(row.key) or parse_draft_leniently(drafts.get_editable_document(row))[0])
        for row in get_tenant_scope().list_agents()
    ]
    return render_template(
        "agents/index.html", rows_and_agents=rows_and_agents, config=config, languages=LANGUAGES
    )


@blueprint.route("/agents/new", methods=["GET", "POST"])
@blueprint.route("/agents/<id:id>", methods=["GET", "POST"])
def edit_resource(id: int | None = None) -> ResponseReturnValue:
    row = None if id is None else get_agent_row(id)
    form = AgentForm(row, build_snapshot(get_tenant_scope()))
    fingerprint = request.form.get("_seen") or (drafts.get_draft_fingerprint(row) if row else "")
    if form.is_submitted:
        with form.catch_validation_errors():
            if row and fingerprint != drafts.get_draft_fingerprint(row):
                raise InvalidInputError(ValidationIssue((), EDIT_CONFLICT_MESSAGE))
            saved_row = drafts.save_draft(get_tenant_scope(), get_actor(), form.values, row)
            match request.form.get("_then", "").split(":"):
                case ["publish"]:
                    return redirect(url_for(".publish_draft", id=saved_row.id))
                case ["tool", name]:
                    return redirect(url_for(".edit_http_tool", id=saved_row.id, name=name or None))
                case ["open", page] if page in RELATED_PAGE_ENDPOINTS:
                    flash("The draft is saved. When you are done here, go back to the agent's Actions tab.")
                    return redirect(url_for(RELATED_PAGE_ENDPOINTS[page]))
            if not row:
                flash("The draft is saved. It takes no calls until you publish it.")
                return redirect(url_for(".edit_resource", id=saved_row.id, _tab=request.form.get("_tab")))
        fingerprint = drafts.get_draft_fingerprint(row) if row else ""
    errors, form.warnings = validate_draft(form.values, form.config, form.published_slug)
    # A new agent has no name or slug yet, which is not worth reporting.
    form.draft_issues = [issue for issue in errors if row or issue.field_path[0] not in ("name", "slug")]
    return form.render(
        "agents/edit.html",
        row=row,
        fingerprint=fingerprint,
        personas=presets.PERSONAS,
        tags=TAG_LABELS,
        undeletable_reason=row and _get_undeletable_reason(form, row),
    )


@blueprint.post("/agents/<id:id>/switch")
def toggle_agent(id: int) -> ResponseReturnValue:
    row = get_agent_row(id)
    enabled = request.form.get("enabled") == "on"
    drafts.set_agent_enabled(get_tenant_scope(), get_actor(), row, enabled)
    flash(f"The agent {row.key} is turned {'on' if enabled else 'off'}.")
    return redirect(url_for(".list_resources"))


@blueprint.post("/agents/<id:id>/duplicate")
def duplicate_agent(id: int) -> ResponseReturnValue:
    copy = drafts.duplicate_agent(get_tenant_scope(), get_actor(), get_agent_row(id))
    flash("This copy is a draft. It is turned off, and has no dial number.")
    return redirect(url_for(".edit_resource", id=copy.id))


@blueprint.post("/agents/<id:id>/delete")
def delete_resource(id: int) -> ResponseReturnValue:
    return crud.delete_row(get_agent_row(id))


def _get_undeletable_reason(form: AgentForm, row: ResourceRow) -> str:
    """Return why the agent cannot be deleted, or "" if it can."""
    if agent_versions.has_taken_calls(get_tenant_scope(), row):
        return "It has taken calls, so it can be turned off but not deleted."
    dependents = form.config.get_dependents()[row.kind, row.key]
    dependent_names = ", ".join(f"the {dependent.noun} {dependent.key}" for dependent in dependents)
    return dependent_names and f"It is used by {dependent_names}, so it cannot be deleted."
