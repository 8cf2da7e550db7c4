"""The media clock, frame-based timers, the batching policy and Redis leases."""
