"""`aihub erase`: deletes the data that a tenant holds about one phone number."""

import click

from cli.common.bootstrap import is_redis_in_use, open_existing_session
from hub.db.tenant_scope import TenantScope
from hub.services.audit.log import OPERATOR_ACTOR
from hub.services.privacy import erasure

ERASURE_TIMEOUT_SECONDS = 600


def run_erase(tenant: str, number: str | None, *, confirmed: bool, vacuum: bool) -> None:
    with open_existing_session(with_files=True) as session:
        tenant_scope = TenantScope.from_slug(session, tenant)
        match = erasure.find_erasure_match(tenant_scope, number or click.prompt("Phone number"))
        click.echo(f"Of {match.matcher}, the tenant {tenant} has {match.counts}.")
        session.rollback()  # Do not hold a transaction open during the prompt.
        if not confirmed:
            click.confirm("Erase this for good, and the number from refused calls?", abort=True)
        if not erasure.erase_phone_number(
            tenant_scope,
            OPERATOR_ACTOR,
            match,
            timeout_seconds=ERASURE_TIMEOUT_SECONDS,
            with_redis=is_redis_in_use(),
        ):
            raise click.ClickException("The erasure is not finished. The hub's worker carries on with it.")
        if vacuum:
            erasure.vacuum_database(tenant_scope)
    click.echo("Erased.")
