"""Role checks, and the request's tenant and actor. A blueprint that lists no roles is denied."""

from collections.abc import Collection
from typing import Any

from flask import Blueprint, Flask, abort, current_app, g, redirect, request, url_for
from flask.typing import ResponseReturnValue
from flask_login import current_user

from hub.db.tables import Role, TenantRow, UserRow
from hub.db.tenant_scope import TenantScope
from hub.services.accounts import two_factor, users
from hub.services.audit.log import Actor
from webapp.core.database import session

ALL_ROLES = frozenset(Role)
ADMIN_ROLES = frozenset({Role.SYSTEM_ADMIN, Role.TENANT_ADMIN})
SYSTEM_ADMIN_ROLES = frozenset({Role.SYSTEM_ADMIN})


class ProtectedBlueprint(Blueprint):
    """Pages that require a signed-in user.

    `tenant`, `system` and `personal` list the roles allowed under `/t/<tenant>`, under `/system` and at
    the root. Each route is registered under every prefix that has roles.
    """

    def __init__(
        self,
        name: str,
        *,
        tenant: Collection[Role] = (),
        system: Collection[Role] = (),
        personal: Collection[Role] = (),
    ) -> None:
        super().__init__(name, __name__)
        self.roles_by_prefix = {"/t/<tenant>": tenant, "/system": system, "": personal}

    def add_url_rule(self, rule: str, *args: Any, **options: Any) -> None:
        for prefix, roles in self.roles_by_prefix.items():
            if roles:
                super().add_url_rule(prefix + rule, *args, **options)

    def allow_uploads(self, view_name: str, max_bytes: int) -> None:
        """Raise the request size limit of the view `view_name` to `max_bytes`.

        The limit is set in a URL preprocessor, because the CSRF check parses the body before the view
        runs.
        """

        @self.url_value_preprocessor
        def raise_limit(endpoint: str | None, _: object) -> None:
            if endpoint == f"{self.name}.{view_name}":
                request.max_content_length = max_bytes

    def allows_role(self, role: Role, *, in_tenant: bool) -> bool:
        if in_tenant:
            return role in self.roles_by_prefix["/t/<tenant>"]
        return role in (self.roles_by_prefix["/system"] or self.roles_by_prefix[""])


def get_current_user() -> UserRow:
    row: UserRow = current_user.row
    return row


def get_actor() -> Actor:
    """Return the audit actor of the request's API token, or else of its user."""
    return g.get("token_actor") or users.get_user_actor(get_current_user())


def is_tenant_request() -> bool:
    return "tenant_scope" in g


def get_tenant_scope() -> TenantScope:
    """Return the scope of the tenant in the URL. It is set once the request is authorized."""
    tenant_scope: TenantScope = g.tenant_scope
    return tenant_scope


def get_current_tenant() -> TenantRow | None:
    """Return the tenant in the URL, or None at system level."""
    return get_tenant_scope().tenant if is_tenant_request() else None


def get_current_tenant_slug() -> str:
    """Return the slug of the tenant in the URL, or "" at system level."""
    return get_tenant_scope().tenant.slug if is_tenant_request() else ""


def can_access(endpoint: str, *, in_tenant: bool | None = None) -> bool:
    """Return whether the user's role may open `endpoint`.

    `in_tenant` selects tenant level or system level, and defaults to the level of the request.
    """
    blueprint = current_app.blueprints.get(endpoint.partition(".")[0])
    if not isinstance(blueprint, ProtectedBlueprint):
        return False
    if in_tenant is None:
        in_tenant = is_tenant_request()
    return blueprint.allows_role(get_current_user().role, in_tenant=in_tenant)


def init_app(app: Flask, *, public_blueprints: Collection[Blueprint]) -> None:
    """Require authorization everywhere but in `public_blueprints`, which are open or do their own."""

    @app.url_value_preprocessor
    def pop_tenant_slug(endpoint: str | None, values: dict[str, Any] | None) -> None:
        g.tenant_slug = values.pop("tenant", None) if values else None

    @app.url_defaults
    def add_tenant_slug(endpoint: str, values: dict[str, Any]) -> None:
        if is_tenant_request() and app.url_map.is_endpoint_expecting(endpoint, "tenant"):
            values.setdefault("tenant", g.tenant_slug)

    @app.before_request
    def authorize_request() -> ResponseReturnValue | None:
        if request.endpoint is None or request.endpoint == "static":
            return None
        blueprint = app.blueprints.get(request.endpoint.partition(".")[0])
        return None if blueprint in public_blueprints else _authorize_endpoint(request.endpoint)


def _authorize_endpoint(endpoint: str) -> ResponseReturnValue | None:
    if not current_user.is_authenticated:
        return redirect(url_for("sign_in.sign_in", next=_get_return_url()))
    user = get_current_user()
    if user.must_change_password and request.blueprint != "account":
        return redirect(url_for("account.edit_account", next=_get_return_url()))
    if two_factor.is_enrollment_pending(user) and request.blueprint not in ("account", "two_factor"):
        return redirect(url_for("two_factor.set_up_two_factor", next=_get_return_url()))
    if g.tenant_slug is not None:
        tenant_scope = TenantScope.from_slug(session, g.tenant_slug)
        if not get_actor().is_system_admin and tenant_scope.tenant.id != user.tenant_id:
            abort(404)
        g.tenant_scope = tenant_scope
    if not can_access(endpoint):
        abort(403)
    return None


def _get_return_url() -> str | None:
    """Return the path to redirect to after sign-in, or None for the home page."""
    if request.method == "GET":
        path = request.script_root + request.full_path.removesuffix("?")
    else:
        path = "/" + (request.referrer or "").removeprefix(request.host_url)
    return None if path == "/" else path
