"""Backup and restore of a whole installation, portable between databases and storage backends."""
