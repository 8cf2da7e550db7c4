"""Writes a request's client address, and its access to call data, to the audit log."""

from ipaddress import ip_address

from flask import Flask, request

from hub.services.audit import log as audit_log
from webapp.auth.permissions import get_actor, get_tenant_scope
from webapp.core.database import session


def init_app(app: Flask) -> None:
    @app.before_request
    def set_client_address() -> None:
        audit_log.client_address.set(_get_client_address())

    @app.teardown_request
    def clear_client_address(_: BaseException | None) -> None:
        audit_log.client_address.set("")


def record_access(action: str, subject: str) -> None:
    """Audit `action`, such as "downloaded", on `subject` by the current actor."""
    audit_log.record_access(session, get_actor(), get_tenant_scope().tenant.id, action, subject)


def record_read(subject: str) -> None:
    """Audit that the current actor read `subject`, on a page or in an API response."""
    audit_log.record_read_access(session, get_actor(), get_tenant_scope().tenant.id, subject)


def _get_client_address() -> str:
    """Return the client's IP address, validated because a proxy header may hold any text."""
    try:
        return str(ip_address((request.remote_addr or "").partition("%")[0]))
    except ValueError:
        return "unknown"
