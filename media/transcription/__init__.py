"""Live transcription of calls between people."""
