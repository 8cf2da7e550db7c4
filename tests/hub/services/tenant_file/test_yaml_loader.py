"""Loading tenant files in the encodings and styles that editors really produce."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hub.cluster import config_snapshots
from hub.schema.base import InvalidInputError
from hub.services.tenant_file import yaml_loader
from tests.support.tenant_files import (
    SAMPLE_TENANT_YAML,
    apply_tenant_yaml,
    collect_import_errors,
    edit_sample_yaml,
)

EQUIVALENT_FILES = {
    "Windows line ends": SAMPLE_TENANT_YAML.replace("\n", "\r\n"),
    "byte order mark": SAMPLE_TENANT_YAML.encode("utf-8-sig"),
    "PowerShell's redirection": SAMPLE_TENANT_YAML.replace("\n", "\r\n").encode("utf-16"),
    "document markers": f"---\n{SAMPLE_TENANT_YAML}...\n",
    "no last line end": SAMPLE_TENANT_YAML.rstrip(),
    "empty values": edit_sample_yaml("    introduction:", "    greeting:\n    keypad: ~\n    introduction:"),
    "words for true": edit_sample_yaml("    introduction:", "    enabled: Yes\n    introduction:"),
    "a merge": edit_sample_yaml("      provider: voice", "      <<: {provider: voice}"),
    "a number without its spaces": edit_sample_yaml("+353 1 555 0100", "'+353-1-555-0100'"),
}


@pytest.mark.parametrize("content", EQUIVALENT_FILES.values(), ids=EQUIVALENT_FILES)
def test_equivalent_encoding_changes_nothing(session, content):
    apply_tenant_yaml(session)
    assert apply_tenant_yaml(session, content, prune=True).changes == []


@pytest.mark.parametrize("text", ["no", "007", "1:30", "1e3", "2027-01-01", "0x1F", "1_000", "1.10"])
def test_text_that_looks_like_another_type_stays_as_typed(session, text):
    apply_tenant_yaml(session, edit_sample_yaml("Front desk", text))
    assert config_snapshots.fetch_newer_snapshots({})[0].get_agent("desk").name == text


def test_a_variable_is_text_and_never_yaml(session, monkeypatch):
    monkeypatch.setenv("WORDS", "a: [b] # ${VOICE_KEY}")
    apply_tenant_yaml(session, edit_sample_yaml("Front desk", "${WORDS} $${WORDS} $5"))
    assert (
        config_snapshots.fetch_newer_snapshots({})[0].get_agent("desk").name
        == "a: [b] # ${VOICE_KEY} ${WORDS} $5"
    )


BILLION_LAUGHS = "a0: &a0 [x, x]\n" + "".join(
    f"a{level + 1}: &a{level + 1} [{f'*a{level}, ' * 9}]\n" for level in range(9)
)
INVALID_FILES = {
    "empty": ("", "t.yaml: A tenant file starts with"),
    "a list": ("- tenant: a", "t.yaml: A tenant file starts with"),
    "two tenants": (f"{SAMPLE_TENANT_YAML}---\n{SAMPLE_TENANT_YAML}", "t.yaml:38: A file holds one tenant."),
    "a Windows code page": (SAMPLE_TENANT_YAML.encode("cp1252"), "t.yaml:37: This is not plain text"),
    "too deep": ("- " * 100_000, "t.yaml:1: This is nested more than 20 deep."),
    "an alias of itself": ("a: &a [*a]", "t.yaml:1: This is nested more than 20 deep."),
    "aliases that multiply": (BILLION_LAUGHS, "t.yaml:1: A tenant file holds at most"),
    "too large": (b" " * (yaml_loader.MAX_BYTES + 1), "t.yaml: A tenant file holds at most"),
}


@pytest.mark.parametrize(("content", "expected"), INVALID_FILES.values(), ids=INVALID_FILES)
def test_an_unreadable_file_is_refused_in_one_line(session, content, expected):
    (error,) = collect_import_errors(session, content)
    assert error.startswith(expected)


MUTATIONS = [
    *"\n\t :-[]{}&*!|>'\"#%?,\0é",
    "",
    "\n  ",
    "\n  - ",
    "${",
    "<<: ",
    "~",
    "[]",
    "{}",
    "[[a]]",
    "{a: b}",
]


@settings(max_examples=200)
@given(
    st.lists(
        st.tuples(st.integers(0, len(SAMPLE_TENANT_YAML)), st.integers(0, 30), st.sampled_from(MUTATIONS)),
        max_size=3,
    )
)
def test_mutated_file_is_applied_or_reported_with_its_name(session, mutations):
    text = SAMPLE_TENANT_YAML
    for start, length, inserted in mutations:
        text = text[:start] + inserted + text[start + length :]
    with suppress(InvalidInputError):
        apply_tenant_yaml(session, text)
        assert apply_tenant_yaml(session, text).changes == []
        return
    assert collect_import_errors(session, text)[0].startswith("t.yaml:")
