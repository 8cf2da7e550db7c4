"""Root cause analysis of slow and failed calls."""
