"""Batch transcription and summarization of calls."""
