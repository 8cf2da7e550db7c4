"""The config models of a voice agent."""
