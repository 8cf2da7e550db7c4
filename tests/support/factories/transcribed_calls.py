"""Factories for calls with transcripts and summaries, stored as the workers store them."""

from sqlalchemy import update

from hub.db.tables import JobRow, Role, SummaryRow, TranscriptRow, get_utc_now
from hub.services.accounts import users
from hub.services.audit.log import OPERATOR_ACTOR
from tests.support.factories import routed_calls, sample_data
from tests.support.lookups import find_user_row
from tests.support.web_client import PASSWORD


def create_transcript(tenant_scope, call_id, *lines, part="call"):
    segments = [
        {"speaker": "caller", "start": index, "end": index + 1, "text": line, "sentiment": None}
        for index, line in enumerate(lines)
    ]
    origin_fields = {
        "source": "recording",
        "configuration": "",
        "provider": "Local",
        "model": "",
        "language": "en",
    }
    content_fields = {
        "redacted": False,
        "is_complete": True,
        "gaps": [],
        "segments": segments,
        "text": "\n".join(lines),
    }
    tenant_scope.session.add(
        TranscriptRow(
            tenant_id=tenant_scope.tenant.id, call_id=call_id, part=part, **origin_fields, **content_fields
        )
    )
    tenant_scope.session.commit()
    return call_id


def create_summary(tenant_scope, call_id, text):
    tenant_scope.session.add(
        SummaryRow(tenant_id=tenant_scope.tenant.id, call_id=call_id, provider="Local", model="", text=text)
    )
    tenant_scope.session.commit()
    return call_id


def create_transcribed_call(tenant_scope, *lines, events=routed_calls.DIRECT_CALL_EVENTS, **fields):
    call_id = sample_data.create_call(
        tenant_scope.tenant.slug, events, **{"started_at": get_utc_now()} | fields
    )
    return create_transcript(tenant_scope, call_id, *lines) if lines else call_id


def create_transcribed_voicemail(tenant_scope, number, *lines, **fields):
    return create_transcript(
        tenant_scope,
        routed_calls.create_voicemail(tenant_scope.tenant.slug, number, **fields),
        *lines,
        part="voicemail",
    )


def update_jobs(session, kind, **values):
    session.execute(update(JobRow).filter_by(kind=kind).values(values))
    session.commit()


def create_end_user(tenant_scope, name, number):
    account = users.UserAccount(name=name.title(), username=name, role=Role.END_USER)
    users.create_user(tenant_scope.session, OPERATOR_ACTOR, account, tenant_scope.tenant)
    users.change_password(tenant_scope.session, find_user_row(tenant_scope.session, name), PASSWORD)
    routed_calls.create_extension(tenant_scope, number, owner=name)
