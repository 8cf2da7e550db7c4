"""Implementations of the single-module `aihub` subcommands."""
