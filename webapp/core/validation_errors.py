"""Presents the validation issues of a config transaction to the user who requested it."""

from collections.abc import Iterator
from contextlib import contextmanager

from flask import flash

from hub.config.tenant import RESOURCE_CLASSES
from hub.schema.base import InvalidInputError, ValidationIssue


def is_resource_issue(issue: ValidationIssue) -> bool:
    """Return whether the path of `issue` starts with a resource's kind and key."""
    return len(issue.field_path) >= 2 and issue.field_path[0] in RESOURCE_CLASSES


def relativize_issue(kind: str, key: str, issue: ValidationIssue) -> ValidationIssue:
    """Make the path of `issue` relative to the submitted resource, given by `kind` and `key`.

    An issue in any other resource loses its path, and its message names that resource instead.
    """
    if not is_resource_issue(issue):
        return issue
    issue_kind, issue_key, *field_path = issue.field_path
    if (issue_kind, issue_key) == (kind, key):
        return ValidationIssue(tuple(field_path), issue.message)
    subject = f"{RESOURCE_CLASSES[str(issue_kind)].noun} {issue_key}"
    return ValidationIssue((), f"In the {subject}: {issue.message}" if field_path else issue.message)


@contextmanager
def flash_validation_error() -> Iterator[None]:
    """Flash the first issue of an `InvalidInputError`, for actions that have no form."""
    try:
        yield
    except InvalidInputError as error:
        flash(error.issues[0].message, "danger")
