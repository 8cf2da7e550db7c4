"""The single write path for a tenant's configuration.

    with edit_tenant_config(tenant_scope, actor) as transaction:
        transaction.save_resource(agent)

A transaction is validated as a whole, audited, committed and published, or else rolled back. Rules for
particular resource classes are in `resource_hooks`.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from hub.config.tenant import RESOURCE_CLASSES, TenantProfile
from hub.config.validation.tenant import validate_tenant_config
from hub.db.tables import AuditRow, ResourceRow, TenantRow
from hub.db.tenant_scope import TenantScope
from hub.schema.base import InvalidInputError, JsonObject, Resource, ValidationIssue
from hub.services.audit.log import Actor, record_audit_entry, require_system_admin
from hub.services.tenant_config.publisher import build_snapshot, try_publish_snapshot
from hub.services.tenant_config.resource_hooks import RESOURCE_HOOKS, PendingSave, list_resource_hooks


class ConfigTransaction:
    """A unit of work on one tenant's configuration. Create it with `edit_tenant_config`.

    The field path of each issue with a resource starts with the resource's kind and key.
    """

    def __init__(self, tenant_scope: TenantScope, actor: Actor) -> None:
        self.tenant_scope = tenant_scope
        self.session = tenant_scope.session
        self.actor = actor
        self.audit_entries: list[AuditRow] = []

    def save_profile(self, profile: TenantProfile) -> None:
        """Replace the tenant-level settings. Only a system admin may change the limits and prices."""
        tenant = self.tenant_scope.tenant
        if profile.tenant != tenant.slug:
            raise InvalidInputError(ValidationIssue(("tenant",), "A tenant keeps its short name."))
        previous_document: JsonObject = {}
        if tenant.document:
            # Parsing fills in the defaults of settings that are newer than the stored document.
            previous = tenant.profile
            if profile.limits != previous.limits or profile.prices != previous.prices:
                require_system_admin(self.actor, "change a tenant's limits and prices")
            previous_document = previous.to_json_object()
        self.record_edit(f"tenant {tenant.slug}", previous_document, profile.to_json_object())
        tenant.document = profile.to_json_object()

    def save_resource(
        self, resource: Resource, row: ResourceRow | None = None, *, assigned: bool = False
    ) -> ResourceRow:
        """Add `resource`, or replace the one in `row`. If its key changes, references to it are updated.

        `assigned` marks a new resource as assigned by a system admin, and so read-only to the tenant.
        """
        applicable_hooks = list_resource_hooks(type(resource))
        for hooks in applicable_hooks:
            row = row or hooks.find_unpublished_row(self.tenant_scope, resource)
        previous = row.resource if row and row.version else None
        self._authorize(type(resource), resource, row, assigned=assigned)

        save = PendingSave(self.tenant_scope, self.actor, resource, previous, row)
        try:
            self.require_unique_key(resource, row)
            for hooks in applicable_hooks:
                hooks.before_save(save)
        except InvalidInputError as error:
            issues = [issue.with_prefix(resource.kind, resource.key) for issue in error.issues]
            raise InvalidInputError(*issues) from None

        resource = save.resource
        previous_document = previous.to_json_object() if previous else {}
        self.record_edit(f"{resource.noun} {resource.key}", previous_document, resource.to_json_object())
        row = row or ResourceRow(tenant_id=self.tenant_scope.tenant.id, kind=resource.kind, assigned=assigned)
        row.key = resource.key
        row.document = resource.to_json_object()
        self.session.add(row)
        for callback in save.after_save:
            callback(row)
        if previous and previous.key != resource.key:
            self._rename_references(previous, resource.key)
        return row

    def delete_resources(self, *rows: ResourceRow) -> None:
        """Delete `rows`, which may reference each other. Fail if any other resource references one."""
        deleted_keys = {(row.kind, row.key) for row in rows}
        dependents = build_snapshot(self.tenant_scope).get_dependents()
        for row in rows:
            resource_class = RESOURCE_CLASSES[row.kind]
            applicable_hooks = list_resource_hooks(resource_class)
            self._authorize(resource_class, None, row)
            for hooks in applicable_hooks:
                hooks.before_delete(self.tenant_scope, row)
            subject = f"{resource_class.noun} {row.key}"
            remaining_dependents = [
                f"the {dependent.noun} {dependent.key}"
                for dependent in dependents[row.kind, row.key]
                if (dependent.kind, dependent.key) not in deleted_keys
            ]
            if remaining_dependents:
                message = f"The {subject} is used by {', '.join(remaining_dependents)}."
                raise InvalidInputError(ValidationIssue((row.kind, row.key), message))
            self.record_action("deleted", subject)
            self.session.delete(row)
            for hooks in applicable_hooks:
                hooks.after_delete(self.tenant_scope, row)

    def require_unique_key(self, resource: Resource, row: ResourceRow | None) -> None:
        """Raise `InvalidInputError` if a row other than `row` has the kind and key of `resource`."""
        conflicts = self.tenant_scope.select(ResourceRow).filter_by(key=resource.key)
        for hooks in list_resource_hooks(type(resource)):
            if (custom_query := hooks.select_key_conflicts(self.tenant_scope, resource)) is not None:
                conflicts = custom_query
        if self.session.scalar(conflicts.filter_by(kind=resource.kind)) not in (None, row):
            message = f"Another {resource.noun} has this {resource.key_field}."
            raise InvalidInputError(ValidationIssue((resource.key_field,), message))

    def record_edit(self, subject: str, previous: JsonObject, current: JsonObject) -> None:
        """Audit the creation of `subject` if `previous` is empty, or else the names of its changed fields."""
        if not previous:
            self.record_action("created", subject)
        elif changed_fields := [name for name in current if previous.get(name) != current[name]]:
            self.record_action("changed", subject, ", ".join(changed_fields))

    def record_action(self, action: str, subject: str, detail: str = "") -> None:
        """Add an audit entry. A transaction that has none is rolled back, since it changed nothing."""
        tenant_id = self.tenant_scope.tenant.id
        self.audit_entries.append(
            record_audit_entry(self.session, self.actor, tenant_id, action, subject, detail)
        )

    def _authorize(
        self,
        resource_class: type[Resource],
        resource: Resource | None,
        row: ResourceRow | None,
        *,
        assigned: bool = False,
    ) -> None:
        if assigned or (row and row.assigned):
            require_system_admin(self.actor, "change an assigned provider")
        for hooks in list_resource_hooks(RESOURCE_CLASSES[row.kind] if row else resource_class):
            hooks.authorize(self.actor, resource, row)

    def _rename_references(self, renamed: Resource, new_key: str) -> None:
        for row in self.tenant_scope.list_resources():
            row.document = RESOURCE_CLASSES[row.kind].rename_references(row.document, renamed, new_key)
        tenant = self.tenant_scope.tenant
        tenant.document = TenantProfile.rename_references(tenant.document, renamed, new_key)
        for hooks in list_resource_hooks(type(renamed)):
            hooks.after_rename(self.tenant_scope, renamed.key, new_key)
        for hooks in RESOURCE_HOOKS.values():
            hooks.rename_references(self.tenant_scope, renamed, new_key)


@contextmanager
def edit_tenant_config(tenant_scope: TenantScope, actor: Actor) -> Iterator[ConfigTransaction]:
    """Open a transaction, and on exit validate, commit and publish it.

    Raises `InvalidInputError`, after a rollback, if the resulting configuration is invalid.
    """
    session = tenant_scope.session
    transaction = ConfigTransaction(tenant_scope, actor)
    try:
        # Incrementing the revision first locks the tenant, so no transaction validates against stale rows.
        session.execute(
            update(TenantRow).filter_by(id=tenant_scope.tenant.id).values(revision=TenantRow.revision + 1)
        )
        session.expire_all()
        yield transaction
        if not transaction.audit_entries:
            return
        config = build_snapshot(tenant_scope)
        issues = list(validate_tenant_config(config))
        for hooks in RESOURCE_HOOKS.values():
            issues += hooks.iter_issues(tenant_scope)
        if issues:
            raise InvalidInputError(*issues)
        for hooks in RESOURCE_HOOKS.values():
            hooks.before_commit(tenant_scope)
        session.commit()
    finally:
        session.rollback()
    try_publish_snapshot(config)
    for hooks in RESOURCE_HOOKS.values():
        hooks.after_commit(config)


@contextmanager
def create_tenant(
    session: Session, actor: Actor, profile: TenantProfile, *, demo: bool = False
) -> Iterator[ConfigTransaction]:
    """Create a tenant from `profile`, in a transaction that behaves as in `edit_tenant_config`."""
    require_system_admin(actor, "create tenants")
    if session.scalar(select(TenantRow).filter_by(slug=profile.tenant)):
        raise InvalidInputError(ValidationIssue(("tenant",), "Another tenant has this short name."))
    tenant = TenantRow(slug=profile.tenant, document={}, demo=demo)
    session.add(tenant)
    session.flush()
    with edit_tenant_config(TenantScope(session, tenant), actor) as transaction:
        transaction.save_profile(profile)
        yield transaction
