"""Live tests of saved resources, like the Test buttons of the pages. A failed test is still a 200."""

from typing import Annotated, Any

from flask import Response, abort
from pydantic import Field

from hub.cdr.events import CallEvent
from hub.config.agent.agent import Agent
from hub.config.live_transcription import LiveTranscription
from hub.config.provider import Provider
from hub.config.snapshot import ConfigSnapshot
from hub.config.tools.ecommerce import OnlineStore
from hub.config.tools.http_tool import HttpTool
from hub.config.tools.mcp_server import McpServer
from hub.config.validation.draft import prepare_draft_for_test
from hub.core.errors import ProviderError, ToolError
from hub.schema.base import (
    ConfigModel,
    InvalidInputError,
    JsonObject,
    MultilineStr,
    OptionalNumber,
    SingleLineStr,
    ValidationIssue,
)
from hub.schema.model_configs import LanguageTag, TtsConfig, VoiceId
from hub.schema.provider_scopes import ProviderCapability
from hub.services import resource_tests
from hub.services.agents import drafts, test_runner
from hub.services.live_transcription import test_call
from hub.services.live_transcription.health_check import LiveTranscriptionHealth, check_live_transcription
from hub.services.tenant_config.publisher import build_snapshot
from webapp.api import resources
from webapp.api.framework.routing import ApiBlueprint, MediaTypes, ResponseModel
from webapp.auth.permissions import get_tenant_scope
from webapp.core.database import session
from webapp.core.stream_url import get_stream_url

blueprint = ApiBlueprint("tests", "Tests")


class ModelCatalogRequest(ConfigModel):
    scope: ProviderCapability


class VoiceSampleRequest(ConfigModel):
    text: MultilineStr = Field(min_length=1, max_length=resource_tests.MAX_SAMPLE_CHARS)
    model: SingleLineStr = ""
    language: LanguageTag = ""
    voice: VoiceId = ""


class SimulatedCallerRequest(ConfigModel):
    caller: OptionalNumber = ""


class HttpToolTestRequest(SimulatedCallerRequest):
    arguments: dict[str, Any] = Field({}, description="By the names of the tool's parameters.")


class CreateTestCallRequest(SimulatedCallerRequest):
    spoken: bool = Field(False, description="Whether the socket carries audio, or only text.")


class ResourceTestResponse(ResponseModel):
    worked: bool
    message: str = ""


class ModelCatalogResponse(ResponseModel):
    models: list[str]
    voices: dict[str, str] = Field(description="Their names, by ID.")
    languages: list[str]


class McpServerTestResponse(ResourceTestResponse):
    tools: list[str] = []


class StoreTestResponse(ResourceTestResponse):
    statuses: list[str] = []


class HttpToolTestResponse(ResourceTestResponse):
    answer: JsonObject | None = Field(None, description="What the agent would get.")


class SampleCallResponse(ResponseModel):
    call_id: str
    sent: list[str]
    problem: str


class CheckResultResponse(ResponseModel):
    name: str
    passed: bool
    failures: list[str]
    entries: list[CallEvent] = Field(description="The record of the conversation.")


class CreateTestCallResponse(ResponseModel):
    url: str = Field(description="A WebSocket's. It opens once, and within a minute.")


@blueprint.post("/providers/<key:key>/test", operation_id="tests_provider", makes_outbound_request=True)
def check_provider(key: str) -> ResourceTestResponse:
    """Test a provider's credentials."""
    provider = resources.load_resource(Provider, key)
    try:
        return ResourceTestResponse(worked=True, message=resource_tests.check_provider(session, provider))
    except ProviderError as error:
        return ResourceTestResponse(worked=False, message=str(error))


@blueprint.post("/providers/<key:key>/offer", operation_id="tests_offer", makes_outbound_request=True)
def fetch_model_catalog(key: str, body: ModelCatalogRequest) -> ModelCatalogResponse:
    """Ask a provider for its models, voices and languages.

    Each list is empty if the vendor does not say.
    """
    provider = resources.load_resource(Provider, key)
    return ModelCatalogResponse.model_validate(
        resource_tests.fetch_model_catalog(session, provider, body.scope)
    )


@blueprint.post(
    "/providers/<key:key>/speech", operation_id="tests_speak", errors=[502], makes_outbound_request=True
)
def synthesize_sample(key: str, body: VoiceSampleRequest) -> Annotated[Response, MediaTypes("audio/wav")]:
    """Hear a sample of a provider's text to speech."""
    provider = resources.load_resource(Provider, key)
    if ProviderCapability.TTS not in provider.scopes:
        raise InvalidInputError(
            ValidationIssue((), f"The provider {key} needs the scope {ProviderCapability.TTS.label}.")
        )
    tenant = get_tenant_scope().tenant
    language = body.language or tenant.profile.language
    tts_config = TtsConfig(provider=key, model=body.model, language=language, voice=body.voice)
    try:
        audio = resource_tests.synthesize_sample(session, tenant.slug, provider, tts_config, body.text)
    except ProviderError as error:
        abort(502, str(error))
    return Response(audio, mimetype="audio/wav")


@blueprint.post("/mcp_servers/<key:key>/test", operation_id="tests_mcp_server", makes_outbound_request=True)
def check_mcp_server(key: str) -> McpServerTestResponse:
    """Ask an MCP server for its tools."""
    server = resources.load_resource(McpServer, key)
    try:
        tools = resource_tests.list_mcp_tools(session, server)
    except ToolError as error:
        return McpServerTestResponse(worked=False, message=str(error))
    return McpServerTestResponse(worked=True, tools=[tool.name for tool in tools])


@blueprint.post("/http_tools/<key:key>/test", operation_id="tests_http_tool", makes_outbound_request=True)
def check_http_tool(key: str, body: HttpToolTestRequest) -> HttpToolTestResponse:
    """Make an HTTP tool's request."""
    tool = resources.load_resource(HttpTool, key)
    try:
        result = resource_tests.call_http_tool(get_tenant_scope(), tool, body.caller, body.arguments)
    except ToolError as error:
        return HttpToolTestResponse(worked=False, message=str(error))
    return HttpToolTestResponse(worked=True, answer=result)


@blueprint.post("/stores/<key:key>/test", operation_id="tests_store", makes_outbound_request=True)
def check_store(key: str) -> StoreTestResponse:
    """Ask a store for its order statuses."""
    store = resources.load_resource(OnlineStore, key)
    try:
        statuses = resource_tests.list_order_statuses(get_tenant_scope(), store)
    except ToolError as error:
        return StoreTestResponse(worked=False, message=str(error))
    return StoreTestResponse(worked=True, statuses=statuses)


@blueprint.post(
    "/live_transcriptions/<key:key>/test",
    operation_id="tests_live_transcription",
    makes_outbound_request=True,
)
def check_transcription_health(key: str) -> LiveTranscriptionHealth:
    """Test a live transcription's provider and receiver."""
    config, live_transcription = _load_live_transcription(key)
    return check_live_transcription(config, live_transcription, bypass_cache=True)


@blueprint.post(
    "/live_transcriptions/<key:key>/test-call", operation_id="tests_play_sample", makes_outbound_request=True
)
def send_sample_call(key: str) -> SampleCallResponse:
    """Send a made-up conversation to a live transcription's receiver."""
    config, live_transcription = _load_live_transcription(key)
    return SampleCallResponse.model_validate(test_call.send_sample_call(config, live_transcription))


@blueprint.post("/agents/<key>/checks/<id:position>", operation_id="tests_check", makes_outbound_request=True)
def run_check(key: str, position: int) -> CheckResultResponse:
    """Run a saved check against an agent's draft.

    The first has the position 0.
    """
    config, agent = _load_runnable_draft(key)
    if position >= len(agent.checks):
        abort(404)
    check, failures, events = test_runner.run_agent_test(agent.checks[position], config, agent.slug)
    return CheckResultResponse(name=check.name, passed=not failures, failures=failures, entries=events)


@blueprint.post("/agents/<key>/test", operation_id="tests_book", status=201)
def create_test_call(key: str, body: CreateTestCallRequest) -> CreateTestCallResponse:
    """Book a test call with an agent's draft.

    Send {"type": "text", "text": "Hello"} on the socket, and read the call's entries as JSON.
    """
    config, agent = _load_runnable_draft(key)
    path = resource_tests.create_test_call(config, agent, body.caller, audio_enabled=body.spoken)
    return CreateTestCallResponse(url=get_stream_url() + path)


def _load_runnable_draft(key: str) -> tuple[ConfigSnapshot, Agent]:
    row = resources.get_resource_row(Agent, key)
    draft = drafts.get_editable_document(row)
    config, agent = prepare_draft_for_test(draft, build_snapshot(get_tenant_scope()), row.key)
    session.close()  # The test may be slow, and must not hold a database connection.
    return config, agent


def _load_live_transcription(key: str) -> tuple[ConfigSnapshot, LiveTranscription]:
    config = build_snapshot(get_tenant_scope())
    live_transcription = resources.load_resource(LiveTranscription, key)
    session.close()  # A slow vendor or receiver must not hold a database connection.
    return config, live_transcription
