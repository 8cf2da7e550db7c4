"""A JSON Schema generator that names and describes classes as `PUBLISHED_SCHEMAS` says."""

import re
from typing import Annotated, Any, get_args, get_origin

from pydantic.json_schema import CoreModeRef, CoreRef, DefsRef, GenerateJsonSchema, JsonSchemaValue

from hub.schema.base import JsonObject
from webapp.api.framework.published_schemas import PUBLISHED_SCHEMAS, PublishedSchema

# Pydantic's reference to `PageResponse[Annotated[Agent, ...]]` also holds these names.
_WRAPPER_NAMES = ("Annotated", "WrapSerializer")
_CLASS_SCHEMA_TYPES = ("model", "dataclass", "typed-dict", "enum")


class PublishedSchemaGenerator(GenerateJsonSchema):
    """Keeps module paths, renamed classes and class docstrings out of the OpenAPI document."""

    def get_defs_ref(self, core_mode_ref: CoreModeRef) -> DefsRef:
        """Name a definition after its class and type arguments, such as `PageOfAgent`.

        Pydantic appends `-Input` and `-Output` if the schemas of the two modes differ.
        """
        core_ref, mode = core_mode_ref  # Such as "package.Generic:1234[package.Argument:5678]".
        class_names = [name.rpartition(".")[2] for name in re.findall(r"[A-Za-z_][\w.]*", core_ref)]
        origin, *arguments = (
            _get_published_schema(name) for name in class_names if name not in _WRAPPER_NAMES
        )
        key = "Of".join([origin.get_key(mode), *(argument.name for argument in arguments)])
        # The suffix keeps distinct types apart, even if their keys are equal.
        unique_suffix = core_ref.encode().hex()
        return super().get_defs_ref((CoreRef(f"{key}:{unique_suffix}"), mode))

    def generate_inner(self, schema: Any) -> JsonSchemaValue:
        """Replace the title and description that pydantic took from a class's name and docstring."""
        json_schema = super().generate_inner(schema)
        if schema["type"] in _CLASS_SCHEMA_TYPES:
            definition = self.resolve_ref_schema(json_schema)
            if "title" in definition:  # A model with a custom serializer has none.
                definition["title"] = _format_title(schema["cls"])
            definition.pop("description", None)
            if description := _get_published_schema(schema["cls"].__name__).description:
                definition["description"] = description
        return json_schema


def add_aliases(definitions: JsonObject) -> JsonObject:
    """Return `definitions`, sorted by key, with a copy of each one that has an `alias`."""
    aliases = {
        published.alias: definitions[published.get_key("serialization")]
        for published in PUBLISHED_SCHEMAS.values()
        if published.alias
    }
    return dict(sorted((definitions | aliases).items()))


def _get_published_schema(class_name: str) -> PublishedSchema:
    return PUBLISHED_SCHEMAS.get(class_name) or PublishedSchema(class_name)


def _format_title(annotation: Any) -> str:
    cls = get_args(annotation)[0] if get_origin(annotation) is Annotated else annotation
    generic_metadata = getattr(cls, "__pydantic_generic_metadata__", {})
    origin = generic_metadata.get("origin") or cls
    published = _get_published_schema(origin.__name__)
    argument_titles = map(_format_title, generic_metadata.get("args", ()))
    return (published.title_format or published.name).format(*argument_titles)
