"""Read-only checks of the database's schema, secrets and published config snapshots."""

from collections.abc import Iterator

from sqlalchemy import select
from sqlalchemy.orm import Session

from hub.cluster import config_snapshots, node_registry
from hub.core import keyring
from hub.core.settings import get_settings
from hub.db.engine import get_schema_revision, list_schema_revisions
from hub.db.tables import IdentityRow, TenantRow
from hub.services.doctor.results import CheckResult
from hub.services.installation import identity_check, stored_secrets
from hub.text.pluralization import pluralize

MAX_LISTED_NAMES = 5


def check_schema(session: Session) -> CheckResult:
    revision = get_schema_revision(session.connection())
    revisions = list_schema_revisions()
    head = revisions[-1]
    if revision == head:
        return CheckResult("passed", "Schema", f"It is at version {head}, the latest.")
    if revision and revision not in revisions:
        return CheckResult(
            "failed", "Schema", f"Version {revision} is from a newer AI Hub. Upgrade this one."
        )
    state = (
        f"It is at version {revision}, and this AI Hub needs {head}" if revision else "The database is empty"
    )
    return CheckResult("failed", "Schema", f"{state}. `aihub up` migrates it.")


def check_stored_secrets(session: Session) -> CheckResult:
    subject = "Secret key"
    hint = "Restore secret.key or set AIHUB_SECRET_KEY, as on the hub's other machines."
    try:
        keyring.read_keyring()
    except OSError as error:
        return CheckResult(
            "failed", subject, f"{keyring.get_key_file_path()} cannot be read ({error.strerror}). {hint}"
        )
    secrets = list(stored_secrets.iter_stored_secrets(session))
    unreadable = [owner for owner, ciphertext in secrets if not stored_secrets.can_decrypt(ciphertext)]
    if unreadable:
        total = pluralize(len(secrets), "stored secret")
        detail = f"It does not open {len(unreadable)} of {total}: {_format_names(unreadable)}."
        return CheckResult("failed", subject, f"{detail} {hint} Or else enter them again.")
    if not get_settings().secret_key and keyring.get_key_file_path().stat().st_mode & 0o077:
        return CheckResult(
            "warning", subject, f"Other users can read it. Run chmod 600 {keyring.get_key_file_path()}."
        )
    return CheckResult("passed", subject, f"It opens every stored secret ({len(secrets)}).")


def check_installation_identity(session: Session) -> Iterator[CheckResult]:
    """Report a key or storage that `aihub up` would refuse. Before the first start there is no check."""
    if session.scalar(select(IdentityRow.storage_marked)):
        try:
            identity_check.check_secret_key(session)
            identity_check.check_storage(session)
        except identity_check.IdentityMismatchError as error:
            yield CheckResult("failed", "This machine", str(error))


def check_published_snapshots(session: Session) -> CheckResult:
    """Check that Redis and every media node have the latest config snapshots. Raises `RedisError`."""
    database_revisions = {
        row.slug: row.revision for row in session.execute(select(TenantRow.slug, TenantRow.revision))
    }
    published_revisions = config_snapshots.get_snapshot_revisions()
    if stale_tenants := [
        slug for slug, revision in database_revisions.items() if published_revisions.get(slug, 0) != revision
    ]:
        hint = "The filing worker sends them within seconds, so check that it runs, and its log."
        return CheckResult(
            "failed", "Plans", f"Redis lacks the latest settings of {_format_names(stale_tenants)}. {hint}"
        )
    for node in node_registry.list_running_nodes():
        if stale_tenants := [
            slug for slug, revision in database_revisions.items() if node.revisions.get(slug, 0) < revision
        ]:
            hint = "Check its log, and that its version is this one."
            return CheckResult(
                "failed", "Plans", f"{node.name} has old settings of {_format_names(stale_tenants)}. {hint}"
            )
    return CheckResult(
        "passed", "Plans", f"The latest settings of {pluralize(len(database_revisions), 'tenant')} are live."
    )


def _format_names(names: list[str]) -> str:
    names = list(dict.fromkeys(names))
    text = ", ".join(names[:MAX_LISTED_NAMES])
    omitted_count = len(names) - MAX_LISTED_NAMES
    return f"{text} and {omitted_count} more" if omitted_count > 0 else text
