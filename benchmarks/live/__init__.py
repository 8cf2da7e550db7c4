"""Benchmark of the CPU cost and text latency of live transcription on bridged calls."""
