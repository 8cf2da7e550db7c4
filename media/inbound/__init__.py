"""Entry points for calls: SIP INVITEs, audio streams, admission, and call creation."""
