"""`aihub check`: runs agents' saved test cases."""

import json
from collections.abc import Sequence

import click

from cli.common.bootstrap import open_existing_session
from cli.common.terminal import sanitize_terminal_text
from hub.cdr.events import UtteranceEvent
from hub.config.agent.agent import Agent
from hub.config.snapshot import ConfigSnapshot
from hub.config.validation.draft import prepare_draft_for_test
from hub.db.tenant_scope import TenantScope
from hub.schema.base import InvalidInputError
from hub.services.agents import drafts, test_runner
from hub.services.tenant_config.publisher import build_snapshot


def run_checks(tenant: str, slugs: Sequence[str], *, draft: bool, as_json: bool) -> None:
    """Run the checks of the agents in `slugs`, or of all agents. Exit with status 1 if any fails."""
    with open_existing_session() as session:
        selected_agents = _select_agents(TenantScope.from_slug(session, tenant), slugs, draft=draft)
    print_result = _print_json if as_json else _print_text
    passed = []
    for config, agent in selected_agents:
        for check in agent.checks:
            result = test_runner.run_agent_test(check, config, agent.slug)
            print_result(agent, result)
            passed.append(not result.failures)
    if not passed:
        raise click.ClickException("There are no saved checks. Keep one from the tester, or add one in YAML.")
    if not as_json:
        click.echo(f"{sum(passed)} of {len(passed)} passed.")
    if not all(passed):
        raise SystemExit(1)


def _select_agents(
    tenant_scope: TenantScope, slugs: Sequence[str], *, draft: bool
) -> list[tuple[ConfigSnapshot, Agent]]:
    """Return each agent to check, with the config snapshot to run it in.

    With `draft`, an agent's draft replaces its published version, and a draft with no checks is skipped.
    """
    config = build_snapshot(tenant_scope)
    rows = {row.key: row for row in tenant_scope.list_agents() if draft or row.version}
    if unknown_slugs := [slug for slug in slugs if slug not in rows]:
        raise click.ClickException(
            f"There is no {'' if draft else 'published '}agent named {unknown_slugs[0]}."
        )
    selected_agents = []
    for row in (rows[slug] for slug in slugs or rows):
        if not (draft and row.draft):
            selected_agents.append((config, config.get_agent(row.key)))
        elif row.draft.get("checks"):
            try:
                selected_agents.append(
                    prepare_draft_for_test(drafts.get_editable_document(row), config, row.key)
                )
            except InvalidInputError as error:
                raise InvalidInputError(*(issue.with_prefix(row.key) for issue in error.issues)) from None
    return selected_agents


def _print_json(agent: Agent, result: test_runner.AgentTestResult) -> None:
    transcript = [
        {"speaker": event.speaker, "text": event.text}
        for event in result.events
        if isinstance(event, UtteranceEvent)
    ]
    line = {
        "agent": agent.slug,
        "check": result.test_case.name,
        "failures": result.failures,
        "transcript": transcript,
    }
    click.echo(json.dumps(line, ensure_ascii=False))


def _print_text(agent: Agent, result: test_runner.AgentTestResult) -> None:
    status_label = click.style("Failed", fg="red") if result.failures else click.style("Passed", fg="green")
    click.echo(f"{status_label}  {agent.slug}: {result.test_case.name}")
    if result.failures:
        transcript = [
            f"{event.speaker.capitalize()}: {event.text}"
            for event in result.events
            if isinstance(event, UtteranceEvent)
        ]
        for line in (*result.failures, *transcript):
            click.echo(f"        {sanitize_terminal_text(line)}")
