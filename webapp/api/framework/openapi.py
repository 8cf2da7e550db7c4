"""Builds the OpenAPI 3.1 document from the route declarations."""

import re
from collections.abc import Iterator, Sequence
from http import HTTPStatus
from importlib.metadata import version
from types import NoneType
from typing import Any

from flask import Response
from pydantic import TypeAdapter
from pydantic.json_schema import JsonSchemaMode

from hub.schema.base import JsonObject
from webapp.api.framework import errors, request_body
from webapp.api.framework.routing import TENANT_PREFIX, ApiBlueprint, ApiRoute
from webapp.api.framework.schema_generator import PublishedSchemaGenerator, add_aliases

API_ROOT = "/api/v1"
SCHEMA_REF_PREFIX = "#/components/schemas/"
_PATH_VARIABLE_PATTERN = re.compile(r"<(?:(\w+):)?(\w+)>")
_ROW_ID_SCHEMA = {"type": "integer", "minimum": 0, "maximum": 999_999_999}
_COMMON_ERROR_STATUSES = (400, 401, 404, 503)


def to_openapi_path(rule: str) -> str:
    """Convert a Flask rule such as `/users/<id:id>` to `/users/{id}`."""
    return _PATH_VARIABLE_PATTERN.sub(r"{\2}", rule)


def build_document(blueprints: Sequence[ApiBlueprint]) -> JsonObject:
    """Build the OpenAPI document, with tags and paths in the order of `blueprints`."""
    schemas = _SchemaRegistry([route for blueprint in blueprints for route in blueprint.routes])
    paths: JsonObject = {}
    for blueprint in blueprints:
        for route in blueprint.routes:
            operations = paths.setdefault(API_ROOT + to_openapi_path(route.rule), {})
            operations[route.method.lower()] = _build_operation(route, blueprint.title, schemas)
    tags = dict.fromkeys(blueprint.title for blueprint in blueprints)
    error_content = _build_json_content(schemas.get_response_schema(errors.ErrorResponse))
    return {
        "openapi": "3.1.0",
        "info": {"title": "AI Hub", "version": version("aihub")},
        "security": [{"token": []}],
        "tags": [{"name": tag} for tag in tags],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "responses": {
                str(status): {"description": description, "content": error_content}
                for status, description in errors.STATUS_DESCRIPTIONS.items()
            },
            "schemas": schemas.definitions,
        },
    }


class _SchemaRegistry:
    """The JSON schemas of all routes, generated in one pass so that each model has one definition."""

    def __init__(self, routes: list[ApiRoute]) -> None:
        types: list[tuple[Any, JsonSchemaMode]] = [(errors.ErrorResponse, "serialization")]
        for route in routes:
            types += [(body_type, "validation") for body_type in _get_body_types(route).values()]
            if _returns_json(route):
                types.append((route.response_type, "serialization"))
        self._schemas, shared_schema = TypeAdapter.json_schemas(
            [(annotation, mode, TypeAdapter(annotation)) for annotation, mode in dict.fromkeys(types)],
            ref_template=SCHEMA_REF_PREFIX + "{model}",
            schema_generator=PublishedSchemaGenerator,
        )
        self.definitions = add_aliases(shared_schema["$defs"])

    def get_request_schema(self, annotation: Any) -> JsonObject:
        return self._schemas[annotation, "validation"]

    def get_response_schema(self, annotation: Any) -> JsonObject:
        return self._schemas[annotation, "serialization"]


def _build_operation(route: ApiRoute, tag: str, schemas: _SchemaRegistry) -> JsonObject:
    is_tenant_route = route.rule.startswith(TENANT_PREFIX)
    requires_system_token = route.system_only or not is_tenant_route
    summary, _, description = route.docstring.partition("\n")
    body_content = {
        media_type: {"schema": schemas.get_request_schema(body_type)}
        for media_type, body_type in _get_body_types(route).items()
    }
    error_statuses = {*_COMMON_ERROR_STATUSES, *route.errors}
    if requires_system_token:
        error_statuses.add(403)
    if body_content:
        error_statuses.add(413)
    responses = {str(status): _build_success_response(route, status, schemas) for status in route.statuses}
    for status in sorted(error_statuses):
        responses[str(status)] = {"$ref": f"#/components/responses/{status}"}
    operation: JsonObject = {
        "operationId": route.operation_id if is_tenant_route else f"system_{route.operation_id}",
        "tags": [tag],
        "summary": summary.removesuffix("."),
        "description": description.strip(),
        "x-system-token": requires_system_token,
        "x-connects": route.makes_outbound_request,
        "parameters": list(_iter_parameters(route)),
        "requestBody": {"required": True, "content": body_content} if body_content else None,
        "responses": responses,
    }
    return {name: value for name, value in operation.items() if value}


def _iter_parameters(route: ApiRoute) -> Iterator[JsonObject]:
    for converter, name in _PATH_VARIABLE_PATTERN.findall(route.rule):
        schema = _ROW_ID_SCHEMA if converter in ("id", "int") else {"type": "string", "minLength": 1}
        yield {"name": name, "in": "path", "required": True, "schema": schema}
    query_schema = route.query_model.model_json_schema(schema_generator=PublishedSchemaGenerator)
    for name, field in query_schema["properties"].items():
        # A query string cannot represent null. The client omits the parameter instead.
        options = [option for option in field.pop("anyOf", [field]) if option.get("type") != "null"]
        schema = field | (options[0] if len(options) == 1 else {"anyOf": options})
        if "$ref" in schema:
            definition_name = schema.pop("$ref").rpartition("/")[2]
            schema |= query_schema["$defs"][definition_name]
        yield {
            "name": name,
            "in": "query",
            "required": name in query_schema.get("required", ()),
            "description": schema.pop("description", ""),
            "schema": {key: value for key, value in schema.items() if value is not None},
        }


def _build_success_response(route: ApiRoute, status: int, schemas: _SchemaRegistry) -> JsonObject:
    content: JsonObject = {media_type: {} for media_type in route.media_types}
    if _returns_json(route):
        content |= _build_json_content(schemas.get_response_schema(route.response_type))
    response: JsonObject = {"description": HTTPStatus(status).phrase}
    if content:
        response["content"] = content
    return response


def _get_body_types(route: ApiRoute) -> dict[str, Any]:
    """Return the model of the request body for each media type that `route` accepts."""
    body_model = route.type_hints.get("body")
    media_types = request_body.get_media_types(body_model) if body_model else ()
    return dict.fromkeys(media_types, body_model) | dict(route.raw_body_types)


def _returns_json(route: ApiRoute) -> bool:
    return route.response_type not in (Response, NoneType)


def _build_json_content(schema: JsonObject) -> JsonObject:
    return {request_body.JSON_MEDIA_TYPE: {"schema": schema}}
