"""Endpoints for other programs that are not part of the REST API. They use no cookies."""
