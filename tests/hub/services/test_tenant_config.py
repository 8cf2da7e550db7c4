import pytest
from sqlalchemy import select

from hub.cluster import config_snapshots
from hub.config.agent.agent import Agent
from hub.config.knowledge import Article
from hub.config.telephony.trunks import Did, Trunk
from hub.config.tenant import TenantProfile
from hub.db.tables import AuditRow, ResourceRow
from hub.schema.base import InvalidInputError
from hub.services.articles.service import save_article
from hub.services.audit.log import OPERATOR_ACTOR
from hub.services.common.errors import PermissionDeniedError
from hub.services.tenant_config.publisher import build_snapshot, republish_stale_snapshots
from hub.services.tenant_config.transaction import create_tenant, edit_tenant_config
from tests.support.config_resources import TENANT_ADMIN_ACTOR, build_agent, build_provider


@pytest.fixture
def tenant_scope(session):
    with create_tenant(session, OPERATOR_ACTOR, TenantProfile(tenant="acme", name="Acme")) as transaction:
        transaction.save_resource(build_provider())
        transaction.save_resource(build_agent())
        transaction.save_resource(Did(number="+15550100100", agent="desk"))
    return transaction.tenant_scope


def get_published_snapshot():
    (snapshot,) = config_snapshots.fetch_newer_snapshots({})
    return snapshot


def test_a_change_is_published_with_its_secrets_encrypted(tenant_scope):
    assert get_published_snapshot().revision == 1
    assert "sk-one" not in get_published_snapshot().model_dump_json()
    assert get_published_snapshot().get_provider("openai").create_client().client.secrets == {
        "api_key": "sk-one"
    }


def test_saving_an_unchanged_resource_is_a_no_op(tenant_scope, session):
    with edit_tenant_config(tenant_scope, TENANT_ADMIN_ACTOR) as transaction:
        transaction.save_resource(build_provider(), tenant_scope.get_row(ResourceRow, key="openai"))
    assert (transaction.audit_entries, tenant_scope.tenant.revision) == ([], 1)
    assert len(session.scalars(select(AuditRow)).all()) == 4


def test_an_empty_secret_is_kept_unless_the_url_changes(tenant_scope):
    row = tenant_scope.get_row(ResourceRow, key="openai")
    with edit_tenant_config(tenant_scope, TENANT_ADMIN_ACTOR) as transaction:
        transaction.save_resource(build_provider(scopes=["sts", "tts"], credentials={"api_key": ""}), row)
    assert row.resource.create_client().client.secrets == {"api_key": "sk-one"}
    with (
        pytest.raises(InvalidInputError, match="enter this again"),
        edit_tenant_config(tenant_scope, TENANT_ADMIN_ACTOR) as transaction,
    ):
        transaction.save_resource(build_provider(url="https://example.com/v1", credentials={}), row)


def test_references_follow_a_rename(tenant_scope):
    with edit_tenant_config(tenant_scope, TENANT_ADMIN_ACTOR) as transaction:
        transaction.save_resource(
            build_provider(name="main"), tenant_scope.get_row(ResourceRow, key="openai")
        )
    assert get_published_snapshot().get_agent("desk").realtime.provider == "main"


def test_deleting_a_referenced_resource_fails_and_names_its_dependents(tenant_scope):
    with (
        pytest.raises(InvalidInputError, match="is used by the agent desk"),
        edit_tenant_config(tenant_scope, TENANT_ADMIN_ACTOR) as transaction,
    ):
        transaction.delete_resources(tenant_scope.get_row(ResourceRow, key="openai"))
    assert build_snapshot(tenant_scope).get_provider("openai")


@pytest.mark.parametrize(
    ("resource", "expected_message"),
    [
        (build_agent(slug="other"), "agents.other.number: The agent desk has this number too."),
        (build_agent(number="701"), "agents.desk.slug: Another agent has this slug."),
        (build_agent(slug="b", number="", realtime={"provider": "x"}), "There is no provider named x."),
        (build_provider(name="near", url="https://127.0.0.1/v1"), "127.0.0.1 is not a public address"),
        (
            build_provider(name="bare", credentials={}),
            "providers.bare.credentials.api_key: This is required.",
        ),
    ],
)
def test_a_rejected_change_is_rolled_back(tenant_scope, resource, expected_message):
    before = build_snapshot(tenant_scope)
    with (
        pytest.raises(InvalidInputError) as error,
        edit_tenant_config(tenant_scope, TENANT_ADMIN_ACTOR) as transaction,
    ):
        transaction.save_resource(resource)
    assert expected_message in str(error.value)
    assert build_snapshot(tenant_scope) == before


def test_a_provider_capability_in_use_cannot_be_removed(tenant_scope):
    with (
        pytest.raises(InvalidInputError, match="needs the scope Speech To Speech"),
        edit_tenant_config(tenant_scope, TENANT_ADMIN_ACTOR) as transaction,
    ):
        transaction.save_resource(
            build_provider(scopes=["tts"]), tenant_scope.get_row(ResourceRow, key="openai")
        )


def test_a_did_belongs_to_one_tenant(tenant_scope, session):
    other_profile = TenantProfile(tenant="other", name="Other")
    with (
        pytest.raises(InvalidInputError, match="Another DID"),
        create_tenant(session, OPERATOR_ACTOR, other_profile) as transaction,
    ):
        transaction.save_resource(Did(number="1 (555) 010-0100"))
    assert config_snapshots.get_snapshot_revisions() == {"acme": 1}


@pytest.mark.parametrize("resource", [Trunk(name="pbx", addresses=["192.0.2.1"]), Did(number="123")])
def test_only_a_system_admin_adds_trunks_and_dids(tenant_scope, resource):
    with (
        pytest.raises(PermissionDeniedError),
        edit_tenant_config(tenant_scope, TENANT_ADMIN_ACTOR) as transaction,
    ):
        transaction.save_resource(resource)


def test_an_older_snapshot_never_replaces_a_newer_one(tenant_scope):
    older_snapshot = build_snapshot(tenant_scope)
    with edit_tenant_config(tenant_scope, TENANT_ADMIN_ACTOR) as transaction:
        transaction.save_resource(build_agent(name="Renamed"), tenant_scope.get_row(ResourceRow, key="desk"))
    config_snapshots.publish_snapshot(older_snapshot)
    assert get_published_snapshot().get_agent("desk").name == "Renamed"


def test_snapshots_are_republished_after_redis_is_flushed(tenant_scope, redis, session):
    redis.flushall()
    republish_stale_snapshots(session)
    assert get_published_snapshot() == build_snapshot(tenant_scope)


def test_articles_over_the_limit_are_rejected_atomically(tenant_scope, monkeypatch):
    monkeypatch.setattr("hub.services.tenant_config.resource_hooks.MAX_KNOWLEDGE_CHARS", 5_000_000)

    def save_articles(count):
        with edit_tenant_config(tenant_scope, TENANT_ADMIN_ACTOR) as transaction:
            for number in range(count):
                save_article(transaction, Article(title=f"Book {number}", text="x" * 1_000_000))

    with pytest.raises(InvalidInputError, match="at most 5,000,000 characters"):
        save_articles(6)
    assert not get_published_snapshot().has_articles
    save_articles(5)
    assert get_published_snapshot().has_articles


def test_a_restored_database_overrides_a_newer_snapshot_in_redis(tenant_scope):
    config_snapshots.publish_snapshot(
        get_published_snapshot().model_copy(update={"revision": 9, "name": "Later"})
    )
    republish_stale_snapshots(tenant_scope.session)
    assert (get_published_snapshot().revision, get_published_snapshot().name) == (10, "Acme")


def test_an_unparsable_tenant_does_not_block_the_others(tenant_scope, redis, caplog):
    with create_tenant(tenant_scope.session, OPERATOR_ACTOR, TenantProfile(tenant="other", name="Other")):
        pass
    tenant_scope.list_resources(Agent)[0].document = {"slug": "?"}
    tenant_scope.session.commit()
    redis.flushall()
    republish_stale_snapshots(tenant_scope.session)
    assert get_published_snapshot().tenant == "other"
    assert "The settings of acme cannot be read" in caplog.text
