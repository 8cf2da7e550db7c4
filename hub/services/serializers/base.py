"""The base class and helpers of response models."""

import json
from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import to_jsonable_python


class ResponseModel(BaseModel):
    """A JSON response. `model_validate` accepts a row, or any object that has the fields as attributes."""

    model_config = ConfigDict(from_attributes=True, json_schema_serialization_defaults_required=True)


def create_optional_field(description: str) -> Any:
    """Create a field that is omitted from the response when it is None."""
    return Field(None, description=description, exclude_if=lambda value: value is None)


def build_tenant_api_url(hub_url: str, slug: str) -> str:
    """Return the base URL of a tenant's API resources."""
    return f"{hub_url.rstrip('/')}/api/v1/tenants/{slug}"


def serialize_json(document: object) -> str:
    return json.dumps(document, default=_to_json_value, separators=(",", ":"))


def _to_json_value(value: object) -> Any:
    return value.isoformat() if isinstance(value, datetime) else to_jsonable_python(value)
