from contextlib import nullcontext

import pytest

from hub.cluster import config_snapshots
from hub.config.agent.agent import Agent
from hub.config.provider import Provider
from hub.config.tenant import TenantProfile
from hub.db.tables import CallRow, LegRow, get_utc_now
from hub.db.tenant_scope import NotFoundError
from hub.schema.base import InvalidInputError
from hub.services.agents import drafts
from hub.services.audit.log import OPERATOR_ACTOR
from hub.services.tenant_config import agent_versions
from hub.services.tenant_config.transaction import create_tenant, edit_tenant_config
from tests.support.config_resources import TENANT_ADMIN_ACTOR, build_agent, build_provider


@pytest.fixture
def tenant_scope(any_database, session):
    with create_tenant(session, OPERATOR_ACTOR, TenantProfile(tenant="acme", name="Acme")) as transaction:
        transaction.save_resource(build_provider())
        transaction.save_resource(build_agent(prompt="First."))
    return transaction.tenant_scope


@pytest.fixture
def agent_row(tenant_scope):
    return tenant_scope.list_agents()[0]


def get_published_agents():
    [snapshot] = config_snapshots.fetch_newer_snapshots({})
    return {
        agent.slug: (snapshot.versions[agent.slug], agent.prompt, agent.enabled) for agent in snapshot.agents
    }


def edit_draft(tenant_scope, row, **changes):
    drafts.save_draft(tenant_scope, TENANT_ADMIN_ACTOR, drafts.get_editable_document(row) | changes, row)


def test_a_setting_added_after_publishing_creates_no_draft(tenant_scope, agent_row):
    agent_row.document = {name: value for name, value in agent_row.document.items() if name != "tool_lines"}
    tenant_scope.session.commit()
    edit_draft(tenant_scope, agent_row)
    assert agent_row.draft is None


def test_a_draft_reaches_calls_only_when_published(tenant_scope, agent_row):
    edit_draft(tenant_scope, agent_row, prompt="Second.")
    assert get_published_agents() == {"desk": (1, "First.", True)}
    drafts.publish_draft(tenant_scope, TENANT_ADMIN_ACTOR, agent_row)
    assert (get_published_agents(), agent_row.draft) == ({"desk": (2, "Second.", True)}, None)
    assert [
        (version.number, version.actor)
        for version in agent_versions.list_agent_versions(tenant_scope, agent_row)
    ] == [
        (2, TENANT_ADMIN_ACTOR.name),
        (1, OPERATOR_ACTOR.name),
    ]


@pytest.mark.parametrize(
    "invalid_fields", [{"prompt": "[NAME]"}, {"opening_wait_seconds": "soon"}, {"greeting": ""}]
)
def test_an_invalid_draft_is_saved_but_not_published(tenant_scope, agent_row, invalid_fields):
    edit_draft(tenant_scope, agent_row, **invalid_fields)
    with pytest.raises(InvalidInputError):
        drafts.publish_draft(tenant_scope, TENANT_ADMIN_ACTOR, agent_row)
    assert invalid_fields.items() <= agent_row.draft.items()
    assert (
        get_published_agents()["desk"][0],
        len(agent_versions.list_agent_versions(tenant_scope, agent_row)),
    ) == (1, 1)


def test_a_greeting_without_ai_disclosure_is_not_saved(tenant_scope, agent_row):
    with pytest.raises(InvalidInputError, match='Start with "Hello, I am an AI assistant'):
        edit_draft(tenant_scope, agent_row, greeting="I am a bot.", opening_wait_seconds=99)
    assert agent_row.draft is None


def test_disabling_is_immediate_and_creates_no_version(tenant_scope, agent_row):
    edit_draft(tenant_scope, agent_row, prompt="Second.", enabled=False)
    assert get_published_agents() == {"desk": (1, "First.", False)}
    drafts.set_agent_enabled(tenant_scope, TENANT_ADMIN_ACTOR, agent_row, True)
    assert get_published_agents() == {"desk": (1, "First.", True)}
    assert (agent_row.draft["prompt"], agent_row.draft["enabled"]) == ("Second.", True)


def test_restoring_makes_an_old_version_the_draft(tenant_scope, agent_row):
    edit_draft(tenant_scope, agent_row, prompt="Second.", enabled=False)
    drafts.publish_draft(tenant_scope, TENANT_ADMIN_ACTOR, agent_row)
    drafts.restore_version(tenant_scope, TENANT_ADMIN_ACTOR, agent_row, 1)
    assert (agent_row.draft["prompt"], get_published_agents()) == ("First.", {"desk": (2, "Second.", False)})
    drafts.restore_version(tenant_scope, TENANT_ADMIN_ACTOR, agent_row, 2)
    assert agent_row.draft is None
    with pytest.raises(NotFoundError):
        drafts.restore_version(tenant_scope, TENANT_ADMIN_ACTOR, agent_row, 3)


def test_a_duplicate_is_disabled_and_has_a_unique_slug(tenant_scope, agent_row):
    first, second = (drafts.duplicate_agent(tenant_scope, TENANT_ADMIN_ACTOR, agent_row) for _ in range(2))
    assert (first.key, second.key, list(get_published_agents())) == ("desk-copy", "desk-copy-2", ["desk"])
    drafts.publish_draft(tenant_scope, TENANT_ADMIN_ACTOR, first)
    assert get_published_agents()["desk-copy"] == (1, "First.", False)


def test_two_agents_cannot_share_a_slug_even_as_drafts(tenant_scope, agent_row):
    with pytest.raises(InvalidInputError, match="Another agent has this slug"):
        drafts.save_draft(tenant_scope, TENANT_ADMIN_ACTOR, {"slug": "desk", "name": "Rival"})


def test_applying_publishes_and_keeps_a_draft(tenant_scope):
    row = drafts.save_draft(
        tenant_scope, TENANT_ADMIN_ACTOR, {"slug": "new", "name": "New", "prompt": "Mine."}
    )
    with edit_tenant_config(tenant_scope, OPERATOR_ACTOR) as transaction:
        assert transaction.save_resource(build_agent(slug="new", number="", prompt="From a file.")) is row
    assert (get_published_agents()["new"], row.draft["prompt"]) == ((1, "From a file.", True), "Mine.")


def test_drafts_and_versions_follow_a_renamed_provider(tenant_scope, agent_row):
    edit_draft(tenant_scope, agent_row, realtime={"provider": "openai", "options": "broken"})
    with edit_tenant_config(tenant_scope, TENANT_ADMIN_ACTOR) as transaction:
        transaction.save_resource(build_provider(name="cloud"), tenant_scope.list_resources(Provider)[0])
    assert agent_row.draft["realtime"] == {"provider": "cloud", "options": "broken"}
    assert (
        agent_versions.list_agent_versions(tenant_scope, agent_row)[0].document["realtime"]["provider"]
        == "cloud"
    )


@pytest.mark.parametrize("is_test_call", [True, False])
def test_an_agent_that_has_taken_calls_is_not_deleted(tenant_scope, agent_row, is_test_call):
    text_columns = dict.fromkeys(
        ("id", "caller", "callee", "trunk", "outcome", "outcome_detail", "disconnected_by"), "x"
    )
    leg = LegRow(position=0, key="desk", name="Desk", log=[], events="")
    call = CallRow(
        tenant_id=tenant_scope.tenant.id,
        started_at=get_utc_now(),
        seconds=1,
        waveform={},
        test=is_test_call,
        **text_columns,
    )
    call.legs.append(leg)
    tenant_scope.session.add(call)
    tenant_scope.session.commit()
    edit_draft(tenant_scope, agent_row, slug="renamed")
    drafts.publish_draft(tenant_scope, TENANT_ADMIN_ACTOR, agent_row)
    with (
        nullcontext() if is_test_call else pytest.raises(InvalidInputError, match="has taken calls"),
        edit_tenant_config(tenant_scope, TENANT_ADMIN_ACTOR) as transaction,
    ):
        transaction.delete_resources(agent_row)
    assert bool(tenant_scope.list_resources(Agent)) != is_test_call


def test_a_version_or_draft_that_predates_a_setting_leaves_no_draft(tenant_scope, agent_row):
    [version] = agent_versions.list_agent_versions(tenant_scope, agent_row)
    old_document = {name: value for name, value in agent_row.document.items() if name != "keypad"}
    version.document = old_document
    edit_draft(tenant_scope, agent_row, prompt="Second.")
    drafts.restore_version(tenant_scope, TENANT_ADMIN_ACTOR, agent_row, 1)
    assert agent_row.draft is None
    agent_row.draft = old_document | {"prompt": "Third."}
    tenant_scope.session.commit()
    drafts.publish_draft(tenant_scope, TENANT_ADMIN_ACTOR, agent_row)
    assert (agent_row.version, agent_row.draft) == (2, None)
