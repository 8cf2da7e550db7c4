"""`aihub apply` and `aihub export`."""

import logging
from pathlib import Path

import click
from redis import RedisError
from sqlalchemy.orm import Session

from cli.common.bootstrap import open_existing_session, open_initialized_session
from hub.cluster import node_registry
from hub.config.model_deprecations import list_model_shutdowns
from hub.core.settings import get_settings
from hub.db.tenant_scope import TenantScope
from hub.services import tenant_file
from hub.services.tenant_config import publisher
from hub.services.tenant_file.importer import TenantImportResult


def run_apply(file: Path, *, prune: bool) -> None:
    publisher.log.setLevel(logging.ERROR)  # The hub may be stopped, which needs no warning here.
    with open_initialized_session(with_files=True) as session:
        result = tenant_file.apply_tenant_file(session, file, prune=prune)
        for change in result.changes:
            click.echo(change)
        config = publisher.build_snapshot(TenantScope.from_slug(session, result.tenant))
        for shutdown in list_model_shutdowns(config):
            click.echo(f"Warning: {shutdown}", err=True)
        is_live = _publish_and_wait(session, result)
    if not result.changes:
        click.echo(f"Nothing changed: {result.tenant} is up to date.")
    elif is_live:
        click.echo(f"Saved {result.tenant}. It is live.")
    else:
        click.echo(f"Saved {result.tenant}. It goes live once a hub runs on {get_settings().data_dir}.")


def run_export(tenant: str) -> None:
    with open_existing_session() as session:
        click.echo(tenant_file.export_tenant_file(TenantScope.from_slug(session, tenant)).encode(), nl=False)


def _publish_and_wait(session: Session, result: TenantImportResult) -> bool:
    """Publish the config snapshot and wait for the nodes to load it. Return False if none runs."""
    try:
        publisher.republish_stale_snapshots(session)
        if stale_nodes := node_registry.wait_for_revision(result.tenant, result.revision):
            names = ", ".join(node.name for node in stale_nodes)
            raise click.ClickException(f"The change is saved, but these nodes have not loaded it: {names}.")
        return bool(node_registry.list_running_nodes())
    except RedisError:
        return False
