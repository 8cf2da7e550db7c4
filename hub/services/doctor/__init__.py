"""The checks that `aihub doctor` runs."""
