"""URL validation, secret encryption and redaction for resources that connect to external services."""

from functools import reduce
from operator import getitem
from typing import Any

from hub.config.agent.agent import Agent
from hub.config.connection import ConnectionResource
from hub.config.tools.http_tool import HttpTool
from hub.net.ssrf import BlockedAddressError, check_url
from hub.schema.base import InvalidInputError, JsonObject, Resource, ValidationIssue


def validate_resource_url(
    resource: Resource, previous: Resource | None, *, resolve_host: bool = True
) -> None:
    """Raise `InvalidInputError` if the SSRF guard would block the new or changed URL of `resource`.

    With `resolve_host` this makes a DNS query, so call it outside any transaction.
    """
    if not (isinstance(resource, ConnectionResource) and resource.address):
        return
    if not (
        isinstance(previous, ConnectionResource) and previous.secret_recipient == resource.secret_recipient
    ):
        try:
            check_url(resource.address, resolve_dns=resolve_host)
        except BlockedAddressError as error:
            message = (
                str(error).replace("https://", "wss://") if resource.address.startswith("ws") else str(error)
            )
            raise InvalidInputError(ValidationIssue((resource.address_field,), message)) from None


def prepare_for_storage[C: ConnectionResource](connection: C, previous: Resource | None) -> C:
    """Validate the URL without DNS, and encrypt the secrets. Omitted ones are taken from `previous`."""
    validate_resource_url(connection, previous, resolve_host=False)
    return connection.encrypt_secrets(previous if isinstance(previous, ConnectionResource) else None)


def prepare_for_test[C: ConnectionResource](connection: C, previous: Resource | None) -> C:
    """Return `connection` as it would be saved, or raise `InvalidInputError`."""
    prepared = prepare_for_storage(connection, previous)
    if issues := list(prepared.iter_issues()):
        raise InvalidInputError(*issues)
    return prepared


def encrypt_agent_tool_secrets(agent: Agent, previous: JsonObject, *, resolve_host: bool = False) -> Agent:
    """Encrypt the secrets of `own_tools`. Omitted ones are taken from `previous`, which may be a draft."""
    saved_tools = {document["name"]: HttpTool.parse(document) for document in previous.get("own_tools", ())}
    tools = []
    for index, tool in enumerate(agent.own_tools):
        try:
            validate_resource_url(tool, saved_tools.get(tool.name), resolve_host=resolve_host)
            tools.append(prepare_for_test(tool, saved_tools.get(tool.name)))
        except InvalidInputError as error:
            raise InvalidInputError(
                *(issue.with_prefix("own_tools", index) for issue in error.issues)
            ) from None
    return agent.model_copy(update={"own_tools": tools})


def redact_resource(resource: Resource) -> JsonObject:
    """Return the document without secrets. Header names stay, so that posting it back keeps their values."""
    document: Any = resource.to_json_object()
    if isinstance(resource, ConnectionResource):
        for *parent_path, secret_field in resource.get_secret_paths().values():
            reduce(getitem, parent_path, document).pop(secret_field, None)
    return redact_agent(document) if isinstance(resource, Agent) else dict(document)


def redact_agent(draft: JsonObject) -> JsonObject:
    return draft | {
        "own_tools": [redact_resource(HttpTool.parse(tool)) for tool in draft.get("own_tools", ())]
    }
