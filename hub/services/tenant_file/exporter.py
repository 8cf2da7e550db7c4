"""Exporting a tenant as a minimal YAML file, without secrets or default values."""

import yaml

from hub.config.agent.agent import Agent
from hub.config.connection import ConnectionResource
from hub.config.knowledge import Article, KnowledgeDirectory
from hub.config.telephony.call_flows import CallFlow
from hub.config.tenant import RESOURCE_CLASSES
from hub.db.tables import ArticleRow
from hub.db.tenant_scope import TenantScope
from hub.schema.base import JsonObject, Resource
from hub.services.tenant_file.schema import TenantFileContents
from hub.services.tenant_file.yaml_loader import escape_variables

_HEADER_COMMENT = (
    "# Credentials and default values are left out. Applying this file keeps the saved credentials.\n"
)
_UNLIMITED_LINE_WIDTH = 10**9


def export_tenant_file(tenant_scope: TenantScope) -> str:
    resources = {
        name: [_strip_secrets(row.resource) for row in tenant_scope.list_resources(resource_class)]
        for name, resource_class in RESOURCE_CLASSES.items()
    }
    rows = tenant_scope.session.scalars(
        tenant_scope.select(ArticleRow).order_by(ArticleRow.directory, ArticleRow.title)
    )
    articles = [Article(directory=row.directory, title=row.title, text=row.text) for row in rows]
    implied_directories = {article.directory for article in articles}
    resources[KnowledgeDirectory.kind] = [
        directory
        for directory in resources[KnowledgeDirectory.kind]
        if directory.key not in implied_directories
    ]
    contents = TenantFileContents.parse(tenant_scope.tenant.document | resources | {"knowledge": articles})
    document = contents.model_dump(
        mode="json", exclude_defaults=True, exclude=set(tenant_scope.tenant.document)
    )
    for name in document.keys() & RESOURCE_CLASSES:
        document[name] = [
            _move_keys_first(entry, RESOURCE_CLASSES[name].key_field, "name") for entry in document[name]
        ]
    for flow in document.get(CallFlow.kind, ()):
        flow["steps"] = [_move_keys_first(step, "name", "type") for step in flow["steps"]]
    # The profile is written in full, because importing keeps the saved value of any omitted field.
    return _HEADER_COMMENT + yaml.dump(
        tenant_scope.tenant.document | document,
        Dumper=_TenantFileDumper,
        sort_keys=False,
        allow_unicode=True,
        width=_UNLIMITED_LINE_WIDTH,
    )


def _move_keys_first(entry: JsonObject, *names: str) -> JsonObject:
    return {name: entry[name] for name in names if name in entry} | entry


def _strip_secrets(resource: Resource) -> Resource:
    if isinstance(resource, Agent):
        return resource.model_copy(
            update={"own_tools": [tool.strip_secrets() for tool in resource.own_tools]}
        )
    return resource.strip_secrets() if isinstance(resource, ConnectionResource) else resource


class _TenantFileDumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        """Indent a list under its key."""
        super().increase_indent(flow, indentless=False)

    def represent_text(self, text: str) -> yaml.ScalarNode:
        style = None
        # YAML treats these three characters as line breaks, and only double quotes preserve them.
        if any(character in text for character in "\x85\u2028\u2029"):
            style = '"'
        elif "\n" in text:
            style = "|"
        return self.represent_scalar("tag:yaml.org,2002:str", escape_variables(text), style)


_TenantFileDumper.add_representer(str, _TenantFileDumper.represent_text)
