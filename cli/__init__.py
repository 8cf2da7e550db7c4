"""The `aihub` command-line interface."""
