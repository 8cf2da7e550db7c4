"""Validating, saving and publishing a tenant's configuration."""
