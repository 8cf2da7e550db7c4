"""The job that synthesizes a sound file's text, one chunk at a time."""

from hub import storage
from hub.audio.g711 import SAMPLE_RATE, SILENCE
from hub.config.telephony.sound_files import SoundFile, TtsScript, build_sound_key
from hub.db.tables import ResourceRow
from hub.monitoring import provider_health
from hub.schema.base import InvalidInputError, ValidationIssue
from hub.services.audit.log import Actor
from hub.services.jobs.context import JobContext, JobDeferredError
from hub.services.jobs.queue import find_job
from hub.services.sound_files import tts_prompts
from hub.services.sound_files.storage import MAX_SOUND_SECONDS, store_sound_audio
from hub.services.tenant_config.publisher import build_snapshot
from hub.services.tenant_config.transaction import edit_tenant_config
from hub.text import sentence_tokenizer

# Far below any vendor's limit, and short enough that a skipped sentence can be detected.
MAX_CHUNK_CHARS = 500
CHUNK_GAP_AUDIO = SILENCE * 10  # The silence between two chunks.
TTS_ACTOR = Actor("text to speech", is_system_admin=False)


def run_tts_job(job_context: JobContext) -> None:
    """Render a preview, whose script is in `details`, or the sound file whose ID is the `subject`."""
    tenant_scope = job_context.tenant_scope
    if job_context.details:
        script = TtsScript.parse(job_context.details)
        tts_prompts.store_rendered_audio(
            tenant_scope.tenant.slug, script, _synthesize_prompt(job_context, script)
        )
    elif row := tenant_scope.find_row(ResourceRow, id=int(job_context.subject)):
        audio = _synthesize_prompt(job_context, SoundFile.parse(row.document))
        with edit_tenant_config(tenant_scope, TTS_ACTOR) as transaction:
            # The job is replaced if the text changes, and deleted if the sound gets other audio or is
            # deleted.
            if (job := find_job(tenant_scope, "sound", job_context.subject)) and job.id == job_context.job_id:
                sound = SoundFile.parse(row.document | {"audio": audio})
                tts_prompts.store_rendered_audio(tenant_scope.tenant.slug, sound, audio)
                transaction.save_resource(sound, row)


def split_tts_text(text: str) -> list[str]:
    """Split `text` into chunks of whole sentences, of at most `MAX_CHUNK_CHARS`."""
    chunks: list[str] = []
    for sentence in sentence_tokenizer.split_sentences(text, MAX_CHUNK_CHARS):
        if chunks and len(chunks[-1]) + len(sentence) < MAX_CHUNK_CHARS:
            chunks[-1] += (" " if chunks[-1][-1] in ".!?" else "\n") + sentence
        else:
            chunks.append(sentence)
    return [chunk for chunk in chunks if any(map(str.isalnum, chunk))]


def _synthesize_prompt(job_context: JobContext, script: TtsScript) -> str:
    """Synthesize and store `script`, and return the audio's digest."""
    tenant_slug = job_context.tenant_scope.tenant.slug
    tts_config = tts_prompts.build_tts_config(job_context.tenant_scope, script)
    vendor = (
        build_snapshot(job_context.tenant_scope)
        .get_provider(tts_config.provider)
        .create_client(usage_counter=job_context.usage_counter)
    )
    chunks = split_tts_text(script.text)
    checkpoints = job_context.load_checkpoints()
    ulaw = b""
    for number, text in enumerate(chunks, 1):
        # A checkpoint is not used if the TTS settings have changed, or its audio has been deleted.
        checkpoint = checkpoints.get(str(number), {})
        chunk_audio = (
            storage.read_file_if_exists(build_sound_key(tenant_slug, checkpoint["audio"]))
            if checkpoint.get("stage") == tts_config.to_json_object()
            else None
        )
        if chunk_audio is None:
            job_context.report_progress(
                f"Reading part {number} of {len(chunks)}." if chunks[1:] else "Reading the text."
            )
            with provider_health.track_provider_health(tts_config.provider, tts_config.capability):
                chunk_audio = b"".join(vendor.synthesize(tts_config, text))
            job_context.save_checkpoint(
                str(number),
                {"stage": tts_config.to_json_object(), "audio": store_sound_audio(tenant_slug, chunk_audio)},
            )
            if job_context.is_time_slice_expired and number < len(chunks):
                raise JobDeferredError
        if ulaw:
            ulaw += CHUNK_GAP_AUDIO
        ulaw += chunk_audio
        if len(ulaw) > MAX_SOUND_SECONDS * SAMPLE_RATE:
            message = f"It takes more than {MAX_SOUND_SECONDS // 60} minutes to say. Shorten the text."
            raise InvalidInputError(ValidationIssue(("text",), message))
    return store_sound_audio(tenant_slug, ulaw)
