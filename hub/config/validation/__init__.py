"""Validation rules that span several fields or resources of a tenant's configuration."""
