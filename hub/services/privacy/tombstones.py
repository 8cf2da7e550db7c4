"""Tombstones, which identify a call that began before its number was erased but is ingested afterwards."""

import hmac
from datetime import timedelta

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from hub.core.crypto import derive_accepted_keys, derive_key
from hub.db.tables import CallRow, ErasureRow, TenantRow, get_utc_now
from hub.db.tenant_scope import TenantScope
from hub.services.privacy.phone_number_match import PhoneNumberMatcher, list_call_numbers
from hub.text.phone_numbers import PhoneNumber

TOMBSTONE_TTL = timedelta(days=7)
_KEY_PURPOSE = "erased numbers"


def add_tombstone(tenant_scope: TenantScope, matcher: PhoneNumberMatcher) -> None:
    """Add a tombstone and commit. Each matching call is then in the database or caught at ingestion."""
    session = tenant_scope.session
    tenant_id = tenant_scope.tenant.id
    # Waits for ingestion transactions that are in progress.
    session.execute(select(TenantRow.id).filter_by(id=tenant_id).with_for_update())
    digest = _hash_phone_number(derive_key(_KEY_PURPOSE), matcher.phone)
    session.add(
        ErasureRow(
            tenant_id=tenant_id, digest=digest, country=matcher.phone.resolve_default_country(matcher.country)
        )
    )
    session.commit()


def matches_tombstone(tenant_scope: TenantScope, call: CallRow) -> bool:
    """Return whether a number of `call` was erased after it began. Call this in the ingestion transaction."""
    tenant_scope.session.flush()  # First, to take the locks that `add_tombstone` waits for.
    tombstones = tenant_scope.select(ErasureRow).where(ErasureRow.at >= call.started_at)
    erased = {(row.country, row.digest) for row in tenant_scope.session.scalars(tombstones)}
    return any(
        (country, _hash_phone_number(key, phone)) in erased
        for country in {country for country, _ in erased}
        for number in list_call_numbers(call)
        if (phone := PhoneNumber.parse(number, country))
        for key in derive_accepted_keys(_KEY_PURPOSE)
    )


def prune_tombstones(session: Session) -> None:
    session.execute(delete(ErasureRow).where(ErasureRow.at < get_utc_now() - TOMBSTONE_TTL))
    session.commit()


def _hash_phone_number(key: bytes, phone: PhoneNumber) -> str:
    return hmac.digest(key, f"{phone.calling_code} {phone.national_number}".encode(), "sha256").hex()
