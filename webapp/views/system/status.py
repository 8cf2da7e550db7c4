"""System → Status, and the banner of health issues at the top of an admin's pages."""

from datetime import UTC, datetime

from flask import abort, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from redis import RedisError

from hub.core.settings import get_settings
from hub.monitoring import provider_health
from hub.monitoring.heartbeat import get_installed_version
from hub.net import smtp
from hub.services.health import issues, status
from hub.services.health.issues import HealthIssue
from webapp.auth.permissions import (
    ADMIN_ROLES,
    SYSTEM_ADMIN_ROLES,
    ProtectedBlueprint,
    get_actor,
    get_current_tenant_slug,
    get_current_user,
    get_tenant_scope,
    is_tenant_request,
)
from webapp.core.database import session

blueprint = ProtectedBlueprint("status", system=SYSTEM_ADMIN_ROLES)
failing_providers_blueprint = ProtectedBlueprint(
    "failing_providers", tenant=ADMIN_ROLES, system=SYSTEM_ADMIN_ROLES
)

MAX_LISTED_PROVIDERS = 100
REDIS_UNAVAILABLE_MESSAGE = "Redis does not answer. Try again shortly."


@blueprint.get("/status")
def show_status() -> str:
    session.commit()  # A slow service must not hold a database connection.
    return render_template(
        "status/show.html",
        status=status.get_cluster_status(),
        labels=issues.PROCESS_LABELS,
        format_provider_use=issues.format_provider_use,
        from_timestamp=lambda seconds: datetime.fromtimestamp(seconds, UTC),
        version=get_installed_version(),
        max_providers=MAX_LISTED_PROVIDERS,
        alert_email="" if smtp.get_email_unavailable_reason() else get_settings().alert_email,
    )


@blueprint.post("/status/forget")
def remove_dead_process() -> ResponseReturnValue:
    try:
        if status.remove_dead_process(request.form.get("name", "")):
            flash("The process is forgotten.")
    except RedisError:
        abort(503, REDIS_UNAVAILABLE_MESSAGE)
    return redirect(url_for(".show_status"))


@failing_providers_blueprint.get("/failing-providers")
def list_failures() -> str:
    try:
        failures = provider_health.list_provider_failures(get_current_tenant_slug())
    except RedisError:
        failures = None
    return render_template(
        "status/providers.html", failures=failures, format_provider_use=issues.format_provider_use
    )


@failing_providers_blueprint.post("/failing-providers/dismiss")
def dismiss_failures() -> ResponseReturnValue:
    tenant_slug = get_tenant_scope().tenant.slug if is_tenant_request() else request.form.get("of", "")
    try:
        provider_health.dismiss_provider_failures(tenant_slug, request.form.get("provider", ""))
    except RedisError:
        abort(503, REDIS_UNAVAILABLE_MESSAGE)
    flash("It is dismissed until it fails again.")
    return redirect(url_for(".list_failures"))


@blueprint.app_template_global()
def list_health_issues() -> list[HealthIssue]:
    """Return the issues for the banner: the current tenant's, and for a system admin the cluster's."""
    is_status_page = request.blueprint in (blueprint.name, failing_providers_blueprint.name)
    if get_current_user().role not in ADMIN_ROLES or is_status_page:
        return []
    tenant_slug = get_current_tenant_slug()
    if not get_actor().is_system_admin:
        return issues.list_health_issues(tenant_slug) if tenant_slug else []
    return issues.list_health_issues(tenant_slug, include_cluster=True)
