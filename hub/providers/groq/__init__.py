"""Groq: LLMs behind an OpenAI-compatible API."""
