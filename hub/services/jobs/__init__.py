"""Background jobs, which are stored as database rows."""
