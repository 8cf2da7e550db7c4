"""Generates the settings reference in docs/. Run `python -m webapp.forms.docs_generator`."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from hub.config.agent.agent import Agent
from hub.config.phrases import FillerPhrases, Phrase
from hub.config.tenant import RESOURCE_CLASSES, TenantProfile
from hub.schema.base import CascadeOnly, ConfigModel, ResourceRef, Unit
from webapp.forms.field_metadata import FieldMetadata, FieldShape, get_field_metadata

AGENT_PAGE_HEADER = (
    "# Agent settings\n\n"
    "The keys of an agent in a [tenant file](../guides/tenant-files.md) and the API, "
    "with their labels in the editor.\n"
    "[Voice agents](../guides/agents.md) explains how they work together. "
    "`make docs` writes this page from the config models.\n"
)
SETTINGS_PAGE_HEADER = """# Settings

The keys of a [tenant file](../guides/tenant-files.md) and the API, with their labels in the pages.
[Agents](agent-settings.md) have a page of their own. `make docs` writes both from the config models.
"""
TABLE_HEADER = "| Key | Label | Takes | Default | Notes |\n|---|---|---|---|---|"
SHARED_MODEL_NAMES: dict[type[ConfigModel], str] = {Phrase: "line", FillerPhrases: "set of fillers"}
CROSS_REFERENCES = {
    "backups": "like the stage itself",
    "own_tools": "an [HTTP tool](settings.md#http_tools)",
    "settings": "[those of the vendor](vendors.md)",
}
MAX_DEFAULT_CHARS = 40


def render_pages() -> dict[str, str]:
    """Return the Markdown of each page by its path."""
    shared_models = {f"A {name}": model for model, name in SHARED_MODEL_NAMES.items()}
    resource_models = {kind: model for kind, model in RESOURCE_CLASSES.items() if model is not Agent}
    return {
        "docs/reference/agent-settings.md": _render_page(AGENT_PAGE_HEADER, Agent, shared_models),
        "docs/reference/settings.md": _render_page(SETTINGS_PAGE_HEADER, TenantProfile, resource_models),
    }


def _render_page(
    header: str, main_model: type[ConfigModel], sections: Mapping[str, type[ConfigModel]]
) -> str:
    other_sections = [f"\n## {title}\n\n{_render_table(model)}" for title, model in sections.items()]
    return "\n".join([header, _render_table(main_model), *other_sections]) + "\n"


def _render_table(model: type[ConfigModel]) -> str:
    return "\n".join([TABLE_HEADER, *_iter_table_rows(model, "", cascade_only=False)])


def _iter_table_rows(model: type[ConfigModel], prefix: str, *, cascade_only: bool) -> Iterator[str]:
    for name, metadata in get_field_metadata(model).items():
        is_cascade_only = cascade_only or CascadeOnly in metadata.markers
        if (
            metadata.shape in (FieldShape.GROUP, FieldShape.ROWS)
            and metadata.value_type not in SHARED_MODEL_NAMES
            and name not in CROSS_REFERENCES
        ):
            list_suffix = "[]" if metadata.shape is FieldShape.ROWS else ""
            yield from _iter_table_rows(
                metadata.value_type, f"{prefix}{name}{list_suffix}.", cascade_only=is_cascade_only
            )
        else:
            label = f"{metadata.label} (cascade only)" if is_cascade_only else metadata.label
            cells = (
                f"`{prefix}{name}`",
                label,
                _describe_type(name, metadata),
                _format_default(metadata),
                metadata.help,
            )
            yield f"| {' | '.join(cells)} |"


def _describe_type(name: str, metadata: FieldMetadata) -> str:
    description = _describe_value(name, metadata)
    is_list = metadata.shape in (FieldShape.LIST, FieldShape.ROWS)
    return f"a list, each {description}" if is_list else description


def _describe_value(name: str, metadata: FieldMetadata) -> str:
    if model_name := SHARED_MODEL_NAMES.get(metadata.value_type):
        return f"a [{model_name}](agent-settings.md#a-{model_name.replace(' ', '-')})"
    if reference := metadata.get_marker(ResourceRef):
        return f"one of `{reference.kind}`"
    if metadata.options:
        return ", ".join(f"`{value}`" for value in metadata.options if value)
    if metadata.shape is FieldShape.MAPPING and name not in CROSS_REFERENCES:
        return "names and their values"
    if metadata.shape is FieldShape.NUMBER:
        minimum = metadata.get_constraint("ge")
        maximum = metadata.get_constraint("le")
        value_range = f"{minimum} or more" if maximum is None else f"{minimum} to {maximum}"
        unit = metadata.get_marker(Unit)
        return f"{value_range} {unit.name}" if unit else value_range
    if metadata.shape is FieldShape.SWITCH:
        return "`true`, `false`"
    return CROSS_REFERENCES.get(name, "text")


def _format_default(metadata: FieldMetadata) -> str:
    if metadata.required:
        return "required"
    if metadata.shape in (FieldShape.SWITCH, FieldShape.NUMBER) and metadata.default is not None:
        return f"`{str(metadata.default).lower()}`"
    if isinstance(metadata.default, str) and metadata.default:
        return f"`{metadata.default}`" if len(metadata.default) <= MAX_DEFAULT_CHARS else "as in the editor"
    return ""


if __name__ == "__main__":
    for path, text in render_pages().items():
        Path(path).write_text(text, "utf-8")
