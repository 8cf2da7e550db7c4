"""Sound files that are generated from text: when to synthesize them, and previews.

The `subject` of a "sound" job is a sound file's ID, or the digest of a script that is only previewed. The
latest audio synthesized from a script is its rendering. A sound file accepts new audio only if it is the
rendering of its own script, so its text and audio always agree.
"""

from contextlib import suppress
from typing import Literal, NamedTuple

from hub import storage
from hub.config.provider import Provider
from hub.config.telephony.sound_files import SoundFile, TtsScript, build_sound_prefix
from hub.db.tables import JobRow, ResourceRow
from hub.db.tenant_scope import NotFoundError, TenantScope
from hub.providers.registry import VENDORS
from hub.schema.base import InvalidInputError, ValidationIssue
from hub.schema.model_configs import TtsConfig
from hub.services.audit.log import Actor
from hub.services.jobs.queue import delete_jobs, enqueue_job, list_jobs, retry_failed_jobs

TTS_DISABLED_MESSAGE = "Text to speech is switched off. Enable it under AI Hub → Text to speech."
MAX_CONCURRENT_PREVIEWS = 10  # For each tenant.


class SynthesisStatus(NamedTuple):
    state: Literal["ready", "making", "failed"]
    message: str = ""


def get_synthesis_status(job: JobRow | None) -> SynthesisStatus:
    if not job:
        return SynthesisStatus("ready")
    if not job.due_at:
        return SynthesisStatus("failed", job.error_message)
    if job.error_message:
        return SynthesisStatus("making", f"{job.error_message} Trying again.")
    return SynthesisStatus("making", job.progress or "Waiting to start.")


def build_tts_config(tenant_scope: TenantScope, script: TtsScript) -> TtsConfig:
    """Return the TTS settings for `script`, or raise `InvalidInputError` if the provider cannot speak it."""
    profile = tenant_scope.tenant.profile
    settings = profile.text_to_speech
    if not (settings.enabled and settings.provider):
        raise InvalidInputError(ValidationIssue(("text",), TTS_DISABLED_MESSAGE))
    if not any(map(str.isalnum, script.text)):
        raise InvalidInputError(ValidationIssue(("text",), "Write the words to say."))
    language = script.language or profile.language
    tts_config = TtsConfig(
        provider=settings.provider, model=settings.model, language=language, voice=script.voice
    )
    with suppress(NotFoundError):  # A missing provider is reported by the validation of the config snapshot.
        vendor = VENDORS[
            tenant_scope.get_row(ResourceRow, kind=Provider.kind, key=settings.provider).document["vendor"]
        ]
        if not vendor.supports_language(language):
            raise InvalidInputError(
                ValidationIssue(("language",), f"{vendor.info.label} has no voice for this language.")
            )
        if not vendor.resolve_voice(tts_config):
            raise InvalidInputError(ValidationIssue(("voice",), "Choose a voice."))
    return tts_config


def find_rendered_audio(tenant_slug: str, digest: str) -> str:
    """Return the audio digest of the rendering of the script `digest`, or an empty string."""
    return (storage.read_file_if_exists(_build_rendering_key(tenant_slug, digest)) or b"").decode()


def store_rendered_audio(tenant_slug: str, script: TtsScript, audio: str) -> None:
    with storage.get_storage().open_writer(_build_rendering_key(tenant_slug, script.digest)) as file:
        file.write(audio.encode())


def request_preview(tenant_scope: TenantScope, script: TtsScript) -> None:
    """Enqueue a new rendering of `script` and commit, unless one is already pending."""
    build_tts_config(tenant_scope, script)
    previews = [job for job in list_jobs(tenant_scope, "sound") if job.details]
    pending_digests = {job.subject for job in previews if job.due_at}
    if script.digest in pending_digests:
        return
    if len(pending_digests) >= MAX_CONCURRENT_PREVIEWS:
        raise InvalidInputError(
            ValidationIssue((), f"{MAX_CONCURRENT_PREVIEWS} previews are being made. Wait for one to finish.")
        )
    for job in previews:
        if not job.due_at:
            cancel_synthesis(tenant_scope, job.subject)
    enqueue_job(
        tenant_scope.session, tenant_scope.tenant.id, "sound", script.digest, **script.script.to_json_object()
    )
    tenant_scope.session.commit()


def resolve_sound_audio(
    tenant_scope: TenantScope, sound: SoundFile, row: ResourceRow | None
) -> tuple[SoundFile, bool]:
    """Return `sound` as it is to be saved, and whether it needs synthesis. Meanwhile, old audio plays."""
    previous = SoundFile.parse(row.document) if row else None
    old_audio = previous.audio if previous else ""
    uses_rendering = sound.audio not in ("", old_audio) and sound.audio == find_rendered_audio(
        tenant_scope.tenant.slug, sound.digest
    )
    if row and (uses_rendering or not sound.text):
        cancel_synthesis(tenant_scope, str(row.id))
    if not sound.text:
        return sound, False
    has_script_changed = not previous or previous.script != sound.script
    if has_script_changed or uses_rendering:
        build_tts_config(tenant_scope, sound)
    return (
        (sound, False)
        if uses_rendering
        else (sound.model_copy(update={"audio": old_audio}), has_script_changed)
    )


def enqueue_synthesis(tenant_scope: TenantScope, row: ResourceRow) -> None:
    tenant_scope.session.flush()
    enqueue_job(tenant_scope.session, tenant_scope.tenant.id, "sound", str(row.id))


def retry_synthesis(tenant_scope: TenantScope, subject: str, actor: Actor | None = None) -> None:
    retry_failed_jobs(
        tenant_scope.session, actor, tenant_id=tenant_scope.tenant.id, kind="sound", subject=subject
    )


def cancel_synthesis(tenant_scope: TenantScope, subject: str) -> None:
    delete_jobs(tenant_scope, ["sound"], [subject])


def _build_rendering_key(tenant_slug: str, digest: str) -> str:
    """Return a key under the audio's prefix, so that `delete_unused_audio` also deletes it."""
    return f"{build_sound_prefix(tenant_slug)}/{digest}.take"
