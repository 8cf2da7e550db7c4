"""Text extractors for uploaded documents."""
