"""Agent drafts and versions. Published agents are served by the generic resource routes."""

from datetime import datetime

from flask import abort, url_for
from pydantic import Field

from hub.config.agent.agent import Agent
from hub.config.diff import diff_configs
from hub.config.validation.draft import parse_draft_leniently, validate_draft
from hub.db.tables import ResourceRow, VersionRow
from hub.schema.base import ConfigModel, JsonObject, SingleLineStr
from hub.services.agents import drafts
from hub.services.tenant_config import credentials
from hub.services.tenant_config.publisher import build_snapshot
from webapp.api import resources
from webapp.api.framework.errors import FieldIssueResponse
from webapp.api.framework.pagination import PageResponse, PaginationQuery, paginate_by_id
from webapp.api.framework.routing import ApiBlueprint, ResponseModel, set_location_header
from webapp.auth.permissions import get_actor, get_tenant_scope

blueprint = ApiBlueprint("drafts", resources.format_title(Agent))


class FingerprintQuery(ConfigModel):
    seen: SingleLineStr = Field(
        "", description="The draft's fingerprint. If it has changed since, the answer is 409."
    )


class AgentEnabledBody(ConfigModel):
    enabled: bool


class DraftStatus(ResponseModel):
    slug: str = Field(description="The one in its address. A draft's own counts once it is published.")
    version: int = Field(description="The one that takes calls, or 0 if none was published.")
    unpublished: bool = Field(description="Whether the draft differs from that version.")
    fingerprint: str


class DifferenceResponse(ResponseModel):
    label: str
    before: str
    after: str


class DraftResponse(DraftStatus):
    agent: JsonObject = Field(description="An agent's settings. The editor may have left some invalid.")
    to_fix: list[FieldIssueResponse] = Field(description="These block publishing.")
    worth_checking: list[FieldIssueResponse]
    changes: list[DifferenceResponse] = Field(description="From the published version.")


class AgentVersionResponse(ResponseModel):
    number: int
    at: datetime
    actor: str
    agent: JsonObject


@blueprint.get("/agent_drafts", operation_id="drafts_index")
def list_drafts(query: PaginationQuery) -> PageResponse[DraftStatus]:
    """List every agent's standing, with those that were never published."""
    return paginate_by_id(
        query,
        get_tenant_scope().select(ResourceRow).filter_by(kind=Agent.kind),
        ResourceRow.id,
        _serialize_status,
    )


@blueprint.post("/agent_drafts", operation_id="drafts_create", status=201)
def create_draft(body: Agent) -> DraftResponse:
    """Start an agent as a draft, which takes no calls."""
    agent = credentials.encrypt_agent_tool_secrets(body, {}, resolve_host=True)
    return _build_created_response(drafts.save_draft(get_tenant_scope(), get_actor(), agent.to_json_object()))


@blueprint.get("/agents/<key>/draft", operation_id="drafts_show")
def get_draft(key: str) -> DraftResponse:
    """Read an agent's draft, and what is wrong with it."""
    return _serialize_draft(resources.get_resource_row(Agent, key))


@blueprint.put("/agents/<key>/draft", operation_id="drafts_replace", errors=[409])
def replace_draft(key: str, query: FingerprintQuery, body: Agent) -> DraftResponse:
    """Replace an agent's draft.

    It may still have problems to fix. Only enabled applies to calls at once.
    """
    row = _get_unmodified_agent(key, query)
    agent = credentials.encrypt_agent_tool_secrets(body, drafts.get_editable_document(row), resolve_host=True)
    with resources.relativize_issues(Agent, key):
        return _serialize_draft(
            drafts.save_draft(get_tenant_scope(), get_actor(), agent.to_json_object(), row)
        )


@blueprint.post("/agents/<key>/publish", operation_id="drafts_publish", errors=[409])
def publish_draft(key: str, query: FingerprintQuery) -> DraftResponse:
    """Put an agent's draft on calls, as a new version."""
    row = _get_unmodified_agent(key, query)
    with resources.relativize_issues(Agent, drafts.get_editable_document(row)["slug"]):
        drafts.publish_draft(get_tenant_scope(), get_actor(), row)
    return _serialize_draft(row)


@blueprint.put("/agents/<key>/enabled", operation_id="drafts_switch")
def set_enabled(key: str, body: AgentEnabledBody) -> AgentEnabledBody:
    """Turn an agent on or off."""
    with resources.relativize_issues(Agent, key):
        drafts.set_agent_enabled(
            get_tenant_scope(), get_actor(), resources.get_resource_row(Agent, key), body.enabled
        )
    return body


@blueprint.post("/agents/<key>/duplicate", operation_id="drafts_duplicate", status=201)
def duplicate_agent(key: str) -> DraftResponse:
    """Copy an agent, as a draft that is turned off and has no number."""
    return _build_created_response(
        drafts.duplicate_agent(get_tenant_scope(), get_actor(), resources.get_resource_row(Agent, key))
    )


@blueprint.get("/agents/<key>/versions", operation_id="drafts_history")
def list_versions(key: str, query: PaginationQuery) -> PageResponse[AgentVersionResponse]:
    """List an agent's published versions."""
    return paginate_by_id(
        query, resources.get_resource_row(Agent, key).versions.select(), VersionRow.number, _serialize_version
    )


@blueprint.post("/agents/<key>/versions/<id:number>/restore", operation_id="drafts_restore")
def restore_version(key: str, number: int) -> DraftResponse:
    """Make a version the draft.

    Restoring the latest one discards the draft.
    """
    row = resources.get_resource_row(Agent, key)
    drafts.restore_version(get_tenant_scope(), get_actor(), row, number)
    return _serialize_draft(row)


def _get_unmodified_agent(key: str, query: FingerprintQuery) -> ResourceRow:
    """Return the agent's row, or abort with 409 if its draft no longer has the fingerprint `seen`."""
    row = resources.get_resource_row(Agent, key)
    if query.seen not in ("", drafts.get_draft_fingerprint(row)):
        abort(409, "Someone has changed the draft since it had that fingerprint.")
    return row


def _build_created_response(row: ResourceRow) -> DraftResponse:
    set_location_header(url_for(".get_draft", key=row.key))
    return _serialize_draft(row)


def _serialize_status(row: ResourceRow) -> DraftStatus:
    return DraftStatus(
        slug=row.key,
        version=row.version,
        unpublished=bool(row.draft),
        fingerprint=drafts.get_draft_fingerprint(row),
    )


def _serialize_draft(row: ResourceRow) -> DraftResponse:
    draft = drafts.get_editable_document(row)
    config = build_snapshot(get_tenant_scope())
    errors, warnings = validate_draft(draft, config, row.key)
    changes = diff_configs(
        row.resource if row.version else None, parse_draft_leniently(draft)[0], config.parse_vendor_settings
    )
    return DraftResponse(
        **dict(_serialize_status(row)),
        agent=credentials.redact_agent(draft),
        to_fix=list(map(FieldIssueResponse.from_issue, errors)),
        worth_checking=list(map(FieldIssueResponse.from_issue, warnings)),
        changes=list(map(DifferenceResponse.model_validate, changes)),
    )


def _serialize_version(row: VersionRow) -> AgentVersionResponse:
    return AgentVersionResponse(
        number=row.number, at=row.at, actor=row.actor, agent=credentials.redact_agent(row.document)
    )
