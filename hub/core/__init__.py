"""The lowest layer: settings, logging, cryptography, the Redis client and shared types."""
