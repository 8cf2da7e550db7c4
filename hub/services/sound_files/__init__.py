"""Audio prompts: their storage, and their generation from text."""
