"""Reports → Upload Audio."""

from typing import NamedTuple

from flask import request
from flask.typing import ResponseReturnValue

from hub.config.telephony.extensions import Extension
from hub.config.upload_metadata import MAX_UPLOAD_BYTES as MAX_FILE_BYTES
from hub.config.upload_metadata import MAX_UPLOAD_SECONDS, UploadMetadata, split_leg_suffix
from hub.schema.base import InvalidInputError, ValidationIssue
from hub.services.calls import audio_import
from hub.services.calls.audio_import import ImportedCall, UploadedAudio
from webapp.auth.permissions import ADMIN_ROLES, ProtectedBlueprint, get_actor, get_tenant_scope
from webapp.forms.form import ModelForm

blueprint = ProtectedBlueprint("uploads", tenant=ADMIN_ROLES)

MAX_FILES = 100
# Above the limit for one file, since a browser shows no error page if its upload is cut off.
MAX_REQUEST_BYTES = 2 * MAX_FILE_BYTES
blueprint.allow_uploads("import_audio", MAX_REQUEST_BYTES)


class AudioImportOutcome(NamedTuple):
    file_names: str
    imported: ImportedCall | None = None
    error_message: str = ""


@blueprint.route("/uploads", methods=["GET", "POST"])
def import_audio() -> ResponseReturnValue:
    form = ModelForm(UploadMetadata)
    results = []
    if form.is_submitted:
        with form.catch_validation_errors():
            metadata = form.parse()
            results = [_import_call(sides, metadata) for sides in _pair_call_sides(_get_uploaded_files())]
    return form.render(
        "uploads/new.html",
        results=results,
        extensions={
            row.key: Extension.parse(row.document).label
            for row in get_tenant_scope().list_resources(Extension)
        },
        limits=(MAX_FILES, MAX_FILE_BYTES // 10**9, MAX_UPLOAD_SECONDS // 3600),
    )


def _get_uploaded_files() -> list[UploadedAudio]:
    files = [
        UploadedAudio(file.stream, file.filename) for file in request.files.getlist("files") if file.filename
    ]
    if not 0 < len(files) <= MAX_FILES:
        raise InvalidInputError(ValidationIssue(("files",), f"Choose from 1 to {MAX_FILES} files."))
    return files


def _pair_call_sides(files: list[UploadedAudio]) -> list[list[UploadedAudio]]:
    """Group `files` by call. A file ending in -in and its -out counterpart are one call's two sides."""
    calls = []
    remaining = list(files)
    while remaining:
        file = remaining.pop(0)
        stem, side = split_leg_suffix(file.name)
        expected = (stem, {"in": "out", "out": "in"}.get(side))
        counterpart = next((other for other in remaining if split_leg_suffix(other.name) == expected), None)
        if counterpart:
            remaining.remove(counterpart)
            calls.append([file, counterpart] if side == "in" else [counterpart, file])
        else:
            calls.append([file])
    return calls


def _import_call(sides: list[UploadedAudio], metadata: UploadMetadata) -> AudioImportOutcome:
    file_names = ", ".join(side.name for side in sides)
    try:
        imported = audio_import.import_call_audio(
            get_tenant_scope(), sides, metadata, is_interactive=True, actor=get_actor()
        )
    except InvalidInputError as error:
        return AudioImportOutcome(file_names, error_message=str(error))
    return AudioImportOutcome(file_names, imported)
