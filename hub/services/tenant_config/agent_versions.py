"""The history of an agent's published versions."""

from contextlib import suppress

from sqlalchemy import select

from hub.config.agent.agent import Agent
from hub.db.tables import CallRow, LegRow, ResourceRow, VersionRow
from hub.db.tenant_scope import TenantScope
from hub.schema.base import InvalidInputError, JsonObject, Resource
from hub.services.audit.log import Actor


def record_agent_version(row: ResourceRow, previous: Resource | None, agent: Agent, actor: Actor) -> None:
    """Add a version if `agent` differs from `previous` in more than `enabled`, and update the draft.

    The draft takes the new `enabled` flag, and is dropped if it then equals `agent`.
    """
    if not previous or previous.model_copy(update={"enabled": agent.enabled}) != agent:
        row.version = row.version + 1 if previous else 1
        row.versions.add(
            VersionRow(
                tenant_id=row.tenant_id, number=row.version, actor=actor.name, document=agent.to_json_object()
            )
        )
    draft = row.draft and fill_agent_defaults(row.draft | {"enabled": agent.enabled})
    row.draft = None if draft == agent.to_json_object() else draft


def fill_agent_defaults(document: JsonObject) -> JsonObject:
    """Add the defaults of newer settings, so that documents can be compared. An invalid one is unchanged."""
    with suppress(InvalidInputError):
        return Agent.parse(document).to_json_object()
    return document


def list_agent_versions(
    tenant_scope: TenantScope, row: ResourceRow, before: int | None = None, limit: int | None = None
) -> list[VersionRow]:
    """List at most `limit` versions with a number below `before`, newest first."""
    query = row.versions.select().where(VersionRow.number < (before or row.version + 1))
    return list(tenant_scope.session.scalars(query.order_by(VersionRow.number.desc()).limit(limit)))


def has_taken_calls(tenant_scope: TenantScope, row: ResourceRow) -> bool:
    """Return whether the agent has taken a real call under any of its slugs."""
    if not (versions := list_agent_versions(tenant_scope, row)):
        return False
    calls = (
        tenant_scope.select(CallRow)
        .join(LegRow)
        .where(
            LegRow.kind == "agent",
            LegRow.key.in_({version.document["slug"] for version in versions}),
            CallRow.started_at >= versions[-1].at,
            ~CallRow.test,
        )
    )
    return bool(tenant_scope.session.scalar(select(calls.exists())))
