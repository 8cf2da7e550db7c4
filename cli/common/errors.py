"""One-line messages for the errors that an operator can fix."""

import re

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from redis import RedisError
from sqlalchemy.exc import DBAPIError

from hub.core.settings import Settings, get_settings
from hub.db.engine import NewerDatabaseError
from hub.db.tenant_scope import NotFoundError
from hub.schema.base import InvalidInputError
from hub.services.backup.archive import InvalidBackupError
from hub.services.installation.identity_check import IdentityMismatchError
from workers.models.downloads import ModelDownloadError


def format_operator_error(error: Exception) -> list[str]:
    """Return the lines to print for `error`, or none for a bug, which needs its traceback."""
    match error:
        case InvalidInputError():
            return [str(issue) for issue in error.issues]
        case (
            NotFoundError()
            | NewerDatabaseError()
            | InvalidBackupError()
            | IdentityMismatchError()
            | ModelDownloadError()
        ):
            return [str(error)]
        case ValidationError() if error.title == Settings.__name__:
            return [_format_invalid_setting(details) for details in error.errors()]
        case DBAPIError():
            location = (
                "that DATABASE_URL names"
                if get_settings().external_database_url
                else f"in {get_settings().data_dir}"
            )
            return [f"Cannot use the database {location}: {_get_first_line(error.orig)}."]
        case RedisError() if get_settings().external_redis_url:
            return [f"Cannot use the Redis that REDIS_URL names: {_get_first_line(error)}."]
        case RedisError():
            return [f"Cannot reach the hub's Redis. Is `aihub up` running on {get_settings().data_dir}?"]
        case OSError():
            return [f"Cannot use {error.filename}: {error.strerror}." if error.filename else str(error)]
    return []


def _format_invalid_setting(error: ErrorDetails) -> str:
    name = str(error["loc"][0])
    variable = name if name.isupper() else f"AIHUB_{name.upper()}"
    hint = re.sub("^(Input|String)", "it", error["msg"].removeprefix("Value error, "))
    return f"{variable} is not valid: {hint}."


def _get_first_line(error: BaseException | None) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")
