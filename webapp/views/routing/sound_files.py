"""Routing → Sound Files."""

import re
from contextlib import suppress
from pathlib import PureWindowsPath
from typing import NamedTuple

from flask import Response, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from hub.audio import pbx_formats
from hub.config.snapshot import ConfigSnapshot
from hub.config.telephony.sound_files import SoundFile, TtsScript
from hub.db.tables import ResourceRow
from hub.providers.registry import VENDORS
from hub.schema.base import InvalidInputError, ValidationIssue
from hub.schema.provider_scopes import ProviderCapability
from hub.services.jobs import queue as job_queue
from hub.services.sound_files import storage as sound_storage
from hub.services.sound_files import tts_prompts
from hub.services.sound_files.tts_prompts import SynthesisStatus
from hub.services.tenant_config.publisher import build_snapshot
from hub.text.languages import LANGUAGES
from webapp.auth.permissions import ADMIN_ROLES, ProtectedBlueprint, get_actor, get_tenant_scope
from webapp.exports import downloads
from webapp.forms.form import ModelForm
from webapp.forms.suggestions import ProviderSuggestions
from webapp.views import crud

blueprint = ProtectedBlueprint("sounds", tenant=ADMIN_ROLES)

# Well above the limit for one file, since a browser shows no error page if its upload is cut off.
MAX_UPLOAD_BYTES = 4 * sound_storage.MAX_SOUND_FILE_BYTES
blueprint.allow_uploads("edit_resource", MAX_UPLOAD_BYTES)


class SoundPreview(NamedTuple):
    digest: str
    status: SynthesisStatus
    audio: str = ""


def _render_list() -> str:
    # Read the jobs first, so that no row is older than its status.
    jobs_by_subject = {job.subject: job for job in job_queue.list_jobs(get_tenant_scope(), "sound")}
    rows = crud.list_rows(SoundFile)
    return render_template(
        "sounds/index.html",
        rows=rows,
        used_by=crud.find_referrers(rows),
        statuses={row.id: tts_prompts.get_synthesis_status(jobs_by_subject.get(str(row.id))) for row in rows},
        can_generate=get_tenant_scope().tenant.profile.text_to_speech.enabled,
        formats=pbx_formats.PBX_FORMATS,
    )


def _handle_edit(row: ResourceRow | None) -> ResponseReturnValue:
    form = crud.build_form(SoundFile, row)
    if form.is_submitted:
        _store_upload(form)
    return crud.handle_form(
        form,
        row,
        "sounds/edit.html",
        max_megabytes=sound_storage.MAX_SOUND_FILE_BYTES // 10**6,
        max_minutes=sound_storage.MAX_SOUND_SECONDS // 60,
    )


crud.register_crud_views(blueprint, SoundFile, "/sounds", list_view=_render_list, edit_view=_handle_edit)


@blueprint.route("/sounds/generate", methods=["GET", "POST"])
@blueprint.route("/sounds/<id:id>/generate", methods=["GET", "POST"])
def generate_sound(id: int | None = None) -> ResponseReturnValue:
    row = crud.get_optional_row(SoundFile, id)
    config = build_snapshot(get_tenant_scope())
    if not config.text_to_speech.enabled:
        flash(tts_prompts.TTS_DISABLED_MESSAGE, "danger")
        return redirect(url_for(".list_resources"))
    form = crud.build_form(SoundFile, row)
    if form.is_submitted and not form.get_value("text"):
        form.issues.append(ValidationIssue(("text",), "Write the words to say."))
    vendor = VENDORS[config.get_provider(config.text_to_speech.provider).vendor]
    voices = vendor.tts_class.list_voices(form.get_value("language") or config.language)
    if form.target == "language" and form.get_value("voice") in set(vendor.tts_class.voices) - set(voices):
        form.set_value("voice", "")
    return crud.handle_form(
        form,
        row,
        "sounds/generate.html",
        languages=_build_language_options(config, form.get_value("language")),
        voices=ProviderSuggestions.from_provider(
            config.get_provider(config.text_to_speech.provider),
            ProviderCapability.TTS,
            form.get_value("language") or config.language,
        ),
        preview=_find_posted_preview(),
    )


@blueprint.post("/sounds/preview")
def create_preview() -> str:
    form = ModelForm(TtsScript)
    try:
        script = form.parse()
        tts_prompts.request_preview(get_tenant_scope(), script)
    except InvalidInputError as error:
        return crud.render_test_result(form.format_issue(error.issues[0]))
    return render_template("sounds/preview.html", preview=_find_preview(script.digest))


@blueprint.route("/sounds/previews/<name>", methods=["GET", "POST"])
def show_preview(name: str) -> ResponseReturnValue:
    """Render the status of a preview, or send its audio. A POST retries the synthesis."""
    digest = name if re.fullmatch(r"[0-9a-f]{64}", name) else ""
    if request.method == "POST":
        tts_prompts.retry_synthesis(get_tenant_scope(), digest)
    if not (preview := _find_preview(digest)):
        return crud.render_test_result("This preview is gone. Press Preview again.")
    if "audio" in request.args:
        return downloads.send_sound_file(
            get_tenant_scope().tenant.slug, SoundFile(name="preview", audio=preview.audio)
        )
    return render_template("sounds/preview.html", preview=preview)


@blueprint.post("/sounds/<id:id>/retry")
def retry_synthesis(id: int) -> ResponseReturnValue:
    tts_prompts.retry_synthesis(get_tenant_scope(), str(crud.get_row(SoundFile, id).id), get_actor())
    return redirect(url_for(".list_resources"))


@blueprint.get("/sounds/<id:id>/audio")
def download_audio(id: int) -> Response:
    sound = SoundFile.parse(crud.get_row(SoundFile, id).document)
    return downloads.send_sound_file(get_tenant_scope().tenant.slug, sound, request.args.get("format", ""))


def _build_language_options(config: ConfigSnapshot, selected_code: str) -> dict[str, str]:
    vendor = VENDORS[config.get_provider(config.text_to_speech.provider).vendor]
    supported = {
        code: language.name for code, language in LANGUAGES.items() if vendor.supports_language(code)
    }
    options = {"": f"The tenant's ({LANGUAGES[config.language].name})"} | supported
    return options | {selected_code: options.get(selected_code, selected_code)}


def _find_preview(digest: str) -> SoundPreview | None:
    if job := job_queue.find_job(get_tenant_scope(), "sound", digest):
        return SoundPreview(digest, tts_prompts.get_synthesis_status(job))
    audio = tts_prompts.find_rendered_audio(get_tenant_scope().tenant.slug, digest)
    return SoundPreview(digest, SynthesisStatus("ready"), audio) if audio else None


def _find_posted_preview() -> SoundPreview | None:
    """Return the preview in the posted form, so that it survives a failed save."""
    with suppress(InvalidInputError):
        preview = _find_preview(ModelForm(TtsScript).parse().digest)
        return preview if preview and preview.audio == request.form.get("audio") else None
    return None


def _store_upload(form: ModelForm[SoundFile]) -> None:
    """Store the uploaded audio immediately, so that a failed save needs no second upload."""
    if file := request.files.get("file"):
        path = PureWindowsPath(file.filename or "")
        with form.catch_validation_errors():
            ulaw = sound_storage.convert_sound_file(file.stream, path.name)
            form.set_value("audio", sound_storage.store_sound_audio(get_tenant_scope().tenant.slug, ulaw))
            form.set_value("name", form.get_value("name") or path.stem)
            form.values |= TtsScript().to_json_object()
    elif request.form.get("audio"):
        form.values |= TtsScript().to_json_object()
    elif not (form.get_value("audio") or form.get_value("text")):
        form.issues.append(ValidationIssue(("file",), "Choose the file to upload."))
