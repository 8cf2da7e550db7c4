from hypothesis import given, settings
from hypothesis import strategies as st

from hub.config.agent.agent import Agent
from hub.db.tenant_scope import TenantScope
from hub.services import tenant_file
from tests.support.tenant_files import apply_tenant_yaml, edit_sample_yaml

SPECIAL_STRINGS = [*"$${}#:-|>'\"\\ \t\n\x85\u2028\ufeff\x1b~", "${A}", "null", "<<", "---", "مرحبا", "😀"]
texts = st.lists(
    st.sampled_from(SPECIAL_STRINGS) | st.characters(codec="utf-8", exclude_characters="\0\r")
).map("".join)


def export_yaml(session):
    return tenant_file.export_tenant_file(TenantScope.from_slug(session, "harbour"))


def test_an_export_applies_without_a_change_and_holds_no_secret(any_database, session, monkeypatch):
    apply_tenant_yaml(session)
    monkeypatch.delenv("VOICE_KEY")
    assert "api_key" not in export_yaml(session)
    assert apply_tenant_yaml(session, export_yaml(session), prune=True).changes == []


def test_an_export_undoes_later_changes(session):
    apply_tenant_yaml(session, edit_sample_yaml("Europe/Dublin", "UTC"))
    saved = export_yaml(session)
    apply_tenant_yaml(
        session, edit_sample_yaml("introduction: Hello.", "greeting: AI here.").replace("Prices", "Fees")
    )
    assert export_yaml(session) != saved
    apply_tenant_yaml(session, saved, prune=True)
    assert export_yaml(session) == saved


@settings(max_examples=60)
@given(texts)
def test_any_text_survives_the_round_trip(session, monkeypatch, text):
    monkeypatch.setenv("TEXT", f"<{text}>")
    apply_tenant_yaml(
        session,
        edit_sample_yaml("    introduction: Hello.", "    introduction: ${TEXT}").replace("€60.", "${TEXT}"),
    )
    assert (
        TenantScope.from_slug(session, "harbour").list_resources(Agent)[0].document["introduction"]
        == f"<{text}>"
    )
    assert apply_tenant_yaml(session, export_yaml(session), prune=True).changes == []
