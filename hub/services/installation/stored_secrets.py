"""Enumerating the encrypted values in the database."""

from collections.abc import Iterator

from sqlalchemy import select
from sqlalchemy.orm import Session

from hub.config.agent.agent import Agent
from hub.config.connection import ConnectionResource
from hub.config.tenant import RESOURCE_CLASSES
from hub.core.crypto import WrongKeyError, decrypt_secret
from hub.db.tables import ResourceRow, TenantRow, UserRow
from hub.schema.base import InvalidInputError


def iter_stored_secrets(session: Session) -> Iterator[tuple[str, str]]:
    """Yield a description of each secret's owner, and its ciphertext."""
    kinds = [
        kind
        for kind, resource_class in RESOURCE_CLASSES.items()
        if issubclass(resource_class, ConnectionResource | Agent)
    ]
    query = select(TenantRow.slug, ResourceRow.kind, ResourceRow.document).join(ResourceRow.tenant)
    for slug, kind, document in session.execute(query.where(ResourceRow.kind.in_(kinds))):
        try:
            resource = RESOURCE_CLASSES[kind].parse(document)
        except InvalidInputError:  # An agent that was never published has an empty document.
            continue
        for connection in resource.own_tools if isinstance(resource, Agent) else [resource]:
            assert isinstance(connection, ConnectionResource)
            ciphertexts = filter(
                None, map(connection.get_secret_value, connection.get_secret_paths().values())
            )
            yield from ((f"{slug}'s {connection.noun} {connection.key}", secret) for secret in ciphertexts)
    for name, secret in session.execute(select(UserRow.username, UserRow.totp_secret)):
        if secret:
            yield f"the second factor of {name}", secret


def can_decrypt(ciphertext: str) -> bool:
    try:
        decrypt_secret(ciphertext)
    except WrongKeyError, ValueError:
        return False
    return True
