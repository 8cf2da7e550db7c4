"""Checks that the lock file and the documentation match the code."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from hub.core.settings import Settings
from webapp.forms import docs_generator

ROOT = Path(__file__).parents[1]


def test_the_lock_file_pins_every_dependency_and_names_no_host():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lock = (ROOT / "requirements.lock").read_text()
    pins = dict(re.findall(r"^(\S+)==(\S+)", lock, re.MULTILINE))
    for group in project["dependencies"], *project["optional-dependencies"].values():
        for requirement in map(Requirement, group):
            pin = pins.get(canonicalize_name(requirement.name))
            assert pin, f"run `make lock` to pin {requirement}"
            assert pin in requirement.specifier
    assert "://" not in lock


def test_the_manual_has_every_environment_variable():
    fields = Settings.model_fields.items()
    variables = {field.validation_alias or f"AIHUB_{name.upper()}" for name, field in fields}
    manual = (ROOT / "docs/operations/running.md").read_text("utf-8")
    assert variables - set(re.findall(r"^\| `(\w+)`", manual, re.MULTILINE)) == set()


def test_the_settings_reference_is_current():
    for path, text in docs_generator.render_pages().items():
        assert (ROOT / path).read_text("utf-8") == text, "run `make docs`"


def test_every_link_in_the_manual_resolves():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            anchors = [heading.lower().replace(" ", "-") for heading in headings]
            assert not anchor or anchor in anchors, (page, anchor)


@pytest.mark.parametrize("module", ["media.server.node", "workers.models.tts", "workers.jobs.runner"])
def test_onnxruntime_telemetry_is_disabled_before_it_is_imported(module):
    script = f"""
import os, sys
def report_import(event, details):
    if event == "import" and details[0] == "onnxruntime":
        print(os.environ.get("ORT_DISABLE_TELEMETRY"), flush=True)
        os._exit(0)
sys.addaudithook(report_import)
import {module}, onnxruntime
"""
    child_environment = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    assert (
        subprocess.check_output([sys.executable, "-c", script], env=child_environment, text=True).strip()
        == "1"
    )


def test_every_source_path_in_the_manual_exists():
    for page in ROOT.glob("docs/**/*.md"):
        text = page.read_text("utf-8")
        for path in re.findall(r"`((?:benchmarks|cli|hub|media|tests|webapp|workers)/[\w/.]+)`", text):
            assert "acme" in path or (ROOT / path).exists(), (page, path)
