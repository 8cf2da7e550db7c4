"""Utilities shared by the worker processes."""
