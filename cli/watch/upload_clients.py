"""Clients that upload recordings: directly to this host's database, or to a remote hub's API."""

from collections.abc import Sequence
from typing import Protocol
from urllib.parse import quote

import click
import httpx2
from sqlalchemy.exc import OperationalError

from cli.common.bootstrap import open_existing_session
from hub.config.upload_metadata import UploadMetadata
from hub.db.engine import open_session
from hub.db.tenant_scope import TenantScope
from hub.schema.base import InvalidInputError, ValidationIssue
from hub.services.calls import audio_import
from hub.services.calls.audio_import import UploadedAudio

RESPONSE_TIMEOUT_SECONDS = 600  # The hub decodes the whole file before it responds.


class HubUnavailableError(Exception):
    """The hub is temporarily unable to accept uploads."""


class UploadClient(Protocol):
    def upload_recording(self, channels: Sequence[UploadedAudio], metadata: UploadMetadata) -> bool:
        """Upload a recording, and return False if the hub already had it.

        Raises:
            InvalidInputError: The hub rejected this recording.
            HubUnavailableError: The upload should be retried later.
        """


class LocalUploadClient:
    def __init__(self, tenant: str) -> None:
        with open_existing_session(with_files=True) as session:
            self._tenant = TenantScope.from_slug(session, tenant).tenant.slug

    def upload_recording(self, channels: Sequence[UploadedAudio], metadata: UploadMetadata) -> bool:
        try:
            with open_session() as session:
                tenant_scope = TenantScope.from_slug(session, self._tenant)
                return audio_import.import_call_audio(tenant_scope, channels, metadata).is_new
        except OperationalError as error:
            raise HubUnavailableError("its database does not answer") from error
        except OSError as error:  # For example, a full disk.
            raise HubUnavailableError(str(error)) from error


class HttpUploadClient:
    """Uploads through the REST API. The operator chose `url`, so the SSRF guard does not apply."""

    def __init__(self, url: str, tenant: str, token: str) -> None:
        self._url = f"{url.rstrip('/')}/api/v1/tenants/{quote(tenant, safe='')}"
        self._client = httpx2.Client(
            headers={"Authorization": f"Bearer {token}"},
            timeout=httpx2.Timeout(RESPONSE_TIMEOUT_SECONDS, connect=10),
        )
        self._access_verified = False

    def check_access(self) -> None:
        """Verify the token with a small request: a rejected upload may be reset before its response."""
        self._send_request("GET", "/calls?limit=1")
        self._access_verified = True

    def upload_recording(self, channels: Sequence[UploadedAudio], metadata: UploadMetadata) -> bool:
        if not self._access_verified:
            self.check_access()
        field_names = ("file",) if len(channels) == 1 else ("caller_file", "callee_file")
        files = {
            field_name: (channel.name, channel.file)
            for field_name, channel in zip(field_names, channels, strict=True)
        }
        fields = metadata.model_dump(mode="json", exclude_defaults=True)
        return self._send_request("POST", "/calls", data=fields, files=files).status_code == 201

    def _send_request(self, method: str, path: str, **content: object) -> httpx2.Response:
        try:
            response = self._client.request(method, self._url + path, **content)  # type: ignore[arg-type]
        except httpx2.HTTPError as error:
            self._access_verified = False
            raise HubUnavailableError(str(error).rstrip(".") or "it does not answer") from None
        status = response.status_code
        is_json = response.headers.get("content-type") == "application/json"
        if status in (200, 201) and is_json:
            return response
        if status in (400, 413) and method == "POST":
            message = response.json()["error"]["message"] if is_json else f"A proxy refused it with {status}."
            raise InvalidInputError(ValidationIssue((), message))
        if status == 401:
            raise click.ClickException("The hub refused the token. Make one with `aihub token TENANT`.")
        if status >= 500 or status in (408, 429) or self._access_verified:
            raise HubUnavailableError(f"it answered {status}")
        raise click.ClickException(f"{self._url} answered {status}. Check --url, --tenant and the token.")
