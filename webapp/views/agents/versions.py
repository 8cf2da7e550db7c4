"""Publishing an agent's draft, and restoring earlier versions."""

from itertools import zip_longest

from flask import flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from hub.config.agent.agent import Agent
from hub.config.diff import diff_configs
from hub.config.validation.draft import parse_draft_leniently, validate_draft
from hub.schema.base import InvalidInputError
from hub.services.agents import drafts
from hub.services.tenant_config import agent_versions
from hub.services.tenant_config.publisher import build_snapshot
from webapp.auth.permissions import get_actor, get_tenant_scope
from webapp.views.agents.common import blueprint, get_agent_row

VERSIONS_PER_PAGE = 20


@blueprint.route("/agents/<id:id>/publish", methods=["GET", "POST"])
def publish_draft(id: int) -> ResponseReturnValue:
    row = get_agent_row(id)
    draft = drafts.get_editable_document(row)
    config = build_snapshot(get_tenant_scope())
    errors, warnings = validate_draft(draft, config, row.key)
    if errors:
        flash("The draft is saved, but it cannot be published until it is fixed.", "warning")
        return redirect(url_for(".edit_resource", id=id))
    if request.method == "POST" and request.form.get("_seen") != drafts.get_draft_fingerprint(row):
        flash("Someone changed the draft meanwhile. These are its changes now.", "warning")
    elif request.method == "POST":
        try:
            drafts.publish_draft(get_tenant_scope(), get_actor(), row)
            flash(f"Version {row.version} of the agent {row.key} is published.")
            return redirect(url_for(".list_resources"))
        except InvalidInputError as error:
            flash(" ".join(issue.message for issue in error.issues), "danger")
    agent = Agent.parse(draft)
    return render_template(
        "agents/publish.html",
        row=row,
        agent=agent,
        changes=diff_configs(row.resource if row.version else None, agent, config.parse_vendor_settings),
        warnings=warnings,
        fingerprint=drafts.get_draft_fingerprint(row),
    )


@blueprint.get("/agents/<id:id>/versions")
@blueprint.get("/agents/<id:id>/versions/before/<id:before>")
def list_versions(id: int, before: int | None = None) -> str:
    row = get_agent_row(id)
    versions = agent_versions.list_agent_versions(
        get_tenant_scope(), row, before=before, limit=VERSIONS_PER_PAGE + 1
    )
    agents = [parse_draft_leniently(version.document)[0] for version in versions]
    parse_vendor_settings = build_snapshot(get_tenant_scope()).parse_vendor_settings
    changes = [
        diff_configs(older, newer, parse_vendor_settings) for newer, older in zip_longest(agents, agents[1:])
    ]
    return render_template(
        "agents/versions.html",
        row=row,
        name=drafts.get_editable_document(row)["name"],
        versions=list(zip(versions, changes, strict=True))[:VERSIONS_PER_PAGE],
        newest_url=before and url_for(".list_versions", id=id),
        older_url=len(versions) > VERSIONS_PER_PAGE
        and url_for(".list_versions", id=id, before=versions[-2].number),
    )


@blueprint.post("/agents/<id:id>/versions/<id:number>/restore")
def restore_version(id: int, number: int) -> ResponseReturnValue:
    row = get_agent_row(id)
    try:
        drafts.restore_version(get_tenant_scope(), get_actor(), row, number)
        flash(
            f"Version {number} is now the draft. Publish it to put it on calls."
            if row.draft
            else "The draft is discarded."
        )
    except InvalidInputError as error:
        flash(f"Version {number} cannot be restored. {error.issues[0].message}", "danger")
    return redirect(url_for(".edit_resource", id=id))
