"""AWS Signature Version 4, through botocore.

Only botocore's signers are used. Its clients would bypass the SSRF guard, and look for credentials in the
environment and the instance metadata service.
"""

from collections.abc import Mapping
from typing import NamedTuple

from botocore.auth import SigV4Auth, SigV4QueryAuth
from botocore.awsrequest import AWSRequest

PRESIGNED_URL_TTL_SECONDS = 300


class _AwsCredentials(NamedTuple):
    """What botocore's signers read. Importing `botocore.credentials` would add 2 MB to the media process."""

    access_key: str
    secret_key: str
    token: str | None


class AwsSigner:
    """Signs requests for one account in one region."""

    def __init__(self, secrets: Mapping[str, str], region: str) -> None:
        self._credentials = _AwsCredentials(
            access_key=secrets.get("access_key_id", ""),
            secret_key=secrets.get("secret_access_key", ""),
            token=secrets.get("session_token") or None,
        )
        self._region = region

    def presign_url(self, service: str, url: str, parameters: Mapping[str, str]) -> str:
        """Return the WebSocket `url` with `parameters` and a signature in its query."""
        # botocore leaves the default port out of the signed Host header only for http and https.
        request = AWSRequest("GET", "http" + url.removeprefix("ws"), params=dict(parameters))
        SigV4QueryAuth(self._credentials, service, self._region, PRESIGNED_URL_TTL_SECONDS).add_auth(request)
        return "ws" + str(request.url).removeprefix("http")

    def sign_headers(
        self, service: str, method: str, url: str, headers: Mapping[str, str], body: bytes
    ) -> dict[str, str]:
        """Return `headers` together with the headers that sign the request."""
        request = AWSRequest(method, url, headers, body)
        SigV4Auth(self._credentials, service, self._region).add_auth(request)
        return dict(request.headers)
