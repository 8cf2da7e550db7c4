"""Cluster status, health issues and failing providers."""

from hub.monitoring import provider_health
from hub.monitoring.provider_health import ProviderFailure
from hub.schema.base import ConfigModel
from hub.services.health import issues, status
from hub.services.health.issues import HealthIssue
from hub.services.health.status import ClusterStatus
from webapp.api.framework.routing import ApiBlueprint, ResponseModel
from webapp.auth.permissions import get_current_tenant_slug, get_tenant_scope

health_issues_blueprint = ApiBlueprint("troubles", "Troubles", system=True)
status_blueprint = ApiBlueprint("status", "Status", tenant=False, system=True)
failing_providers_blueprint = ApiBlueprint("failing_providers", "Failing providers")


class HealthIssueListResponse(ResponseModel):
    items: list[HealthIssue]
    next: None = None


class ProviderFailureListResponse(ResponseModel):
    items: list[ProviderFailure]
    next: None = None


class NameRequest(ConfigModel):
    name: str


@health_issues_blueprint.get("/troubles", operation_id="troubles_index")
def list_health_issues() -> HealthIssueListResponse:
    """List the present troubles.

    The gravest come first. A tenant has only those of its own providers.
    """
    return HealthIssueListResponse(items=issues.list_health_issues(get_current_tenant_slug()))


@status_blueprint.get("/status", operation_id="status_show")
def get_status() -> ClusterStatus:
    """Get the state of every process, queue, machine and service.

    What cannot be known while Redis or the database is down is null.
    """
    return status.get_cluster_status()


@status_blueprint.post("/status/forget", operation_id="status_forget")
def remove_dead_process(body: NameRequest) -> None:
    """Forget a process that is gone.

    One that is running stays listed.
    """
    status.remove_dead_process(body.name)


@failing_providers_blueprint.get("/failing_providers", operation_id="failing_providers_failures")
def list_failures() -> ProviderFailureListResponse:
    """List the providers that are failing."""
    return ProviderFailureListResponse(
        items=provider_health.list_provider_failures(get_tenant_scope().tenant.slug)
    )


@failing_providers_blueprint.post("/failing_providers/dismiss", operation_id="failing_providers_dismiss")
def dismiss_failures(body: NameRequest) -> None:
    """Dismiss a provider's failures, until it fails again."""
    provider_health.dismiss_provider_failures(get_tenant_scope().tenant.slug, body.name)
