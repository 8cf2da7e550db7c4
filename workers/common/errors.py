"""Formatting of exceptions for worker logs."""

from sqlalchemy.exc import DBAPIError


def format_exception_line(error: Exception) -> str:
    """Format `error` as one line, without the SQL and parameters that database errors include."""
    cause = error.orig if isinstance(error, DBAPIError) else error
    return f"{type(cause).__name__}: {cause}".partition("\n")[0]
