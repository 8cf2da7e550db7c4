"""Background workers: CDR ingestion, jobs, and the built-in provider's model servers."""
