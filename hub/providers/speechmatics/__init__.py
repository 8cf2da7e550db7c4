"""Speechmatics: streaming STT."""
