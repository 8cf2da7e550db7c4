"""Test doubles: loopback servers that speak the protocols of vendors and other peers."""
