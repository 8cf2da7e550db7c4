from pathlib import Path

import pytest
from sqlalchemy import select

from hub.cluster import config_snapshots
from hub.core.crypto import decrypt_secret
from hub.db.tables import Base
from tests.support.tenant_files import (
    SAMPLE_TENANT_YAML,
    apply_tenant_yaml,
    collect_import_errors,
    edit_sample_yaml,
)

MINIMAL_YAML = "tenant: harbour\n"


def dump_rows(session):
    return {name: session.execute(select(table)).all() for name, table in Base.metadata.tables.items()}


def get_snapshot():
    (snapshot,) = config_snapshots.fetch_newer_snapshots({})
    return snapshot


def test_a_file_makes_a_tenant_and_publishes_it(any_database, session):
    assert apply_tenant_yaml(session).changes == [
        "created tenant harbour",
        "created provider voice",
        "created agent desk",
        "created trunk pbx",
        "created DID +35315550100",
        "created article Prices",
        "created directory General",
    ]
    assert get_snapshot().get_agent("desk").number == "0700"
    assert decrypt_secret(get_snapshot().get_provider("voice").credentials["api_key"]) == "sk-secret"
    assert "sk-secret" not in repr(dump_rows(session)) + get_snapshot().model_dump_json()


def test_applying_twice_changes_nothing(any_database, session):
    first = apply_tenant_yaml(session)
    before = dump_rows(session)
    assert apply_tenant_yaml(session, prune=True) == ("harbour", first.revision, [])
    assert dump_rows(session) == before


def test_an_edit_names_the_settings_that_it_changed(session):
    apply_tenant_yaml(session)
    assert apply_tenant_yaml(session, edit_sample_yaml("Front desk", "Desk")).changes == [
        "changed agent desk: name"
    ]
    assert (get_snapshot().revision, get_snapshot().get_agent("desk").name) == (2, "Desk")


def test_what_the_file_leaves_out_is_deleted_only_by_prune(any_database, session):
    apply_tenant_yaml(session)
    assert apply_tenant_yaml(session, MINIMAL_YAML).changes == []
    assert len(apply_tenant_yaml(session, MINIMAL_YAML, prune=True).changes) == 6
    assert (list(get_snapshot().iter_resources()), get_snapshot().has_articles, get_snapshot().name) == (
        [],
        False,
        "Harbour Dental",
    )


def test_prune_keeps_what_a_listed_item_uses(session):
    apply_tenant_yaml(session)
    before = dump_rows(session)
    only_the_did = MINIMAL_YAML + "dids: [{number: '+35315550100', agent: desk}]"
    assert (
        "The agent desk is used by the DID +35315550100."
        in collect_import_errors(session, only_the_did, prune=True)[0]
    )
    assert dump_rows(session) == before


def test_a_did_belongs_to_one_tenant(any_database, session):
    apply_tenant_yaml(session)
    assert collect_import_errors(session, "tenant: other\nname: Other\ndids:\n- number: 35315550100") == [
        "t.yaml:4: dids.35315550100.number: Another DID has this number."
    ]


def test_a_new_url_needs_the_key_again(session, monkeypatch):
    apply_tenant_yaml(session)
    monkeypatch.setenv("VOICE_URL", "https://voice.example/v1")
    (error,) = collect_import_errors(session, edit_sample_yaml("${VOICE_KEY}", ""))
    assert error == "t.yaml:11: providers.voice.credentials.api_key: The URL changed, so enter this again."


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("Europe/Dublin", "Dublin", "3: timezone: Name a time zone"),
        ("sts]", "sts, sing]", "8: providers.voice.scopes[1]: This should be"),
        ("${VOICE_URL}", "http://127.0.0.1/v1", "9: providers.voice.url: 127.0.0.1 is not a public address"),
        ("${VOICE_KEY}", "${UNSET}", "11: providers.voice.credentials.api_key: The environment variable"),
        ("${VOICE_KEY}", "${KEY:-x}", "11: providers.voice.credentials.api_key: Write a variable as"),
        ("    name: Front desk\n", "", "14: agents.desk.name: This is required."),
        ("prompt:", "promt:", "17: agents.desk.promt: There is no such setting. Did you mean prompt?"),
        ("introduction: Hello.", "name: Again", "20: agents.desk.name: This is already set on line 15."),
        ("Hello.", "Hello: there", "20: This is not valid YAML"),
        ("Hello.", "!Hola", "20: Put text that starts with ! in quotes."),
        ("    introduction", "\tintroduction", "20: This is not valid YAML"),
        ("provider: voice", "provider: x", "22: agents.desk.realtime.provider: There is no provider named x"),
        ('"201"', "nurse", "25: agents.desk.transfers[0].number: Use digits"),
        ("127.0.0.77", "pbx.example", "29: trunks.pbx.addresses[0]: pbx.example is not an IP address"),
        ("agent: desk", "agent: dusk", "33: dids.+35315550100.agent: There is no agent named dusk."),
        (
            "agent: desk",
            "agent: desk\n  - number: 35315550100",
            "34: dids.35315550100: This is already listed",
        ),
    ],
)
def test_error_names_its_field_path_and_changes_nothing(session, old, new, expected):
    invalid_yaml = edit_sample_yaml(old, new).replace("Harbour Dental", "Renamed")
    for _ in "a new tenant", "an existing one":
        before = dump_rows(session), config_snapshots.get_snapshot_revisions()
        (error,) = collect_import_errors(session, invalid_yaml)
        assert error.startswith(f"t.yaml:{expected}")
        assert (dump_rows(session), config_snapshots.get_snapshot_revisions()) == before
        apply_tenant_yaml(session)


def test_errors_are_reported_together_up_to_a_limit(session):
    errors = collect_import_errors(
        session, SAMPLE_TENANT_YAML + "".join(f"extra{number}: x\n" for number in range(30))
    )
    assert [line.split(":")[1] for line in errors[:-1]] == [str(line) for line in range(38, 58)]
    assert errors[-1] == "t.yaml: And 10 more."


def test_documented_example_applies(session, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    guide = (Path(__file__).parents[4] / "docs/guides/tenant-files.md").read_text("utf-8")
    assert len(apply_tenant_yaml(session, guide.split("```")[1].removeprefix("yaml")).changes) == 7
