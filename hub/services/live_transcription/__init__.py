"""Testing a live transcription configuration without a call."""
