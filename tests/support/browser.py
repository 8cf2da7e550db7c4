"""Playwright helpers for Chromium. Any console error, such as a CSP violation, fails the test."""

import re
import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support.programs import require_program

# Chromium logs the 4xx responses that some tests provoke, and htmx logs each request that it supersedes.
EXPECTED_CONSOLE_ERRORS = re.compile(r"status of (400|422)|^htmx:(afterRequest|sendAbort),")
expect.set_options(timeout=30_000)


@contextmanager
def launch_chromium(*arguments):
    # The headless shell uses a quarter of the CPU time.
    program = shutil.which("chromium-headless-shell") or require_program("chromium", "chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=arguments)


@contextmanager
def open_signed_in_page(browser, url, username, password):
    errors = []
    with browser.new_context(base_url=url) as context:
        page = context.new_page()
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.goto("/")
        expect(page.get_by_label("User name")).to_be_focused()
        type_and_submit(page, username, password)
        yield page
    assert all(map(EXPECTED_CONSOLE_ERRORS.search, errors)), errors


def type_and_submit(page, *texts):
    """Type `texts` into the focused control and the following ones, then press Enter."""
    for position, text in enumerate(texts, 1):
        page.keyboard.type(text)
        page.keyboard.press("Tab" if position < len(texts) else "Enter")


def get_button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def get_tab(page, name):
    return page.locator(".form-tabs > details > summary", has_text=name)
