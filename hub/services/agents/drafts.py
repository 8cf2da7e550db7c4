"""Agent drafts, which calls do not see until they are published."""

from hashlib import sha256
from itertools import count

import orjson

from hub.config.agent.agent import Agent
from hub.config.validation.agent import iter_save_blocking_errors
from hub.config.validation.draft import parse_draft_leniently
from hub.db.tables import ResourceRow, VersionRow
from hub.db.tenant_scope import TenantScope
from hub.schema.base import InvalidInputError, JsonObject
from hub.services.audit.log import Actor
from hub.services.tenant_config import agent_versions
from hub.services.tenant_config.transaction import ConfigTransaction, edit_tenant_config


def get_editable_document(row: ResourceRow) -> JsonObject:
    """Return the agent's draft, or its published document if it has none."""
    return row.draft or row.document


def get_draft_fingerprint(row: ResourceRow) -> str:
    """Hash the editable document, so that the editor can detect a concurrent change."""
    return sha256(orjson.dumps(get_editable_document(row), option=orjson.OPT_SORT_KEYS)).hexdigest()[:16]


def save_draft(
    tenant_scope: TenantScope, actor: Actor, draft: JsonObject, row: ResourceRow | None = None
) -> ResourceRow:
    """Save and commit `draft`. Its `enabled` flag also applies to the published agent immediately.

    Raises `InvalidInputError` only for an invalid slug or name, or for an unsafe setting.
    """
    draft = agent_versions.fill_agent_defaults(draft)
    agent, _ = parse_draft_leniently(draft)
    if issues := list(iter_save_blocking_errors(agent, tenant_scope.tenant.profile)):
        raise InvalidInputError(*issues)
    with edit_tenant_config(tenant_scope, actor) as transaction:
        if row and row.version and row.document["enabled"] != agent.enabled:
            transaction.save_resource(row.resource.model_copy(update={"enabled": agent.enabled}), row)
        return write_draft(transaction, draft, row)


def set_agent_enabled(tenant_scope: TenantScope, actor: Actor, row: ResourceRow, enabled: bool) -> None:
    with edit_tenant_config(tenant_scope, actor) as transaction:
        if row.version:
            transaction.save_resource(row.resource.model_copy(update={"enabled": enabled}), row)
        else:
            write_draft(transaction, get_editable_document(row) | {"enabled": enabled}, row)


def publish_draft(tenant_scope: TenantScope, actor: Actor, row: ResourceRow) -> None:
    with edit_tenant_config(tenant_scope, actor) as transaction:
        transaction.save_resource(Agent.parse(get_editable_document(row)), row)


def restore_version(tenant_scope: TenantScope, actor: Actor, row: ResourceRow, number: int) -> None:
    """Copy version `number` to the draft. Restoring the published version discards the draft."""
    version = tenant_scope.get_row(VersionRow, item_id=row.id, number=number)
    with edit_tenant_config(tenant_scope, actor) as transaction:
        draft = agent_versions.fill_agent_defaults(version.document) | {"enabled": row.document["enabled"]}
        write_draft(transaction, draft, row)


def duplicate_agent(tenant_scope: TenantScope, actor: Actor, row: ResourceRow) -> ResourceRow:
    """Copy the agent to a new draft that is disabled and has no number."""
    original = get_editable_document(row)
    existing_slugs = {agent.key for agent in tenant_scope.list_agents()}
    slug = base_slug = f"{row.key[:50]}-copy"
    suffixes = count(2)
    while slug in existing_slugs:
        slug = f"{base_slug}-{next(suffixes)}"
    changes = {"slug": slug, "name": f"{original['name'][:90]} (copy)", "number": "", "enabled": False}
    with edit_tenant_config(tenant_scope, actor) as transaction:
        return write_draft(transaction, original | changes, None)


def write_draft(transaction: ConfigTransaction, draft: JsonObject, row: ResourceRow | None) -> ResourceRow:
    """Store `draft` in `row`, or in a new unpublished agent. Only its slug and name are validated."""
    agent = Agent.parse({field: draft.get(field, "") for field in ("slug", "name")})
    transaction.require_unique_key(agent, row)
    # Parsing fills in the defaults of settings that are newer than the stored document.
    published = row.resource.to_json_object() if row and row.version else {}
    previous = (row.draft or published) if row else {}
    transaction.record_edit(f"draft of agent {agent.slug}", previous, draft)
    tenant_id = transaction.tenant_scope.tenant.id
    row = row or ResourceRow(tenant_id=tenant_id, kind=Agent.kind, document={}, version=0)
    row.draft = None if draft == published else draft
    if not row.version:
        row.key = agent.slug
    transaction.session.add(row)
    return row
