"""The agent's text-to-speech: synthesis with failover, the sentence pipeline and fixed phrases."""
