"""Sending webhooks, and their delivery log."""
