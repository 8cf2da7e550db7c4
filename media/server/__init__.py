"""The media node process: composition, listeners, Redis synchronization and shutdown."""
