"""Helpers for the TTS doubles."""

from tests.doubles.openai import SPEECH_HERTZ, generate_tone

CHUNK_BYTES = 1600


def synthesize_chunks(text):
    ulaw = generate_tone(SPEECH_HERTZ, len(text) * 0.02)
    return [ulaw[offset : offset + CHUNK_BYTES] for offset in range(0, len(ulaw), CHUNK_BYTES)]


def stream_speech(handler, text, fault, content_type):
    """Send the speech for `text` as a chunked HTTP response, aborting it if there is a `fault`."""
    handler.server.synthesized_texts.append(text)
    chunks = synthesize_chunks(text)
    headers = {"Content-Type": content_type}
    if fault:
        handler.abort_response(fault, chunks[0], headers)
        return
    handler.start_response(headers=headers)
    for chunk in [*chunks, b""]:
        handler.write_chunk(chunk)
