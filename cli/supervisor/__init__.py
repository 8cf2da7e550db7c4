"""`aihub up`: the supervisor that starts, restarts and drains this host's processes."""
