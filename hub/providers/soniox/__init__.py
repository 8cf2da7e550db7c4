"""Soniox: streaming STT."""
