"""A token-authenticated client for the REST API, and helpers that read its responses."""

API_ROOT = "/api/v1"
CALLS_API_PATH = "/api/v1/tenants/acme/calls"


class ApiClient:
    """Sends requests with `token`. A path with a leading slash is system-level; any other is in acme."""

    def __init__(self, app, token):
        self.client = app.test_client()
        self.token = token

    def __call__(self, method, path, json=None, **options):
        if API_ROOT not in path:
            path = API_ROOT + path if path.startswith("/") else f"{API_ROOT}/tenants/acme/{path}"
        headers = {"Authorization": f"Bearer {self.token}"}
        return self.client.open(path, method=method, json=json, headers=headers, **options)


def get_invalid_fields(response):
    """Assert that `response` is a 400, and return the field paths of its validation issues."""
    assert response.status_code == 400, response.text
    return [issue["field"] for issue in response.json["error"]["problems"]]


def get_item_ids(response):
    return [item["id"] for item in response.json["items"]]
