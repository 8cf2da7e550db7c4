"""ElevenLabs: TTS, Scribe streaming STT, and hosted agents."""
