"""Validation of an agent's unpublished draft, which may violate any rule."""

from typing import NamedTuple

from hub.config.agent.agent import Agent
from hub.config.snapshot import ConfigSnapshot
from hub.config.validation.agent_warnings import iter_agent_warnings
from hub.config.validation.tenant import validate_resources
from hub.schema.base import InvalidInputError, JsonObject, ValidationIssue

_ENGINE_FIELDS = {"realtime", "cascade"}


class DraftValidation(NamedTuple):
    errors: list[ValidationIssue]  # These block publishing.
    warnings: list[ValidationIssue]


def validate_draft(draft: JsonObject, snapshot: ConfigSnapshot, published_slug: str = "") -> DraftValidation:
    """Validate `draft` as if it replaced the agent `published_slug` in `snapshot`.

    A top-level field that fails to parse reports only its parse errors, since the rules see its default.
    """
    agent, parse_errors = parse_draft_leniently(draft)
    unparsed_fields = {issue.field_path[0] for issue in parse_errors}
    if unparsed_fields & _ENGINE_FIELDS:
        unparsed_fields |= _ENGINE_FIELDS
    snapshot = replace_agent(snapshot, agent, published_slug)
    errors = [
        issue
        for _, issue in validate_resources(snapshot, agent)
        if issue.field_path[0] not in unparsed_fields
    ]
    warnings = [
        issue for issue in iter_agent_warnings(agent, snapshot) if issue.field_path[0] not in unparsed_fields
    ]
    return DraftValidation(parse_errors + errors, warnings)


def prepare_draft_for_test(
    draft: JsonObject, snapshot: ConfigSnapshot, published_slug: str = ""
) -> tuple[ConfigSnapshot, Agent]:
    """Return a snapshot that includes `draft`, and the parsed agent, for a test call.

    Raise InvalidInputError if the draft does not parse or its engine settings are invalid. A test call
    tolerates all other errors.
    """
    agent = Agent.parse(draft)
    snapshot = replace_agent(snapshot, agent, published_slug)
    engine_errors = [
        issue for _, issue in validate_resources(snapshot, agent) if issue.field_path[0] in _ENGINE_FIELDS
    ]
    if engine_errors:
        raise InvalidInputError(*engine_errors)
    return snapshot, agent


def replace_agent(snapshot: ConfigSnapshot, agent: Agent, published_slug: str) -> ConfigSnapshot:
    """Return a copy of `snapshot` in which `agent` replaces those with its slug or `published_slug`."""
    replaced_slugs = (agent.slug, published_slug)
    agents = [agent, *(other for other in snapshot.agents if other.slug not in replaced_slugs)]
    versions = {slug: version for slug, version in snapshot.versions.items() if slug not in replaced_slugs}
    return snapshot.model_copy(update={"agents": agents, "versions": versions})


def parse_draft_leniently(draft: JsonObject) -> tuple[Agent, list[ValidationIssue]]:
    """Parse `draft` with the default for each invalid top-level field. Return the agent and the errors."""
    try:
        return Agent.parse(draft), []
    except InvalidInputError as error:
        invalid_fields = {issue.field_path[0] for issue in error.issues}
        valid_values = {name: value for name, value in draft.items() if name not in invalid_fields}
        return Agent.parse({"slug": "draft", "name": "Draft"} | valid_values), list(error.issues)
