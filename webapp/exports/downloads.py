"""Download responses for transcripts, recordings and other stored files, with Range support."""

import json
import os
from io import BytesIO
from typing import BinaryIO, Literal

from flask import Response, abort, render_template, request, send_file
from werkzeug.exceptions import RequestedRangeNotSatisfiable
from werkzeug.wsgi import FileWrapper

from hub import storage
from hub.audio import pbx_formats
from hub.config.telephony.sound_files import SoundFile
from hub.db.tables import CallRow, LegRow, VoicemailRow
from hub.schema.base import ConfigModel
from hub.services.calls import sip_ladder
from hub.services.transcription import queries as transcription_queries
from webapp.auth import access_audit
from webapp.core import query_string
from webapp.exports import subtitles

CHUNK_BYTES = 64 * 1024
TRANSCRIPT_MEDIA_TYPES = {
    "txt": "text/plain",
    "json": "application/json",
    "srt": "application/x-subrip",
    "vtt": "text/vtt",
}


class TranscriptFormatQuery(ConfigModel):
    format: Literal["txt", "json", "srt", "vtt"] = "txt"


def send_transcript(call: CallRow, *, for_admin: bool) -> Response:
    """Send the transcript of `call` in the format that the query string selects."""
    format = query_string.parse_query_string(TranscriptFormatQuery).format
    segments = transcription_queries.list_dialogue_segments(call)
    if not (segments or call.transcript):
        abort(404)
    if format == "txt":
        content = render_template(
            "calls/transcription.txt",
            call=call,
            for_admin=for_admin,
            segments=transcription_queries.list_segments_with_gaps(call),
            SPEAKER_LABELS=subtitles.SPEAKER_LABELS,
        )
    elif format == "json":
        gaps = call.transcript.gaps if call.transcript else []
        content = json.dumps(
            {"id": call.id, "segments": segments, "gaps": gaps}, ensure_ascii=False, indent=2
        )
    else:
        content = subtitles.format_srt(segments) if format == "srt" else subtitles.format_vtt(segments)
    access_audit.record_access("downloaded", f"the transcript of call {call.id}")
    return send_text(content, f"call-{call.id}-transcript.{format}", TRANSCRIPT_MEDIA_TYPES[format])


def send_recording(call: CallRow) -> Response:
    if call.recording:
        access_audit.record_access("opened", f"the recording of call {call.id}")
    return _send_stored_file(call.recording, "audio/wav", f"call-{call.id}.wav", attachment=False)


def send_voicemail(message: VoicemailRow) -> Response:
    access_audit.record_access("opened", f"the voicemail of call {message.id}")
    return _send_stored_file(message.audio, "audio/wav", f"voicemail-{message.id}.wav", attachment=False)


def send_sip_trace(call: CallRow) -> Response:
    messages = sip_ladder.read_sip_messages(call) or abort(404)
    access_audit.record_access("downloaded", f"the SIP trace of call {call.id}")
    return send_text(render_template("calls/sip.txt", messages=messages), f"call-{call.id}-sip.txt")


def send_vendor_events(leg: LegRow) -> Response:
    access_audit.record_access("downloaded", f"the vendor's events of call {leg.call_id}")
    return _send_stored_file(leg.events, "application/jsonl", f"call-{leg.call_id}-{leg.key}-events.jsonl")


def send_text(content: str, filename: str, mimetype: str = "text/plain") -> Response:
    return send_file(BytesIO(content.encode()), mimetype, as_attachment=True, download_name=filename)


def send_sound_file(tenant_slug: str, sound: SoundFile, format: str = "") -> Response:
    """Send `sound` as an inline WAV, or as an attachment if `format` is given."""
    extension = format or "wav"
    if not (pbx_format := pbx_formats.PBX_FORMATS.get(extension)):
        abort(400, f"The format is one of: {', '.join(pbx_formats.PBX_FORMATS)}.")
    with _open_stored_file(sound.get_storage_key(tenant_slug)) as ulaw:
        file = BytesIO(pbx_format.from_ulaw(ulaw.read()))
    return send_file(
        file, pbx_format.mimetype, as_attachment=bool(format), download_name=f"{sound.name}.{extension}"
    )


def _send_stored_file(key: str | None, mimetype: str, filename: str, *, attachment: bool = True) -> Response:
    file = _open_stored_file(key)
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    response = send_file(
        file, mimetype, as_attachment=attachment, download_name=filename, max_age=0, conditional=False
    )
    # The WSGI server's file wrapper cannot seek, so it would read everything before the requested range.
    response.response = FileWrapper(file, CHUNK_BYTES)
    response.content_length = size
    try:
        response.make_conditional(request, accept_ranges=True, complete_length=size)
    except RequestedRangeNotSatisfiable:
        file.close()
        raise
    return response


def _open_stored_file(key: str | None) -> BinaryIO:
    try:
        return storage.get_storage().open_reader(key or abort(404))
    except FileNotFoundError:
        abort(404)
