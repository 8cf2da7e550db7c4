"""Factories for recorded calls with real speech, and a tenant that transcribes them."""

from pathlib import Path
from uuid import uuid4

from sqlalchemy import update

from hub import audio
from hub.cdr.events import VOICEMAIL_FILE, CallEndedEvent, LegAnsweredEvent, LegStartedEvent
from hub.config.provider import Provider
from hub.config.telephony.extensions import Extension
from hub.config.tenant import TenantProfile
from hub.core.settings import get_settings
from hub.db.tables import CallRow, JobRow, ResourceRow, get_utc_now
from hub.db.tenant_scope import TenantScope
from hub.services.audit.log import OPERATOR_ACTOR
from hub.services.tenant_config.transaction import create_tenant, edit_tenant_config
from tests.doubles.openai_script import generate_silence
from tests.support.factories.spool import write_spooled_call
from tests.support.job_runner import run_pending_jobs
from workers.ingest.call_importer import import_call

SPEECH_AUDIO = Path(audio.__file__).with_name("voicemail-en.ulaw").read_bytes()[:16_000]  # 2 s.
ANSWERED_EVENTS = (LegStartedEvent(kind="extension", key="201", name="Desk"), LegAnsweredEvent())
VOICEMAIL_EVENTS = (LegStartedEvent(kind="voicemail", key="201", name="Desk"),)


def build_channel_audio(seconds, *start_times, speech=SPEECH_AUDIO):
    """Return `seconds` of mu-law silence, with `speech` at each of `start_times` in seconds."""
    channel = bytearray(generate_silence(seconds))
    for start in start_times:
        channel[start * 8000 : start * 8000 + len(speech)] = speech
    return bytes(channel)


def create_transcribing_tenant(session, slug="acme", url="https://vendor.invalid/v1", key="sk-0123456789"):
    with create_tenant(
        session, OPERATOR_ACTOR, TenantProfile(tenant=slug, name=slug, language="de")
    ) as transaction:
        scopes = ["stt", "text"]
        credentials = {"api_key": key}
        transaction.save_resource(
            Provider(name="Ears", vendor="openai", scopes=scopes, url=url, credentials=credentials)
        )
        transaction.save_resource(Extension(number="201"))
    return TenantScope.from_slug(session, slug)


def configure_features(tenant_scope, **groups):
    """Set each settings group in `groups`, with the tenant's provider as its default provider."""
    features = {name: {"provider": "Ears"} | fields for name, fields in groups.items()}
    tenant_scope.tenant.document = TenantProfile.parse(tenant_scope.tenant.document | features).model_dump(
        mode="json"
    )
    tenant_scope.session.commit()


def configure_voicemail(tenant_scope, **fields):
    with edit_tenant_config(tenant_scope, OPERATOR_ACTOR) as transaction:
        transaction.save_resource(
            Extension(number="201", voicemail=fields), *tenant_scope.list_resources(Extension)
        )


def create_recorded_call(tenant_scope, left=b"", right=b"", entries=ANSWERED_EVENTS, message=b"", **fields):
    """Spool and ingest a call with the channels `left` and `right`, and the voicemail audio `message`."""
    # Ingestion links a call only to extensions that had their numbers when it started.
    tenant_scope.session.execute(update(ResourceRow).values(key_changed_at=None))
    tenant_scope.session.commit()
    seconds = max(map(len, (left, right, message))) / 8000
    ended = CallEndedEvent(
        at=seconds, outcome="answered", outcome_detail="extension", disconnected_by="caller"
    )
    call_id = uuid4().hex
    directory = write_spooled_call(
        get_settings().data_dir,
        call_id,
        (*entries, ended),
        (left, right),
        tenant=tenant_scope.tenant.slug,
        **fields,
    )
    (directory / VOICEMAIL_FILE).write_bytes(message)
    import_call(directory)
    return tenant_scope.get_row(CallRow, id=call_id)


def run_jobs_and_refresh(session):
    run_pending_jobs()
    session.expire_all()


def make_jobs_due(session):
    session.execute(update(JobRow).where(JobRow.due_at.is_not(None)).values(due_at=get_utc_now()))
    session.commit()
