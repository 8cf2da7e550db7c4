"""Comparison of AI Hub with Pipecat and LiveKit Agents, using the same vendor and callers."""
