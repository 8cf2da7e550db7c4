"""Ingestion of finished calls from the media nodes' spool into the database and storage."""
