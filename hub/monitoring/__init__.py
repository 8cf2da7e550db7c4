"""Heartbeats, metrics and health data. They go through Redis, and need no disk writes or database."""
