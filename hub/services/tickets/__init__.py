"""Tickets created from agent calls."""
