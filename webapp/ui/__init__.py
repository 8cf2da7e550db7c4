"""Jinja setup, navigation and list pagination for HTML pages."""
