"""Helpers for the provider form."""

API_KEY_FIELD = "credentials.api_key"


def select_vendor(web_client, path, vendor="openai"):
    return web_client.submit_form(path, vendor=vendor, _action="redraw:vendor")
