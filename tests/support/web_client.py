"""The test users, and a client that submits HTML forms as a browser would."""

from functools import cached_property

from bs4 import BeautifulSoup

from hub.db.tables import Role

PASSWORD = "correct horse battery"
USERS = {
    "root": (Role.SYSTEM_ADMIN, None),
    "owner": (Role.TENANT_ADMIN, "acme"),
    "clerk": (Role.END_USER, "acme"),
    "stranger": (Role.TENANT_ADMIN, "other"),
}


class HtmlDocument:
    def __init__(self, html):
        self.html = html

    @cached_property
    def select(self):
        return BeautifulSoup(self.html, "html.parser").select

    def get_texts(self, selector):
        return [" ".join(element.get_text(" ").split()) for element in self.select(selector)]

    def get_text(self, selector="main"):
        return " ".join(self.get_texts(selector))

    def get_field_error(self, name):
        return self.get_text(f"#field-{name.replace('.', '-')}-notes .form-error")

    def get_form_values(self):
        """Return the values that a browser would submit from the page's form."""
        values = {}
        for control in self.select("#form [name]:is(input, select, textarea):not([form])"):
            if control.name == "select":
                value = (control.select_one("[selected]") or control.option)["value"]
            elif control.name == "textarea":
                value = control.text.removeprefix("\n")
            elif control.get("type") == "checkbox":
                value = control.get("value", "on") if control.has_attr("checked") else None
            else:
                value = control.get("value", "")
            if value is not None:
                values.setdefault(control["name"], []).append(value)
        return values


class HtmlPage(HtmlDocument):
    def __init__(self, response):
        super().__init__(response.text)
        self.status = response.status_code
        self.headers = response.headers
        self.path = response.request.full_path


class WebClient:
    def __init__(self, app):
        self.client = app.test_client()

    def get_page(self, path):
        return HtmlPage(self.client.get(path, follow_redirects=True))

    def submit_form(self, page, values=None, action_url=None, **fields):
        """Submit the form of `page` (an `HtmlPage` or a path), overridden by `values` and `fields`.

        The form is posted to `action_url`, which defaults to the page's path.
        """
        page = self.get_page(page) if isinstance(page, str) else page
        data = page.get_form_values() | (values or {}) | fields
        return HtmlPage(self.client.post(action_url or page.path, data=data, follow_redirects=True))

    def post_action(self, path, **values):
        """Post `values` and a CSRF token to `path`, as a form with only a button does."""
        return HtmlPage(
            self.client.post(path, data={"csrf_token": self.get_csrf_token()} | values, follow_redirects=True)
        )

    def publish_agent(self, page, values=None, **fields):
        """Submit the agent editor in `page` with Publish, and confirm on the review page."""
        review = self.submit_form(page, values, _then="publish", **fields)
        return self.post_action(review.path, _seen=review.select("[name=_seen]")[0]["value"])

    def get_csrf_token(self):
        return self.get_page("/sign-in").get_form_values()["csrf_token"][0]

    def sign_in(self, username, password=PASSWORD):
        return self.submit_form("/sign-in", username=username, password=password)
