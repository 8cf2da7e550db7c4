"""Clients for outbound connections, and the SSRF guard that checks every tenant-supplied address."""
