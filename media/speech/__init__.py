"""VAD and STT helpers shared by voice agents and live transcription."""
