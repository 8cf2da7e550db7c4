"""xAI's Grok realtime models, over its variant of OpenAI's Realtime protocol."""
