"""The resource-specific steps of a `ConfigTransaction`.

To give a resource class its own rules, subclass `ResourceHooks` and add an entry to `RESOURCE_HOOKS`.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from sqlalchemy import Select, delete, func, select, update
from sqlalchemy.orm import InstrumentedAttribute

from hub.config.agent.agent import Agent
from hub.config.connection import ConnectionResource
from hub.config.knowledge import KnowledgeDirectory
from hub.config.live_transcription import LiveTranscription
from hub.config.provider import Provider
from hub.config.telephony.extensions import Extension
from hub.config.telephony.sound_files import SoundFile
from hub.config.telephony.trunks import Did, Trunk
from hub.config.tenant import TenantConfig
from hub.config.tickets import TicketCategory, TicketPriority, TicketQueue
from hub.db.tables import ArticleRow, ResourceRow, Role, TicketRow, UserRow, VersionRow
from hub.db.tenant_scope import NotFoundError, TenantScope
from hub.providers.registry import VENDORS
from hub.schema.base import InvalidInputError, Resource, ValidationIssue
from hub.services.audit.log import Actor, require_system_admin
from hub.services.knowledge.indexing import request_reindex
from hub.services.sound_files.storage import delete_unused_audio, measure_sound, release_sound_audio
from hub.services.sound_files.tts_prompts import cancel_synthesis, enqueue_synthesis, resolve_sound_audio
from hub.services.tenant_config.agent_versions import has_taken_calls, record_agent_version
from hub.services.tenant_config.credentials import prepare_for_storage

MAX_KNOWLEDGE_CHARS = 30_000_000


@dataclass
class PendingSave[R: Resource]:
    """A resource that is being saved. `previous` and `existing_row` are None if it is new."""

    tenant_scope: TenantScope
    actor: Actor
    resource: R
    previous: Resource | None
    existing_row: ResourceRow | None
    after_save: list[Callable[[ResourceRow], None]] = field(default_factory=list)  # Called with the row.


class ResourceHooks[R: Resource]:
    """The steps that a resource class can add to a transaction. The defaults do nothing."""

    def authorize(self, actor: Actor, resource: R | None, row: ResourceRow | None) -> None:
        """Raise `PermissionDeniedError` if `actor` may not make this change.

        `resource` is None for a deletion, and `row` is None for an addition.
        """

    def find_unpublished_row(self, tenant_scope: TenantScope, resource: R) -> ResourceRow | None:
        """Return the row that a new `resource` takes over instead of adding one."""
        return None

    def select_key_conflicts(self, tenant_scope: TenantScope, resource: R) -> Select[ResourceRow] | None:
        """Return a query for the rows whose key conflicts with that of `resource`, in any tenant."""
        return None

    def before_save(self, save: PendingSave[R]) -> None:
        """Validate or replace `save.resource`, and add callbacks to `save.after_save`.

        The field paths in an `InvalidInputError` are relative to the resource.
        """

    def after_rename(self, tenant_scope: TenantScope, old_key: str, new_key: str) -> None:
        """Update the table columns that hold `old_key`."""

    def before_delete(self, tenant_scope: TenantScope, row: ResourceRow) -> None:
        """Raise `InvalidInputError` if `row` cannot be deleted."""

    def after_delete(self, tenant_scope: TenantScope, row: ResourceRow) -> None:
        """Release what the deleted `row` owned."""

    # The remaining hooks run for every registry entry, whichever resources the transaction changed.

    def rename_references(self, tenant_scope: TenantScope, renamed: Resource, new_key: str) -> None:
        """Update references to `renamed` in documents that are stored outside `ResourceRow.document`."""

    def iter_issues(self, tenant_scope: TenantScope) -> Iterator[ValidationIssue]:
        """Yield violations of tenant-wide limits that the config snapshot cannot check."""
        yield from ()

    def before_commit(self, tenant_scope: TenantScope) -> None:
        """Add writes to a transaction that has passed validation."""

    def after_commit(self, config: TenantConfig) -> None:
        """Clean up after `config` has been committed and published."""


class _ConnectionHooks(ResourceHooks[ConnectionResource]):
    def before_save(self, save: PendingSave[ConnectionResource]) -> None:
        save.resource = prepare_for_storage(save.resource, save.previous)


class _AgentHooks(ResourceHooks[Agent]):
    def find_unpublished_row(self, tenant_scope: TenantScope, resource: Agent) -> ResourceRow | None:
        return tenant_scope.find_row(ResourceRow, kind=Agent.kind, key=resource.key, version=0)

    def before_save(self, save: PendingSave[Agent]) -> None:
        def record_version(row: ResourceRow) -> None:
            record_agent_version(row, save.previous, save.resource, save.actor)

        save.after_save.append(record_version)

    def before_delete(self, tenant_scope: TenantScope, row: ResourceRow) -> None:
        if has_taken_calls(tenant_scope, row):
            message = f"The {Agent.noun} {row.key} has taken calls. Turn it off instead."
            raise InvalidInputError(ValidationIssue((row.kind, row.key), message))

    def rename_references(self, tenant_scope: TenantScope, renamed: Resource, new_key: str) -> None:
        for row in tenant_scope.list_agents():
            row.draft = row.draft and Agent.rename_references(row.draft, renamed, new_key)
        for version in tenant_scope.session.scalars(tenant_scope.select(VersionRow)).all():
            version.document = Agent.rename_references(version.document, renamed, new_key)


class _TrunkHooks(ResourceHooks[Trunk]):
    def authorize(self, actor: Actor, resource: Trunk | None, row: ResourceRow | None) -> None:
        require_system_admin(actor, "change trunks")


class _DidHooks(ResourceHooks[Did]):
    def authorize(self, actor: Actor, resource: Did | None, row: ResourceRow | None) -> None:
        keeps_number = resource and row and resource.key == row.key
        if not keeps_number:
            require_system_admin(actor, "add, renumber or delete DIDs")

    def select_key_conflicts(self, tenant_scope: TenantScope, resource: Did) -> Select[ResourceRow]:
        # A public number is unique across tenants, with or without its leading plus sign.
        return select(ResourceRow).where(func.ltrim(ResourceRow.key, "+") == resource.key.lstrip("+"))


class _ExtensionHooks(ResourceHooks[Extension]):
    def before_save(self, save: PendingSave[Extension]) -> None:
        owner = save.resource.owner
        end_users = select(UserRow).filter_by(tenant_id=save.tenant_scope.tenant.id, role=Role.END_USER)
        if owner and not save.tenant_scope.session.scalar(end_users.filter_by(username=owner)):
            raise InvalidInputError(ValidationIssue(("owner",), f"The tenant has no end user named {owner}."))


class _LiveTranscriptionHooks(ResourceHooks[LiveTranscription]):
    def before_save(self, save: PendingSave[LiveTranscription]) -> None:
        """Normalize the vendor settings, which forms, YAML and the API encode differently.

        Invalid settings are left unchanged, for the validation of the config snapshot to report.
        """
        with suppress(NotFoundError, InvalidInputError):
            provider = save.tenant_scope.get_row(ResourceRow, kind=Provider.kind, key=save.resource.provider)
            vendor = VENDORS[provider.document["vendor"]]
            settings = vendor.stt_class.capabilities.settings_model.parse(save.resource.settings)
            normalized = settings.model_dump(mode="json", exclude_defaults=True)
            save.resource = save.resource.model_copy(update={"settings": normalized})


class _SoundFileHooks(ResourceHooks[SoundFile]):
    def before_save(self, save: PendingSave[SoundFile]) -> None:
        tenant_slug = save.tenant_scope.tenant.slug
        sound, needs_synthesis = resolve_sound_audio(save.tenant_scope, save.resource, save.existing_row)
        save.resource = measure_sound(tenant_slug, sound)
        if isinstance(save.previous, SoundFile):
            release_sound_audio(tenant_slug, save.previous)
        if needs_synthesis:
            save.after_save.append(partial(enqueue_synthesis, save.tenant_scope))

    def after_delete(self, tenant_scope: TenantScope, row: ResourceRow) -> None:
        release_sound_audio(tenant_scope.tenant.slug, SoundFile.parse(row.document))
        cancel_synthesis(tenant_scope, str(row.id))

    def after_commit(self, config: TenantConfig) -> None:
        delete_unused_audio(config)


class _ReferencedKeyHooks(ResourceHooks[Resource]):
    """Hooks for a resource whose key is also stored in `column` of another table."""

    def __init__(self, column: InstrumentedAttribute[str]) -> None:
        self._column = column

    def after_rename(self, tenant_scope: TenantScope, old_key: str, new_key: str) -> None:
        statement = update(self._column.class_).where(self._column == old_key)
        statement = statement.filter_by(tenant_id=tenant_scope.tenant.id)
        tenant_scope.session.execute(statement.values({self._column: new_key}))


class _KnowledgeHooks(_ReferencedKeyHooks):
    def after_delete(self, tenant_scope: TenantScope, row: ResourceRow) -> None:
        tenant_scope.session.execute(delete(ArticleRow).filter_by(tenant_id=row.tenant_id, directory=row.key))

    def iter_issues(self, tenant_scope: TenantScope) -> Iterator[ValidationIssue]:
        total_chars = tenant_scope.select(ArticleRow).with_only_columns(func.sum(ArticleRow.size))
        if (tenant_scope.session.scalar(total_chars) or 0) > MAX_KNOWLEDGE_CHARS:
            message = f"A tenant's articles hold at most {MAX_KNOWLEDGE_CHARS:,} characters in all."
            yield ValidationIssue(("knowledge",), message)

    def before_commit(self, tenant_scope: TenantScope) -> None:
        request_reindex(tenant_scope)


# An entry also applies to subclasses. When several apply, they run in this order.
RESOURCE_HOOKS: dict[type[Resource], ResourceHooks[Any]] = {
    ConnectionResource: _ConnectionHooks(),
    Agent: _AgentHooks(),
    Trunk: _TrunkHooks(),
    Did: _DidHooks(),
    Extension: _ExtensionHooks(),
    LiveTranscription: _LiveTranscriptionHooks(),
    SoundFile: _SoundFileHooks(),
    KnowledgeDirectory: _KnowledgeHooks(ArticleRow.directory),
    TicketQueue: _ReferencedKeyHooks(TicketRow.queue),
    TicketCategory: _ReferencedKeyHooks(TicketRow.category),
    TicketPriority: _ReferencedKeyHooks(TicketRow.priority),
}


def list_resource_hooks(resource_class: type[Resource]) -> list[ResourceHooks[Any]]:
    """Return the hooks that are registered for `resource_class` or for its base classes."""
    return [hooks for base_class, hooks in RESOURCE_HOOKS.items() if issubclass(resource_class, base_class)]
