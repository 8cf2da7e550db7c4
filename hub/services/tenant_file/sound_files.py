"""Loading the sound files that a tenant file references with `file:`, relative to its own directory."""

from pathlib import Path

from hub.schema.base import InvalidInputError, JsonObject, ValidationIssue
from hub.services.sound_files.storage import FILE_OR_TEXT_MESSAGE, convert_sound_file, hash_audio


def read_sound_files(document: JsonObject, directory: Path) -> tuple[list[bytes], list[ValidationIssue]]:
    """Replace each sound's `file` in `document` with its `audio` digest.

    Return the decoded audio, which the caller must store, and any issues.
    """
    sounds = document.get("sounds")
    audio: list[bytes] = []
    issues: list[ValidationIssue] = []
    for index, sound in enumerate(sounds if isinstance(sounds, list) else ()):
        if not isinstance(sound, dict) or (sound.keys() & {"audio", "text"} and "file" not in sound):
            continue
        if "text" in sound:
            issues.append(ValidationIssue(("sounds", index, "text"), FILE_OR_TEXT_MESSAGE))
        ulaw = b""
        try:
            ulaw = _read_sound_file(directory, sound.pop("file", None))
            audio.append(ulaw)
        except InvalidInputError as error:
            issues += (issue.with_prefix("sounds", index) for issue in error.issues)
        sound["audio"] = hash_audio(ulaw)
    return audio, issues


def _read_sound_file(directory: Path, name: object) -> bytes:
    if not isinstance(name, str):
        raise InvalidInputError(
            ValidationIssue(("file",), "Give the path of an audio file, such as sounds/welcome.wav.")
        )
    if not (directory / name).is_file():
        raise InvalidInputError(ValidationIssue(("file",), f"There is no file {directory / name}."))
    try:
        with (directory / name).open("rb") as file:
            return convert_sound_file(file, name)
    except OSError as error:
        raise InvalidInputError(
            ValidationIssue(("file",), f"{name} cannot be read: {error.strerror}.")
        ) from None
