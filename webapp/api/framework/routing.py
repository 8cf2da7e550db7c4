"""Route declarations. A view's signature drives both its validation and its OpenAPI operation.

    blueprint = ApiBlueprint("pets", "Pets")  # Also add it to API_BLUEPRINTS.

    @blueprint.put("/pets/<id:id>", operation_id="pets_replace", errors=[409])
    def replace_pet(id: int, query: PetQuery, body: Pet) -> PetResponse:
        '''Replace a pet. (The first line is published as the summary, the rest as the description.)'''

`query` and `body` are config models. The return type is any type that pydantic knows, usually a
`ResponseModel` or a `PageResponse`. It may also be None for 204, `Annotated[Response,
MediaTypes("text/csv")]` for a file, or `tuple[response, int]` to choose the status. Views get the tenant
and the actor from `webapp.auth.permissions`, as pages do.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, get_args, get_origin, get_type_hints

from flask import Blueprint, Response, after_this_request, request
from pydantic import TypeAdapter
from werkzeug.routing import BaseConverter

from hub.schema.base import ConfigModel
from hub.services.common.errors import PermissionDeniedError
from hub.services.serializers.base import ResponseModel as ResponseModel
from hub.services.serializers.base import build_tenant_api_url, serialize_json
from hub.services.serializers.base import create_optional_field as create_optional_field
from webapp.api.framework import request_body
from webapp.auth.permissions import get_actor, get_tenant_scope
from webapp.core import query_string

TENANT_PREFIX = "/tenants/<tenant>"


class ResourceKeyConverter(BaseConverter):
    """Matches a resource's name, which may contain slashes anywhere."""

    regex = ".+?"
    part_isolating = False
    weight = 200


class MediaTypes:
    """Marks the media types of a non-JSON response. Annotate `Model | Response` if it may be JSON too."""

    def __init__(self, *types: str) -> None:
        self.types = types


@dataclass
class ApiRoute:
    """One API operation: a view, and the options of its decorator."""

    rule: str
    method: str
    view: Callable[..., Any]
    operation_id: str  # Published, so it must not change. At system level it is prefixed with "system_".
    status: int | Sequence[int] = 200  # Every status that a success may have.
    errors: Sequence[int] = ()  # In addition to those that any route may return.
    system_only: bool = False
    makes_outbound_request: bool = False  # To a provider or a tenant's URL, while the client waits.
    # For a view that serves several kinds: replacements for its annotations and its docstring's {fields}.
    type_overrides: Mapping[str, Any] = field(default_factory=dict)
    docstring_values: Mapping[str, str] = field(default_factory=dict)
    # Body models by media type, for a view that parses the body itself.
    raw_body_types: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def type_hints(self) -> dict[str, Any]:
        return get_type_hints(self.view, include_extras=True) | dict(self.type_overrides)

    @property
    def query_model(self) -> type[ConfigModel]:
        model: type[ConfigModel] = self.type_hints.get("query", ConfigModel)
        return model

    @property
    def response_type(self) -> Any:
        """The type of the JSON response, or NoneType."""
        hint = self._return_type
        hint = get_args(hint)[0] if self.media_types else hint
        return get_args(hint)[0] if Response in get_args(hint) else hint

    @property
    def media_types(self) -> tuple[str, ...]:
        hint = self._return_type
        markers = get_args(hint)[1:] if get_origin(hint) is Annotated else ()
        return next((marker.types for marker in markers if isinstance(marker, MediaTypes)), ())

    @property
    def statuses(self) -> Sequence[int]:
        if self.response_type is type(None) and self.status == 200:
            return [204]
        return [self.status] if isinstance(self.status, int) else self.status

    @property
    def docstring(self) -> str:
        text = inspect.getdoc(self.view) or ""
        return text.format(**self.docstring_values) if self.docstring_values else text

    def dispatch_request(self, **view_args: Any) -> Response:
        """Validate the query and body, call the view, and serialize its result."""
        if self.system_only and not get_actor().is_system_admin:
            raise PermissionDeniedError("This needs a system token.")
        query = query_string.parse_query_string(self.query_model)
        if "query" in self.type_hints:
            view_args["query"] = query
        if "body" in self.type_hints:
            view_args["body"] = request_body.parse_body(self.type_hints["body"])
        result = self.view(**view_args)
        response, status = result if self._returns_status else (result, self.statuses[0])
        if isinstance(response, Response):
            response.status_code = status if response.status_code == 200 else response.status_code
            return response
        if response is None:
            return Response(status=status)
        document = self._adapter.dump_python(response, by_alias=True)
        return Response(serialize_json(document), status, mimetype="application/json")

    @property
    def _returns_status(self) -> bool:
        return get_origin(self.type_hints["return"]) is tuple

    @property
    def _return_type(self) -> Any:
        return get_args(self.type_hints["return"])[0] if self._returns_status else self.type_hints["return"]

    @cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.response_type)


class ApiBlueprint(Blueprint):
    """One section of the API reference. Its routes are served in a tenant, at system level, or both.

    System level is directly under /api/v1, and requires a system token. The options of a route decorator
    are the fields of `ApiRoute`.
    """

    def __init__(self, name: str, title: str, *, tenant: bool = True, system: bool = False) -> None:
        super().__init__(name, __name__)
        self.title = title
        self.prefixes = [prefix for prefix, is_served in ((TENANT_PREFIX, tenant), ("", system)) if is_served]
        self.routes: list[ApiRoute] = []

    if TYPE_CHECKING:  # Flask's signatures accept only views that return a Flask response.

        def get[ViewT: Callable[..., Any]](self, rule: str, **options: Any) -> Callable[[ViewT], ViewT]: ...

        post = put = patch = delete = get

    def add_url_rule(  # type: ignore[override]
        self, rule: str, endpoint: str | None, view: Callable[..., Any], *, methods: list[str], **options: Any
    ) -> None:
        (method,) = methods
        name = endpoint or view.__name__
        route = ApiRoute(rule, method, view, **options)
        for prefix in self.prefixes:
            self.routes.append(replace(route, rule=prefix + rule))
            super().add_url_rule(prefix + rule, name, route.dispatch_request, methods=methods)


def get_tenant_api_url() -> str:
    """Return the base URL of the links in a response."""
    return build_tenant_api_url(request.url_root, get_tenant_scope().tenant.slug)


def set_location_header(url: str) -> None:
    """Set the response's Location header to the `url` of the created resource."""

    @after_this_request
    def add_header(response: Response) -> Response:
        response.location = url
        return response
