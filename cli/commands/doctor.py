"""`aihub doctor`: runs the installation and provider checks, and prints their results."""

from collections import Counter
from collections.abc import Iterator

import click
from sqlalchemy.exc import DBAPIError

from cli.commands import doctor_checks
from cli.common.bootstrap import require_installation
from cli.common.terminal import sanitize_terminal_text
from hub.db.engine import open_session
from hub.db.tenant_scope import NotFoundError, TenantScope
from hub.providers.vendor_sdks import enable_vendor_sdks
from hub.services.doctor import database
from hub.services.doctor.providers import iter_provider_checks
from hub.services.doctor.results import CheckResult, run_checks
from hub.services.tenant_config.publisher import build_snapshot
from hub.text.pluralization import pluralize

DEFAULT_TENANT = "demo"
_STATUS_COLORS = {"passed": "green", "warning": "yellow", "failed": "red"}


def run_doctor(tenant: str | None, only: str | None) -> None:
    require_installation()
    enable_vendor_sdks()
    counts: Counter[str] = Counter()
    for status, subject, detail in _iter_check_results(tenant, only):
        counts[status] += 1
        label = click.style(f"{status.capitalize():8}", fg=_STATUS_COLORS[status])
        click.echo(f"{label} {sanitize_terminal_text(f'{subject}: {detail}')}")
    click.echo(
        f"{counts['passed']} passed, {counts['failed']} failed, {pluralize(counts['warning'], 'warning')}."
    )
    if counts["failed"]:
        raise SystemExit(1)


def _iter_check_results(tenant: str | None, only: str | None) -> Iterator[CheckResult]:
    if only != "providers":
        yield from doctor_checks.check_installation()
    if only == "hub":
        return
    is_requested = bool(tenant or only)
    try:
        yield from _check_providers(tenant or DEFAULT_TENANT, is_requested=is_requested)
    except NotFoundError, DBAPIError, OSError:
        # The installation checks have already reported any database or secret key error.
        if is_requested:
            raise
        click.echo("No provider was tried. Name a tenant with --tenant.")


def _check_providers(tenant: str, *, is_requested: bool) -> Iterator[CheckResult]:
    """Test the providers of `tenant`.

    `is_requested` is False if no option asked for it. The test is then skipped when it cannot run.
    """
    with open_session() as session:
        schema_result = database.check_schema(session)
        if schema_result.status != "passed":
            if is_requested:
                yield schema_result._replace(subject="Providers")
            return
        config = build_snapshot(TenantScope.from_slug(session, tenant))
    if not is_requested and not doctor_checks.is_model_server_running():
        click.echo("The demo's providers need the built-in models running. Name a tenant with --tenant.")
        return
    if not config.providers:
        click.echo(f"The tenant {tenant} has no providers.")
    yield from run_checks([*iter_provider_checks(config)])
