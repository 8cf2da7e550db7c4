"""Azure Speech: streaming STT, and TTS."""
