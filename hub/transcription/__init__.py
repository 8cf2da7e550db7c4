"""The live transcription protocol and state, shared by the media and web processes."""
