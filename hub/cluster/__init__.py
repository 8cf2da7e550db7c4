"""State that the processes of a cluster share through Redis."""
