"""Models too large to keep loaded: each is downloaded on first use, and unloaded when idle."""
