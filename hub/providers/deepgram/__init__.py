"""Deepgram: streaming and batch STT, and TTS."""
