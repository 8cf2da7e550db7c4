"""Page actions shared by the walkthroughs in which a tenant admin builds agents."""

from contextlib import contextmanager

from playwright.sync_api import expect

from hub.db import engine
from hub.db.tables import Role
from hub.db.tenant_scope import TenantScope
from hub.services.accounts import users
from hub.services.audit.log import OPERATOR_ACTOR
from tests.support.browser import get_button, launch_chromium, open_signed_in_page
from tests.support.lookups import find_user_row
from tests.support.web_client import PASSWORD
from tests.system.sip.tenant import SystemTenant, build_openai_provider


def create_provisioned_tenant(hub, openai, name):
    """Create a tenant with only a provider and a trunk, as a system admin provisions it."""
    trunk = {"name": "PBX", "addresses": ["127.0.0.1"]}
    provider = build_openai_provider(openai) | {"name": "OpenAI"}
    return SystemTenant(
        hub, name=name, ai_disclosure=True, country="PL", providers=[provider], trunks=[trunk]
    )


@contextmanager
def open_tenant_admin_page(tenant, *chromium_arguments):
    """Create an admin of `tenant` and yield a Chromium page signed in as that user.

    The test must already have set the hub's `data_variables`.
    """
    username = f"admin-of-{tenant.slug}"
    with engine.open_session() as session:
        account = users.UserAccount(name="Admin", username=username, role=Role.TENANT_ADMIN)
        users.create_user(
            session, OPERATOR_ACTOR, account, TenantScope.from_slug(session, tenant.slug).tenant
        )
        users.change_password(session, find_user_row(session, username), PASSWORD)
    with (
        launch_chromium(*chromium_arguments) as browser,
        open_signed_in_page(browser, tenant.hub.url, username, PASSWORD) as page,
    ):
        page.wait_for_url(f"**/t/{tenant.slug}/")
        yield page


def follow_link(page, name, within="main"):
    with page.expect_navigation():
        page.locator(within).get_by_role("link", name=name, exact=True).click()


def open_menu_item(page, name):
    follow_link(page, name, "#menu")


def click_and_navigate(page, name):
    with page.expect_navigation():
        get_button(page, name).click()


@contextmanager
def expect_form_swap(page):
    """Wait on exit until the form is replaced, since input typed before that would be lost."""
    old_form = page.locator("#form").element_handle()
    yield
    old_form.wait_for_element_state("hidden")


def click_and_wait_for_form(page, name):
    with expect_form_swap(page):
        page.get_by_role("button", name=name).click()


def publish_agent(page):
    click_and_navigate(page, "Publish version 1")
    expect(page.get_by_text("is published.")).to_be_visible()
