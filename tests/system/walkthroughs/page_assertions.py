"""Accessibility and layout assertions for pages. If SCREENSHOTS names a directory, images are saved there."""

import os
import re
from pathlib import Path

from axe_playwright_python.base import AXE_SCRIPT

VIEWPORTS = {"phone": {"width": 375, "height": 740}, "desktop": {"width": 1280, "height": 800}}
RAW_IDENTIFIER_PATTERN = re.compile(r"\b(?:[0-9a-f]{32}|[a-z]+(?:_[a-z]+)+|Undefined)\b|{{|\bobject at 0x")
# Code and user-supplied text are exempt from RAW_IDENTIFIER_PATTERN.
PROSE_TEXT_SCRIPT = """() => {
    const page = document.body.cloneNode(true);
    const verbatim = "code, pre, kbd, samp, textarea, datalist, script, style, template, [dir=auto], bdi";
    page.querySelectorAll(verbatim).forEach(element => element.remove());
    page.querySelectorAll("*").forEach(element => element.after(" "));
    return page.textContent;
}"""
# Finish CSS transitions before measuring contrast. The slow "region" rule is never serious, so skip it.
AXE_VIOLATIONS_SCRIPT = """async () => {
    document.getAnimations()
        .filter(animation => animation instanceof CSSTransition)
        .forEach(transition => transition.finish());
    const {violations} = await axe.run(
        {resultTypes: ["violations"], selectors: false, preload: false, rules: {region: {enabled: false}}});
    return violations.flatMap(rule => rule.nodes
        .filter(node => ["serious", "critical"].includes(node.impact))
        .map(node => `${rule.id}: ${node.html}\\n${node.failureSummary}`));
}"""
# An open panel or dialog can overflow without widening the page.
OVERFLOW_SCRIPT = """() => Math.max(
    ...[document.documentElement, ...document.querySelectorAll(":popover-open")]
        .map(element => element.scrollWidth - element.clientWidth))"""


def assert_page_accessible(page, name, *, allow=()):
    """Assert that `page` has no serious axe violation, raw identifier or horizontal overflow.

    `allow` lists identifiers that the page is expected to show, such as a tool's name.
    """
    defects = list(iter_page_defects(page, name, allow))
    assert not defects, "\n".join([f"On the page {name}:", *defects])


def iter_page_defects(page, name, allow):
    page.wait_for_load_state()
    if page.evaluate("typeof axe") == "undefined":
        page.evaluate(AXE_SCRIPT)
    yield from page.evaluate(AXE_VIOLATIONS_SCRIPT)
    for word in sorted(set(RAW_IDENTIFIER_PATTERN.findall(page.evaluate(PROSE_TEXT_SCRIPT))) - set(allow)):
        yield f"raw identifier: {word}"
    original_viewport = page.viewport_size
    for device, size in VIEWPORTS.items():
        page.set_viewport_size(size)
        if screenshot_directory := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=Path(screenshot_directory) / f"{name}-{device}.png", full_page=True)
        if overflow_pixels := page.evaluate(OVERFLOW_SCRIPT):
            yield f"{overflow_pixels} px too wide for a {device}"
    page.set_viewport_size(original_viewport)
