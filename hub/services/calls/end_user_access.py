"""Access control for end users, who see only the calls of their own extensions."""

from dataclasses import dataclass
from functools import cached_property

from sqlalchemy import ColumnElement, and_, exists, false, or_, select
from sqlalchemy.orm import aliased

from hub.db.query_hints import build_correlated_exists
from hub.db.tables import CallExtensionRow, CallRow, LegRow, VoicemailRow
from hub.db.tenant_scope import NotFoundError, TenantScope
from hub.services.calls.queries import CallVisibility
from hub.services.calls.voicemail import Mailboxes


@dataclass(frozen=True)
class EndUserCalls:
    """The calls of the extensions that the user `owner` currently owns."""

    tenant_scope: TenantScope
    owner: str

    @cached_property
    def extension_ids(self) -> list[int]:
        return [row.id for row in Mailboxes(self.tenant_scope, self.owner).extensions]

    @property
    def can_read_transcripts(self) -> bool:
        return self.tenant_scope.tenant.profile.call_transcription.allow_in_self_care

    @property
    def visibility(self) -> CallVisibility:
        link = aliased(CallExtensionRow)
        extension_ids = self.extension_ids
        # Adding 0 is a planner hint, as in `_build_participant_condition`.
        user_links = select(link.number).where((link.extension_id + 0).in_(extension_ids))
        links: ColumnElement[bool] = CallExtensionRow.extension_id.in_(extension_ids)
        if len(extension_ids) > 1:  # List a call between two of the user's extensions only once.
            same_call = user_links.where(link.call_id == CallExtensionRow.call_id).correlate(CallExtensionRow)
            links &= ~build_correlated_exists(same_call.where(link.number < CallExtensionRow.number))
        has_own_voicemail = exists().where(
            VoicemailRow.id == CallRow.id, VoicemailRow.extension_id.in_(self.extension_ids)
        )
        return CallVisibility(
            calls=and_(
                build_correlated_exists(user_links.where(link.call_id == CallRow.id).correlate(CallRow)),
                ~CallRow.test,
            ),
            conversation=self._build_participant_condition() if self.can_read_transcripts else false(),
            voicemail=has_own_voicemail.correlate(CallRow),
            links=links & ~CallRow.test,
        )

    def get_call(self, call_id: str) -> CallRow:
        """Return the call, or raise `NotFoundError` if the user may not see it."""
        query = self.tenant_scope.select(CallRow).where(CallRow.id == call_id, self.visibility.calls)
        call = self.tenant_scope.session.scalar(query)
        if call is None:
            raise NotFoundError
        return call

    def can_access_recording(self, call: CallRow) -> bool:
        query = select(CallRow.id).filter_by(id=call.id).where(self._build_participant_condition())
        return bool(self.tenant_scope.session.scalar(query))

    def _build_participant_condition(self) -> ColumnElement[bool]:
        """Match calls that the user took part in.

        That excludes a call that a colleague answered instead, and one that reached a colleague's
        voicemail.
        """
        # Adding 0 stops SQLite from scanning all of the extension's calls for each outer row.
        is_user_extension = (CallExtensionRow.extension_id + 0).in_(self.extension_ids)
        linked_numbers = select(CallExtensionRow.number).where(
            CallExtensionRow.call_id == CallRow.id, is_user_extension
        )
        numbers = linked_numbers.correlate(CallRow)
        has_leg = exists().where(LegRow.call_id == CallRow.id).correlate(CallRow)
        answered_by_user = has_leg.where(LegRow.kind == "extension", LegRow.answered, LegRow.key.in_(numbers))
        voicemail_leg = has_leg.where(LegRow.kind == "voicemail")
        answered_by_person = has_leg.where(LegRow.kind != "agent", LegRow.answered)
        return and_(
            or_(CallRow.extension.in_(numbers), answered_by_user, ~answered_by_person),
            ~voicemail_leg.where(LegRow.key.not_in(numbers)),
        )
