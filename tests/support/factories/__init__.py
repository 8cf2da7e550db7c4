"""Factories that build tenants, resources and calls for tests."""
