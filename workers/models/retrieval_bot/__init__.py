"""The built-in dialogue model, which uses rules and embedding retrieval in place of an LLM."""
