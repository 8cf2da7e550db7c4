"""Matching a phone number in every format that a user or a PBX may write it in."""

import re
from dataclasses import dataclass

from sqlalchemy import or_, select

from hub.config.telephony.trunks import Did
from hub.db.tables import CallRow, LegRow, ResourceRow
from hub.db.tenant_scope import TenantScope
from hub.schema.base import InvalidInputError, ValidationIssue
from hub.text.phone_numbers import MIN_NUMBER_DIGITS, PhoneNumber, normalize_dialed_number

_NUMBER_COLUMNS = (
    CallRow.caller,
    CallRow.callee,
    CallRow.diverted_from,
    CallRow.transferred_to,
    CallRow.file_name,
)
_NUMBER_IN_TEXT = re.compile(r"\+\d[\d ]*\d|\d+")


@dataclass(frozen=True)
class PhoneNumberMatcher:
    phone: PhoneNumber
    country: str  # The tenant's default country.

    @classmethod
    def from_user_input(cls, tenant_scope: TenantScope, number: str) -> PhoneNumberMatcher:
        """Parse `number`, or raise `InvalidInputError` with a message that never quotes it."""
        text = normalize_dialed_number(number)
        country = tenant_scope.tenant.profile.phone_country
        phone = None if re.search(r"[^\W\d]", text) else PhoneNumber.parse(text, country)
        if not phone:
            raise _create_number_error(
                f"Type one phone number of at least {MIN_NUMBER_DIGITS} digits, such as +44 20 7946 0958."
            )
        if not (phone.calling_code or country or text.startswith(("+", "00"))):
            raise _create_number_error(
                "Start with + and the country's code, since the tenant has no country set."
            )
        matcher = cls(phone, country)
        did_numbers = (
            tenant_scope.select(ResourceRow).filter_by(kind=Did.kind).with_only_columns(ResourceRow.key)
        )
        if any(map(matcher.matches_text, tenant_scope.session.scalars(did_numbers))):
            raise _create_number_error(
                "This is one of the tenant's own DIDs, so every call to it would be erased."
            )
        return matcher

    def __str__(self) -> str:
        return (
            f"+{self.phone.calling_code} {' '.join(self.phone.digit_groups)}"
            if self.phone.calling_code
            else self.phone.digits
        )

    def matches_text(self, text: str | None) -> bool:
        """Return whether `text` is the number or contains it, as a SIP URI or a file name may."""
        text = text or ""
        if self.phone.national_number[-MIN_NUMBER_DIGITS:] not in re.sub(r"\D", "", text):
            return False
        return any(self.phone.matches(number, self.country) for number in _extract_numbers(text))

    def find_call_ids(self, tenant_scope: TenantScope) -> list[str]:
        """List the matching calls. SQL preselects by the last digits, ignoring separators between them."""
        pattern = f"%{'%'.join(self.phone.national_number[-MIN_NUMBER_DIGITS:])}%"
        party_query = select(CallRow.id, *_NUMBER_COLUMNS).where(
            or_(*(column.like(pattern) for column in _NUMBER_COLUMNS))
        )
        outside_leg_query = select(LegRow.call_id, LegRow.key).join(CallRow)
        outside_leg_query = outside_leg_query.where(LegRow.kind == "outside", LegRow.key.like(pattern))
        return sorted(
            {
                call_id
                for query in (party_query, outside_leg_query)
                for call_id, *texts in tenant_scope.session.execute(
                    query.where(CallRow.tenant_id == tenant_scope.tenant.id)
                )
                if any(map(self.matches_text, texts))
            }
        )


def list_call_numbers(call: CallRow) -> list[str]:
    """List the numbers in the fields of `call` that `PhoneNumberMatcher.find_call_ids` searches."""
    texts = [getattr(call, column.key) or "" for column in _NUMBER_COLUMNS]
    texts += [leg.key for leg in call.legs if leg.kind == "outside"]
    return [number for text in texts for number in _extract_numbers(text)]


def _extract_numbers(text: str) -> list[str]:
    return _NUMBER_IN_TEXT.findall(text) if re.search(r"[^\W\d]", text) else [text]


def _create_number_error(message: str) -> InvalidInputError:
    return InvalidInputError(ValidationIssue(("number",), message))
