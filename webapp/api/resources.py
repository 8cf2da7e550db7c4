"""Generic CRUD routes for each kind of tenant resource, named as in a tenant file."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Literal, TypeVar

from flask import Response, abort, request, url_for
from pydantic import WrapSerializer
from sqlalchemy import Select

from hub.audio import pbx_formats
from hub.config.agent.agent import Agent
from hub.config.telephony.sound_files import SoundFile
from hub.db.tables import ResourceRow
from hub.db.tenant_scope import NotFoundError, TenantScope
from hub.schema.base import (
    ConfigModel,
    InvalidInputError,
    JsonObject,
    Resource,
    ValidationIssue,
    strip_number_formatting,
    strip_plus_prefix,
)
from hub.services.jobs import queue as job_queue
from hub.services.sound_files import storage as sound_storage
from hub.services.sound_files import tts_prompts
from hub.services.tenant_config import credentials
from hub.services.tenant_config.transaction import edit_tenant_config
from webapp.api.framework import request_body
from webapp.api.framework.pagination import PageResponse, PaginationQuery, paginate_by_id
from webapp.api.framework.routing import ApiBlueprint, MediaTypes, set_location_header
from webapp.auth.permissions import get_actor, get_tenant_scope
from webapp.core import validation_errors
from webapp.core.database import session
from webapp.exports import downloads

_ResourceT = TypeVar("_ResourceT", bound=Resource)
# A resource that is serialized without its secrets.
Redacted = Annotated[_ResourceT, WrapSerializer(lambda resource, _: credentials.redact_resource(resource))]
SOUND_MEDIA_TYPES = MediaTypes(
    *dict.fromkeys(pbx_format.mimetype for pbx_format in pbx_formats.PBX_FORMATS.values())
)


class SoundUploadRequest(request_body.MultipartBody):
    file: request_body.UploadedFile
    name: str = ""


class SoundFormatQuery(ConfigModel):
    format: Literal["status", *pbx_formats.PBX_FORMATS] | None = None  # type: ignore[valid-type]


def format_title(resource_class: type[Resource]) -> str:
    return resource_class.noun[0].upper() + format_plural(resource_class)[1:]


def format_plural(resource_class: type[Resource]) -> str:
    return (
        resource_class.noun[:-1] + "ies" if resource_class.noun.endswith("y") else resource_class.noun + "s"
    )


def get_resource_row(resource_class: type[Resource], key: str) -> ResourceRow:
    """Return the row for `key`, which may be an unpublished agent. A number may be in any format."""
    digits = strip_plus_prefix(strip_number_formatting(key))
    spellings = [digits, f"+{digits}"] if resource_class.key_field == "number" else [key]
    if row := session.scalar(_select_rows(resource_class).where(ResourceRow.key.in_(spellings))):
        return row
    raise NotFoundError


def load_resource[ResourceT: Resource](resource_class: type[ResourceT], key: str) -> ResourceT:
    """Return the published resource for `key`, or raise `NotFoundError`."""
    row = get_resource_row(resource_class, key)
    if not row.version:
        raise NotFoundError
    return resource_class.parse(row.document)


def select_published_rows(resource_class: type[Resource]) -> Select[ResourceRow]:
    return _select_rows(resource_class).where(ResourceRow.version > 0)


def delete_resource_row(row: ResourceRow) -> None:
    try:
        with edit_tenant_config(TenantScope(session, row.tenant), get_actor()) as transaction:
            transaction.delete_resources(row)
    except InvalidInputError as error:
        abort(409, error.issues[0].message)


@contextmanager
def relativize_issues(resource_class: type[Resource], key: str) -> Iterator[None]:
    """Make the paths of validation issues relative to the resource that the client sent."""
    try:
        yield
    except InvalidInputError as error:
        raise InvalidInputError(
            *(validation_errors.relativize_issue(resource_class.kind, key, issue) for issue in error.issues)
        ) from None


def create_resource_blueprint(resource_class: type[Resource]) -> ApiBlueprint:
    blueprint = ApiBlueprint(resource_class.kind, format_title(resource_class))
    response_type: Any = Redacted[resource_class]  # type: ignore[valid-type, misc]
    collection_path = f"/{resource_class.kind}"
    item_path = (
        f"{collection_path}/<key:key>" if resource_class.key_field == "name" else f"{collection_path}/<key>"
    )
    docstring_values = {
        "noun": resource_class.noun,
        "plural": format_plural(resource_class),
        "key": resource_class.key_field,
    }
    body_types: JsonObject = {request_body.JSON_MEDIA_TYPE: resource_class}
    if resource_class is SoundFile:
        body_types[request_body.MULTIPART_MEDIA_TYPE] = SoundUploadRequest

    @blueprint.get(
        collection_path,
        operation_id=f"{resource_class.kind}_index",
        type_overrides={"return": PageResponse[response_type]},
        docstring_values=docstring_values,
    )
    def list_resources(query: PaginationQuery) -> PageResponse[Resource]:
        """List the {plural}."""
        return paginate_by_id(
            query, select_published_rows(resource_class), ResourceRow.id, lambda row: row.resource
        )

    @blueprint.post(
        collection_path,
        operation_id=f"{resource_class.kind}_create",
        status=201,
        errors=[403],
        raw_body_types=body_types,
        type_overrides={"return": response_type},
        docstring_values=docstring_values,
    )
    def create_resource() -> Resource:
        """Add one {noun}."""
        resource = _save_resource(resource_class, None)
        set_location_header(url_for(".get_resource", key=resource.key))
        return resource

    def get_resource(key: str) -> Resource:
        """Read one {noun}, by its {key}."""
        return load_resource(resource_class, key)

    blueprint.get(
        item_path,
        endpoint="get_resource",
        operation_id=f"{resource_class.kind}_show",
        type_overrides={} if resource_class is SoundFile else {"return": response_type},
        docstring_values=docstring_values,
    )(_get_sound_file if resource_class is SoundFile else get_resource)

    @blueprint.put(
        item_path,
        operation_id=f"{resource_class.kind}_replace",
        errors=[403],
        raw_body_types=body_types,
        type_overrides={"return": response_type},
        docstring_values=docstring_values,
    )
    def replace_resource(key: str) -> Resource:
        """Replace one {noun}.

        A setting that is left out returns to its default, but the {key} and the secrets are kept.
        """
        resource = _save_resource(resource_class, key)
        if resource_class is SoundFile:
            tts_prompts.retry_synthesis(
                get_tenant_scope(), str(get_resource_row(resource_class, resource.key).id), get_actor()
            )
        return resource

    @blueprint.delete(
        item_path,
        operation_id=f"{resource_class.kind}_delete",
        errors=[403, 409],
        docstring_values=docstring_values,
    )
    def delete_resource(key: str) -> None:
        """Delete one {noun}, unless it is in use."""
        delete_resource_row(get_resource_row(resource_class, key))

    return blueprint


def _get_sound_file(key: str, query: SoundFormatQuery) -> Annotated[JsonObject | Response, SOUND_MEDIA_TYPES]:
    """Read or download one sound file, by its name.

    With the format status, the answer is its state (making, ready or failed) and a message.
    """
    row = get_resource_row(SoundFile, key)
    if query.format == "status":
        job = job_queue.find_job(get_tenant_scope(), "sound", str(row.id))
        return tts_prompts.get_synthesis_status(job)._asdict()
    sound = SoundFile.parse(row.document)
    if query.format:
        return downloads.send_sound_file(get_tenant_scope().tenant.slug, sound, query.format)
    return sound.to_json_object()


def _select_rows(resource_class: type[Resource]) -> Select[ResourceRow]:
    return get_tenant_scope().select(ResourceRow).filter_by(kind=resource_class.kind)


def _save_resource(resource_class: type[Resource], key: str | None) -> Resource:
    previous = None if key is None else load_resource(resource_class, key)
    fields = (
        _store_uploaded_sound()
        if resource_class is SoundFile and request.mimetype == request_body.MULTIPART_MEDIA_TYPE
        else request_body.read_json_body()
    )
    resource = resource_class.parse(({resource_class.key_field: previous.key} if previous else {}) | fields)
    session.commit()  # No transaction may stay open during a DNS lookup.
    credentials.validate_resource_url(resource, previous)
    if isinstance(resource, Agent):
        resource = credentials.encrypt_agent_tool_secrets(
            resource, previous.to_json_object() if previous else {}, resolve_host=True
        )
    with (
        relativize_issues(resource_class, resource.key),
        edit_tenant_config(get_tenant_scope(), get_actor()) as transaction,
    ):
        return transaction.save_resource(
            resource, None if key is None else get_resource_row(resource_class, key)
        ).resource


def _store_uploaded_sound() -> JsonObject:
    max_request_bytes = sound_storage.MAX_SOUND_FILE_BYTES + request_body.MULTIPART_OVERHEAD_BYTES
    request.max_content_length = max_request_bytes
    if (request.content_length or 0) > max_request_bytes:
        raise sound_storage.create_too_large_error("The file")
    if (file := request.files.get("file")) is None:
        raise InvalidInputError(ValidationIssue(("file",), "This is required."))
    if request.form.get("text"):
        raise InvalidInputError(ValidationIssue(("text",), sound_storage.FILE_OR_TEXT_MESSAGE))
    audio = sound_storage.store_sound_audio(
        get_tenant_scope().tenant.slug, sound_storage.convert_sound_file(file.stream, file.filename or "")
    )
    return request.form.to_dict() | {"audio": audio}
