"""The web process: server-rendered pages and the REST API."""
