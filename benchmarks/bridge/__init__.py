"""Benchmark of the CPU cost and added latency of bridged, recorded calls."""
