"""Serves the OpenAPI document and the reference page. They hold no tenant data, so need no token."""

import json
from functools import cache

from flask import Blueprint, render_template

from hub.schema.base import JsonObject
from webapp import api
from webapp.api.framework import openapi

blueprint = Blueprint("api_reference", __name__, url_prefix=openapi.API_ROOT)

_CONSTRAINT_TEMPLATES = {
    "minimum": "at least {}",
    "exclusiveMinimum": "over {}",
    "maximum": "at most {}",
    "exclusiveMaximum": "under {}",
    "maxLength": "up to {} characters",
    "maxItems": "up to {} entries",
}


@blueprint.get("/openapi.json")
def get_document() -> JsonObject:
    return _build_cached_document()


@blueprint.get("/reference")
def show_reference() -> str:
    document = _build_cached_document()
    sections: JsonObject = {tag["name"]: [] for tag in document["tags"]}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            sections[operation["tags"][0]].append(
                (method.upper(), path.removeprefix(openapi.API_ROOT), operation)
            )
    return render_template(
        "api_reference.html",
        sections=sections,
        api_root=openapi.API_ROOT,
        describe_constraints=_describe_constraints,
        **document["components"],
    )


@cache
def _build_cached_document() -> JsonObject:
    return openapi.build_document(api.API_BLUEPRINTS)


def _describe_constraints(schema: JsonObject) -> list[str]:
    constraints = [
        template.format(schema[name]) for name, template in _CONSTRAINT_TEMPLATES.items() if name in schema
    ]
    if schema.get("default") not in (None, "") and not isinstance(schema["default"], dict | list):
        constraints.append(f"{json.dumps(schema['default'], ensure_ascii=False)} by default")
    return constraints
