"""The agent's frame-level audio path: playout, latency tracking, echo suppression and background audio."""
