"""Applying a YAML tenant file, in one config transaction."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from hub.config.agent.agent import Agent
from hub.config.connection import ConnectionResource
from hub.config.knowledge import KnowledgeDirectory
from hub.config.tenant import TenantConfig
from hub.db.tables import ArticleRow, ResourceRow, TenantRow
from hub.db.tenant_scope import TenantScope
from hub.schema.base import FieldPath, InvalidInputError, ValidationIssue
from hub.services.articles.service import delete_article, save_article
from hub.services.audit.log import OPERATOR_ACTOR
from hub.services.sound_files.storage import store_sound_audio
from hub.services.tenant_config.credentials import encrypt_agent_tool_secrets, validate_resource_url
from hub.services.tenant_config.publisher import build_snapshot
from hub.services.tenant_config.transaction import ConfigTransaction, create_tenant, edit_tenant_config
from hub.services.tenant_file.schema import TenantFile, TenantFileContents, get_identity_key
from hub.text.input_normalization import strip_invisible


class TenantImportResult(NamedTuple):
    tenant: str
    revision: int
    changes: list[str]  # Such as "changed agent reception: prompt".


def apply_tenant_file(
    session: Session, path: Path, *, prune: bool = False, demo: bool = False
) -> TenantImportResult:
    """Add and update what the file at `path` lists, and with `prune` delete everything else.

    Raises `InvalidInputError`, with a line number for each issue. In that case nothing is changed.
    """
    file = TenantFile(path)
    slug = strip_invisible(str(file.document.get("tenant")))
    tenant = next((row for row in session.scalars(select(TenantRow)).all() if row.slug == slug), None)
    contents = file.parse_contents(tenant.document if tenant else {})
    transaction_manager = (
        edit_tenant_config(TenantScope(session, tenant), OPERATOR_ACTOR)
        if tenant
        else create_tenant(session, OPERATOR_ACTOR, contents.profile, demo=demo)
    )
    try:
        _validate_urls(contents, build_snapshot(TenantScope(session, tenant)) if tenant else None)
        for ulaw in file.audio:
            store_sound_audio(contents.tenant, ulaw)
        with transaction_manager as transaction:
            _save_contents(transaction, contents)
            if prune:
                _prune_unlisted(transaction, contents)
            changes = [
                f"{row.action} {row.subject}: {row.detail}".removesuffix(": ")
                for row in transaction.audit_entries
            ]
    except InvalidInputError as error:
        raise file.create_error(error.issues) from None
    return TenantImportResult(contents.tenant, transaction.tenant_scope.tenant.revision, changes)


def _validate_urls(contents: TenantFileContents, saved: TenantConfig | None) -> None:
    validated = (
        {
            saved_connection.secret_recipient: saved_connection
            for _, saved_connection in _iter_connections(saved)
        }
        if saved
        else {}
    )
    issues: list[ValidationIssue] = []
    for field_path, connection in _iter_connections(contents):
        try:
            validate_resource_url(connection, validated.get(connection.secret_recipient))
            validated[connection.secret_recipient] = connection
        except InvalidInputError as error:
            issues += (issue.with_prefix(*field_path) for issue in error.issues)
    if issues:
        raise InvalidInputError(*issues)


def _iter_connections(tenant: TenantConfig) -> Iterator[tuple[FieldPath, ConnectionResource]]:
    for resource in tenant.iter_resources():
        tools = enumerate(resource.own_tools if isinstance(resource, Agent) else ())
        yield from (((resource.kind, resource.key, "own_tools", index), tool) for index, tool in tools)
        if isinstance(resource, ConnectionResource):
            yield (resource.kind, resource.key), resource


def _save_contents(transaction: ConfigTransaction, contents: TenantFileContents) -> None:
    transaction.save_profile(contents.profile)
    rows = {get_identity_key(row): row for row in transaction.tenant_scope.list_resources()}
    issues: list[ValidationIssue] = []
    for resource in contents.iter_resources():
        try:
            row = rows.get(get_identity_key(resource))
            transaction.save_resource(
                _encrypt_tool_secrets(resource, row) if isinstance(resource, Agent) else resource, row
            )
        except InvalidInputError as error:
            issues += error.issues
    if issues:
        raise InvalidInputError(*issues)
    articles = {
        get_identity_key(row): row
        for row in transaction.session.scalars(transaction.tenant_scope.select(ArticleRow))
    }
    for article in contents.knowledge:
        save_article(transaction, article, articles.get(get_identity_key(article)))


def _encrypt_tool_secrets(agent: Agent, row: ResourceRow | None) -> Agent:
    try:
        return encrypt_agent_tool_secrets(agent, row.document if row else {})
    except InvalidInputError as error:
        raise InvalidInputError(
            *(issue.with_prefix(agent.kind, agent.key) for issue in error.issues)
        ) from None


def _prune_unlisted(transaction: ConfigTransaction, contents: TenantFileContents) -> None:
    directories = (KnowledgeDirectory(name=article.directory) for article in contents.knowledge)
    listed_keys = {
        *map(get_identity_key, contents.iter_resources()),
        *map(get_identity_key, contents.knowledge),
        *map(get_identity_key, directories),
    }
    for article in transaction.session.scalars(transaction.tenant_scope.select(ArticleRow)).all():
        if get_identity_key(article) not in listed_keys:
            delete_article(transaction, article)
    transaction.delete_resources(
        *(
            row
            for row in transaction.tenant_scope.list_resources()
            if get_identity_key(row) not in listed_keys and not row.assigned
        )
    )
