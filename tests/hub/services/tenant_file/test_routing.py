from pathlib import Path

import pytest

from hub.audio.wav import build_pcm_wav
from hub.db.tenant_scope import TenantScope
from hub.services import tenant_file
from hub.services.tenant_config.publisher import build_snapshot
from tests.doubles.openai_script import generate_tone
from tests.support.tenant_files import apply_tenant_yaml, collect_import_errors

TENANT_YAML = """\
tenant: harbour
name: Harbour Dental
sounds:
  - {name: Welcome, file: sounds/welcome.wav}
trunks:
  - {name: carrier, host: sip.invalid, username: harbour, password: "${VOICE_KEY}", prefixes: [+4420, 0800]}
extensions:
  - {number: 201, password: long-enough-secret, voicemail: {greeting: Welcome}}
  - {number: 0202, trunk: carrier, dial: +447700900123}
queues:
  - {name: Sales, members: [0202, 201], overflow: {voicemail: 201}}
ring_groups:
  - {name: All, members: [201], overflow: {call_flow: Main}}
call_flows:
  - name: Main
    steps:
      - name: Hours
        type: hours
        periods: [{opens: 09:00, closes: 17:30}, {}]
        holidays: [2027-12-25]
        open: Menu
        closed: Wait
      - {name: Menu, type: menu, sound: Welcome, keys: [{key: 0, next: Wait}, {key: "#", next: Menu}]}
      - {name: Wait, type: queue, queue: Sales}
registrations:
  - {name: pbx, host: pbx.invalid, username: 77, password: short-secret, ring_group: All}
dids:
  - {number: +442079460000, call_flow: Main}
"""


@pytest.fixture(autouse=True)
def _write_sound_files(_set_up_environment):
    Path("sounds").mkdir()
    Path("sounds/welcome.wav").write_bytes(build_pcm_wav(generate_tone(440, 1)))
    Path("sounds/empty.wav").touch()


def test_values_are_not_coerced_and_sound_paths_are_relative_to_the_file(session, tmp_path, monkeypatch):
    Path("t.yaml").write_text(TENANT_YAML)
    monkeypatch.chdir("sounds")
    tenant_file.apply_tenant_file(session, tmp_path / "t.yaml")
    snapshot = build_snapshot(TenantScope.from_slug(session, "harbour"))
    hours = snapshot.call_flows[0].steps[0].to_json_object()
    assert (hours["periods"][0]["opens"], hours["periods"][0]["closes"]) == ("09:00", "17:30")
    assert hours["holidays"] == ["2027-12-25"]
    assert (snapshot.trunks[0].prefixes, snapshot.queues[0].members) == (["+4420", "0800"], ["0202", "201"])
    assert snapshot.sounds[0].seconds == 1


def test_an_export_has_keys_first_and_no_secrets_and_applies_again(any_database, session):
    apply_tenant_yaml(session, TENANT_YAML)
    Path("sounds/welcome.wav").unlink()
    exported = tenant_file.export_tenant_file(TenantScope.from_slug(session, "harbour"))
    assert "password" not in exported
    for expected in (
        "- number: '+442079460000'\n",
        "- name: pbx\n",
        "- name: Wait\n        type: queue\n",
        "'17:00'",
    ):
        assert expected in exported
    assert apply_tenant_yaml(session, exported, prune=True).changes == []


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("welcome.wav", "gone.wav", "4: sounds.Welcome.file: There is no file sounds/gone.wav."),
        ("welcome.wav", "empty.wav", "4: sounds.Welcome.file: sounds/empty.wav is empty."),
        (", file: sounds/welcome.wav", "", "4: sounds.Welcome.file: Give the path"),
        (
            "file: sounds/welcome.wav",
            f"audio: {'0' * 64}",
            "4: sounds.Welcome.audio: The tenant does not have",
        ),
        (
            "{number: 201,",
            "{number: 201, owner: nobody,",
            "8: extensions.201.owner: The tenant has no end user",
        ),
        ("trunk: carrier,", "trunk: carrier, srtp: true,", "9: extensions.0202.srtp: This is for a phone"),
        ("closed: Wait", "closed: Gone", "22: call_flows.Main.steps[0].closed: There is no step named Gone."),
        (
            "{voicemail: 201}",
            "{ring_group: All}",
            "11: queues.Sales.overflow.ring_group: A call could go round",
        ),
    ],
)
def test_error_includes_its_line_number(session, old, new, expected):
    assert collect_import_errors(session, TENANT_YAML.replace(old, new))[0].startswith(f"t.yaml:{expected}")
