"""The installation's identity and its secret key."""
