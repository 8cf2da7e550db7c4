"""A self-hosted Whisper server with OpenAI's `/audio/transcriptions` endpoint."""
