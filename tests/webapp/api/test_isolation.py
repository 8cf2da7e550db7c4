"""Tenant isolation: the admin and token of the tenant `other` cannot reach the resources of `acme`."""

import pytest

from hub.cluster import config_snapshots, test_calls
from hub.config.agent.agent import Agent
from hub.config.knowledge import KnowledgeDirectory
from hub.config.provider import Provider
from hub.db.tables import JobRow, SummaryRow
from hub.services.accounts import api_tokens
from hub.services.audit.log import OPERATOR_ACTOR
from hub.services.jobs import queue as job_queue
from hub.services.tenant_config.transaction import edit_tenant_config
from tests.support.api_client import ApiClient, get_invalid_fields
from tests.support.factories import sample_data
from tests.support.factories.api_resources import create_api_resources
from tests.support.job_runner import run_pending_jobs
from tests.support.lookups import find_resource_row

OTHER_TENANT_PATH = "/tenants/other"
AGENT = {"slug": "spy", "name": "Spy", "greeting": sample_data.GREETING, "realtime": {"provider": "Main"}}


def build_provider(openai, name):
    credentials = {"api_key": openai.key}
    return Provider(
        name=name, vendor="openai", scopes=["sts", "text"], url=openai.url, credentials=credentials
    )


@pytest.fixture
def other_api(app, tenants):
    return ApiClient(app, api_tokens.create_tenant_token(tenants["other"], OPERATOR_ACTOR))


@pytest.fixture
def resource_ids(app, tenant_scope, openai):
    """Create the resources of acme, which is the only tenant with the provider's API key."""
    with edit_tenant_config(tenant_scope, OPERATOR_ACTOR) as transaction:
        transaction.save_resource(build_provider(openai, "Writer"))
        transaction.save_resource(Agent.parse(AGENT | {"slug": "boss", "realtime": {"provider": "Writer"}}))
        transaction.save_resource(KnowledgeDirectory(name="Private"))
    sample_data.enable_call_transcription(tenant_scope)
    return create_api_resources(tenant_scope, openai.url, openai.key)


def test_another_tenants_downloads_are_not_found(
    resource_ids, tenant_scope, create_client, tenant_admin_client, api, other_api
):
    other_admin_client = create_client("stranger")
    call_id = resource_ids["calls"]
    download_paths = [
        f"calls/{call_id}/{suffix}" for suffix in ("recording", "transcription", "legs/1/events")
    ]
    download_paths.append(f"voicemail/{resource_ids['voicemail']}/audio")
    for path in (
        *download_paths,
        f"calls/{call_id}/legs/1/transcript",
        f"sounds/{find_resource_row(tenant_scope, 'Welcome').id}/audio",
    ):
        assert tenant_admin_client.client.get(f"/t/acme/{path}").status_code == 200, path
        assert {
            other_admin_client.client.get(f"/t/{slug}/{path}").status_code for slug in ("acme", "other")
        } == {404}
    for path in (*download_paths, "sounds/Welcome?format=wav"):
        assert api("GET", path).status_code == 200, path
        assert {
            other_api("GET", request_path).status_code
            for request_path in (path, f"{OTHER_TENANT_PATH}/{path}")
        } == {404}


def test_test_call_exposes_no_resource_of_another_tenant(
    resource_ids, tenant_scope, create_client, other_api, openai
):
    agent_row = find_resource_row(tenant_scope, "boss")
    assert create_client("stranger").post_action(f"/t/other/agents/{agent_row.id}/test").status == 404
    assert other_api("POST", f"{OTHER_TENANT_PATH}/agents/boss/test", {}).status_code == 404
    assert [
        test_calls.redeem_test_call(f"{test_calls.TEST_CALL_PATH}{identifier}")
        for identifier in (agent_row.id, agent_row.key)
    ] == [
        None,
        None,
    ]

    other_api("POST", f"{OTHER_TENANT_PATH}/agent_drafts", AGENT | {"realtime": {"provider": "Writer"}})
    assert get_invalid_fields(other_api("POST", f"{OTHER_TENANT_PATH}/agents/spy/test", {})) == [
        "realtime.provider"
    ]
    # A test call tolerates a missing tool, so check the config snapshot that the WebSocket receives.
    other_api("PUT", f"{OTHER_TENANT_PATH}/agents/spy/draft", AGENT | {"mcp_servers": ["Calendar"]})
    snapshot = test_calls.redeem_test_call(
        other_api("POST", f"{OTHER_TENANT_PATH}/agents/spy/test", {}).json["url"]
    ).plan
    assert snapshot.tenant == "other"
    assert snapshot.mcp_servers == []
    assert openai.url not in snapshot.model_dump_json()


def test_another_tenants_call_is_not_summarized_by_request_or_by_job(
    resource_ids, tenants, create_client, api, other_api, openai
):
    other_scope = tenants["other"]
    path = f"calls/{resource_ids['calls']}/summary"
    sample_data.enable_call_transcription(other_scope)
    assert create_client("stranger").post_action(f"/t/other/{path}").status == 404
    assert {
        other_api("POST", request_path).status_code for request_path in (path, f"{OTHER_TENANT_PATH}/{path}")
    } == {404}
    assert job_queue.list_jobs(other_scope, "summary") == []

    other_scope.session.query(JobRow).delete()
    job_queue.enqueue_job(other_scope.session, other_scope.tenant.id, "summary", resource_ids["calls"])
    other_scope.session.commit()
    run_pending_jobs()
    assert openai.requests == []
    assert other_scope.session.query(SummaryRow).all() == []
    api("POST", path)
    run_pending_jobs()
    assert openai.get_requests("chat/completions")


def test_agent_cannot_reference_another_tenants_resources(resource_ids, tenant_scope, other_api, openai):
    for key, build_settings in {
        "Writer": lambda name: {"realtime": {"provider": name}},
        "Calendar": lambda name: {"mcp_servers": [name]},
        "points": lambda name: {"http_tools": [name]},
        "Private": lambda name: {"knowledge": {"directories": [name]}},
        "boss": lambda name: {"agent_transfers": [{"name": "to_boss", "when": "Always.", "agent": name}]},
    }.items():
        for name in (key, str(find_resource_row(tenant_scope, key).id)):
            response = other_api("POST", f"{OTHER_TENANT_PATH}/agents", AGENT | build_settings(name))
            assert f"named {name}." in response.json["error"]["message"]
    for path in ("providers/Writer/test", "mcp_servers/Calendar/test", "stores/Shop/test"):
        assert other_api("POST", f"{OTHER_TENANT_PATH}/{path}").status_code == 404
    assert other_api("GET", f"{OTHER_TENANT_PATH}/knowledge/search?question=open").json["items"] == []
    assert (
        other_api("GET", f"{OTHER_TENANT_PATH}/knowledge/search?question=open&agent=boss").status_code == 404
    )
    assert openai.requests == []


def test_transfer_number_is_resolved_only_in_the_tenants_number_plan(resource_ids, other_api):
    transfer = {"name": "to_sales", "when": "Always.", "number": "600"}
    assert (
        other_api("POST", f"{OTHER_TENANT_PATH}/agents", AGENT | {"transfers": [transfer]}).status_code == 201
    )
    assert ["600" in config_snapshots.get_snapshot(slug).number_plan for slug in ("acme", "other")] == [
        True,
        False,
    ]


def test_reassigned_provider_is_unusable_by_its_previous_tenant(
    system_api, api, other_api, tenant_admin_client, openai
):
    shared_provider = build_provider(openai, "Shared").to_json_object()
    assignment = system_api("POST", "/providers", {"tenant": "acme", "item": shared_provider}).json
    move_request = ("PUT", f"/providers/{assignment['id']}", {"tenant": "other", "item": assignment["item"]})
    dependent_agent = AGENT | {"realtime": {"provider": "Shared"}}
    api("POST", "agents", dependent_agent)
    assert "is used by the agent spy" in system_api(*move_request).json["error"]["message"]
    assert api("POST", "providers/Shared/test").json["worked"]

    api("PUT", "agents/spy", AGENT)
    api("PUT", "agents/spy/draft", dependent_agent)
    assert system_api(*move_request).json["tenant"] == "other"
    openai.requests.clear()
    assert [
        bool(config_snapshots.get_snapshot(slug).find_resource("providers", "Shared"))
        for slug in ("acme", "other")
    ] == [False, True]
    assert api("POST", "providers/Shared/test").status_code == 404
    assert tenant_admin_client.post_action(f"/t/acme/providers/{assignment['id']}/test").status == 404
    api("POST", "agents/spy/versions/1/restore")
    for action in ("test", "publish"):
        assert get_invalid_fields(api("POST", f"agents/spy/{action}", {})) == ["realtime.provider"]
    assert openai.requests == []
    assert other_api("POST", f"{OTHER_TENANT_PATH}/providers/Shared/test").json["worked"]
    assert openai.requests
