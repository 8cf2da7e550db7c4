"""Test calls, saved checks and voice samples for the agent in the editor, saved or not."""

from base64 import b64encode
from typing import Annotated

from flask import render_template, request
from flask.typing import ResponseReturnValue
from redis import RedisError

from hub.cdr.events import is_ticket_required
from hub.cluster import test_calls
from hub.config.agent.agent import Agent
from hub.config.snapshot import ConfigSnapshot
from hub.config.tools.ecommerce import OnlineStore
from hub.config.validation.draft import prepare_draft_for_test
from hub.core.errors import ProviderError
from hub.schema.base import ConfigModel, InvalidInputError, OptionalNumber, override_error_message
from hub.services import resource_tests
from hub.services.agents import test_runner
from hub.services.tenant_config.publisher import build_snapshot
from hub.services.tickets import llm_extraction
from hub.services.usage import ledger
from hub.text.languages import LANGUAGES
from webapp.auth.permissions import get_tenant_scope
from webapp.core.database import session
from webapp.core.stream_url import get_stream_url
from webapp.views.agents.common import blueprint, get_agent_row
from webapp.views.agents.form import AgentForm, parse_posted_events
from webapp.views.ai import ecommerce_stores
from webapp.views.crud import render_test_result


class SimulatedCallerForm(ConfigModel):
    caller: Annotated[OptionalNumber, override_error_message("Write the pretend caller number in digits.")]


@blueprint.post("/agents/new/test")
@blueprint.post("/agents/<id:id>/test")
def create_test_call(id: int | None = None) -> ResponseReturnValue:
    form = _load_form(id)
    try:
        config, agent = _build_runnable_draft(form)
        caller = SimulatedCallerForm.parse({"caller": request.form.get("_caller", "")}).caller
        path = resource_tests.create_test_call(config, agent, caller, audio_enabled="_spoken" in request.form)
        return {"url": get_stream_url() + path}
    except InvalidInputError as error:
        return {"problem": _format_first_issue(error, form)}, 422
    except RedisError:
        return {"problem": test_calls.REDIS_UNAVAILABLE_MESSAGE}, 503


@blueprint.post("/agents/new/checks/<id:position>")
@blueprint.post("/agents/<id:id>/checks/<id:position>")
def run_check(position: int, id: int | None = None) -> str:
    form = _load_form(id)
    try:
        config, agent = _build_runnable_draft(form)
    except InvalidInputError as error:
        return render_test_result(_format_first_issue(error, form))
    if position >= len(agent.checks):
        return render_test_result("This check has been removed. Load the page again.")
    return render_template(
        "agents/check_result.html",
        result=test_runner.run_agent_test(agent.checks[position], config, agent.slug),
    )


@blueprint.post("/agents/new/voice")
@blueprint.post("/agents/<id:id>/voice")
def synthesize_sample(id: int | None = None) -> str:
    form = _load_form(id)
    greeting = form.get_value("greeting") or LANGUAGES[form.language or form.config.language].greeting
    try:
        voice_config = form.parse_voice_config(request.args.get("stage", ""), request.args.get("voice", ""))
        provider = form.config.get_provider(voice_config.provider)
        wav = resource_tests.synthesize_sample(session, form.config.tenant, provider, voice_config, greeting)
    except InvalidInputError as error:
        return render_test_result(_format_first_issue(error, form))
    except ProviderError as error:
        return render_test_result(str(error))
    return render_template("agents/sample.html", wav=b64encode(wav).decode())


@blueprint.post("/agents/ticket")
def preview_ticket() -> str:
    """Show the ticket that a real call with the posted events would have created."""
    events = parse_posted_events()
    config = build_snapshot(get_tenant_scope())
    with ledger.meter_test_usage(session, config.tenant) as usage_counter:
        ticket = llm_extraction.extract_ticket(events, config, usage_counter)
    return render_template("agents/ticket.html", ticket=ticket, is_ticket_required=is_ticket_required(events))


@blueprint.post("/agents/store")
def check_store() -> str:
    config = build_snapshot(get_tenant_scope())
    store = config.find_resource(OnlineStore.kind, request.form.get("order_status.store", ""))
    if not isinstance(store, OnlineStore):
        return render_test_result("Choose a store.")
    return ecommerce_stores.render_store_test(store)


def _load_form(id: int | None) -> AgentForm:
    form = AgentForm(None if id is None else get_agent_row(id), build_snapshot(get_tenant_scope()))
    session.close()  # The test may be slow, and must not hold a database connection.
    return form


def _build_runnable_draft(form: AgentForm) -> tuple[ConfigSnapshot, Agent]:
    identity = {"slug": form.values["slug"] or "new-agent", "name": form.values["name"] or "New agent"}
    return prepare_draft_for_test(form.values | identity, form.config, form.published_slug)


def _format_first_issue(error: InvalidInputError, form: AgentForm) -> str:
    return f"Fix this first. {form.format_issue(error.issues[0])}"
