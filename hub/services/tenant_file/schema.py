"""The model of a tenant file, and error reporting with line numbers."""

from collections.abc import Hashable, Iterable, Iterator
from difflib import get_close_matches
from pathlib import Path

from hub.config.knowledge import Article
from hub.config.telephony.trunks import Did
from hub.config.tenant import RESOURCE_CLASSES, TenantConfig, TenantProfile
from hub.db.tables import ArticleRow, ResourceRow
from hub.schema.base import (
    ConfigModel,
    FieldPath,
    InvalidInputError,
    JsonObject,
    Resource,
    ValidationIssue,
    find_model_class,
)
from hub.services.tenant_file.inline_mcp_servers import hoist_inline_mcp_servers
from hub.services.tenant_file.sound_files import read_sound_files
from hub.services.tenant_file.yaml_loader import YamlSource

MAX_REPORTED_ISSUES = 20


class TenantFileContents(TenantConfig):
    knowledge: list[Article] = []

    @property
    def profile(self) -> TenantProfile:
        return TenantProfile.parse(self.model_dump(include=set(TenantProfile.model_fields)))


def get_identity_key(entry: Resource | ResourceRow | Article | ArticleRow) -> Hashable:
    """Return a key that is equal for an entry of the file and for the row that it updates."""
    if isinstance(entry, Article | ArticleRow):
        return "knowledge", entry.directory, entry.title
    return entry.kind, entry.key.removeprefix("+") if entry.kind == Did.kind else entry.key


class TenantFile:
    """A loaded tenant file, which can map validation issues back to its lines."""

    def __init__(self, path: Path) -> None:
        self.source = YamlSource(
            path,
            is_optional=lambda field_path: field_path[::2] == ("providers", "url"),
            is_untyped=lambda field_path: (
                len(field_path) > 3 and field_path[:3:2] == ("live_transcriptions", "metadata")
            ),
        )
        if not isinstance(self.source.document, dict):
            raise InvalidInputError(
                self.source.create_issue(None, "A tenant file starts with a line such as tenant: acme.")
            )
        self.document: JsonObject = self.source.document
        self._indexes: dict[FieldPath, int] = {}  # Each resource's index in its list, by kind and key.
        self._original_paths = hoist_inline_mcp_servers(self.document)
        self.audio, self._sound_file_issues = read_sound_files(self.document, path.parent)

    def parse_contents(self, saved_profile: JsonObject) -> TenantFileContents:
        """Validate the file, taking omitted settings from `saved_profile`, or raise `InvalidInputError`."""
        issues = self.source.issues + self._sound_file_issues
        try:
            contents = TenantFileContents.parse(saved_profile | self.document)
        except InvalidInputError as error:
            reported_paths = {issue.field_path for issue in issues}
            issues += [
                _add_suggestion(parse_issue)
                for parse_issue in error.issues
                if parse_issue.field_path not in reported_paths
            ]
            raise self.create_error(issues) from None
        if issues := issues + list(self._iter_duplicates(contents)):
            raise self.create_error(issues)
        self._indexes = {
            (kind, resource.key): index
            for kind in RESOURCE_CLASSES
            for index, resource in enumerate(getattr(contents, kind))
        }
        return contents

    def create_error(self, issues: Iterable[ValidationIssue]) -> InvalidInputError:
        """Create an error that lists `issues` in file order, each with its line number and field path."""
        located = sorted(dict.fromkeys(map(self._locate_issue, issues)), key=lambda entry: entry[0] or 0)
        if (omitted_count := len(located) - MAX_REPORTED_ISSUES) > 0:
            located[MAX_REPORTED_ISSUES:] = [(None, f"And {omitted_count} more.")]
        return InvalidInputError(*(self.source.create_issue(line, message) for line, message in located))

    def _iter_duplicates(self, contents: TenantFileContents) -> Iterator[ValidationIssue]:
        first_paths: dict[Hashable, FieldPath] = {}
        for kind in (*RESOURCE_CLASSES, "knowledge"):
            for index, entry in enumerate(getattr(contents, kind)):
                field_path = first_paths.setdefault(get_identity_key(entry), (kind, index))
                if field_path != (kind, index):
                    yield ValidationIssue(
                        (kind, index),
                        f"This is already listed on line {self.source.get_line_number(field_path)}.",
                    )

    def _locate_issue(self, issue: ValidationIssue) -> tuple[int | None, str]:
        """Return the issue's line and message. Its path names a resource either by index or by key."""
        field_path = display_path = issue.field_path
        match field_path:
            case (str(kind), int(index), *inner) if kind in RESOURCE_CLASSES:
                resource = self.document[kind][index]
                key = resource.get(RESOURCE_CLASSES[kind].key_field) if isinstance(resource, dict) else None
                if isinstance(key, str):
                    display_path = (kind, key or index, *inner)
            case (str(kind), str(key), *inner) if self._indexes:
                field_path = (kind, self._indexes[kind, key], *inner) if (kind, key) in self._indexes else ()
        path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in display_path)[1:]
        original_path = self._original_paths.get(field_path[:2], field_path[:2]) + field_path[2:]
        return self.source.get_line_number(original_path), f"{path}: {issue.message}"


def _add_suggestion(issue: ValidationIssue) -> ValidationIssue:
    *parents, name = issue.field_path
    model_class: type[ConfigModel] | None = TenantFileContents
    for parent in parents:
        if model_class and isinstance(parent, str):
            model_class = find_model_class(model_class.model_fields[parent].annotation)
    if model_class and isinstance(name, str) and name not in model_class.model_fields:
        for suggestion in get_close_matches(name.lower(), model_class.model_fields, n=1, cutoff=0.7):
            return ValidationIssue(issue.field_path, f"{issue.message} Did you mean {suggestion}?")
    return issue
