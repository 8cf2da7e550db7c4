"""Latency benchmark of every page and API list on large databases."""
