"""The cascade engine: STT, then an LLM, then TTS."""
