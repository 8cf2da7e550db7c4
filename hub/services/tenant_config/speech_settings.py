"""Saving one of a tenant's three groups of speech settings."""

from hub.db.tenant_scope import TenantScope
from hub.schema.base import ConfigModel, InvalidInputError, ValidationIssue
from hub.services.audit.log import Actor
from hub.services.tenant_config.transaction import edit_tenant_config


def save_speech_settings(
    tenant_scope: TenantScope, actor: Actor, feature: str, settings: ConfigModel
) -> None:
    """Replace the profile's field `feature`. Paths in an `InvalidInputError` are relative to it."""
    try:
        with edit_tenant_config(tenant_scope, actor) as transaction:
            transaction.save_profile(tenant_scope.tenant.profile.model_copy(update={feature: settings}))
    except InvalidInputError as error:
        raise InvalidInputError(
            *(
                ValidationIssue(issue.field_path[1:], issue.message)
                if issue.field_path[:1] == (feature,)
                else issue
                for issue in error.issues
            )
        ) from None
