"""The exchange of an API key for an IBM Cloud IAM access token."""

import re
import threading
import time
from typing import NamedTuple
from urllib.parse import urlsplit

import orjson
from cachetools import TLRUCache, cached

from hub.net.http_client import get_guarded_client
from hub.providers.common.http_request import send_request
from hub.providers.error_mapping import get_text_field
from hub.providers.ibm.errors import IbmTokenError

TOKEN_TIMEOUT_SECONDS = 20
MAX_TOKEN_TTL_SECONDS = 3600


class IamToken(NamedTuple):
    value: str
    ttl_seconds: float


def get_token_url(service_url: str) -> str:
    """Return the IAM endpoint for `service_url`.

    A host outside IBM Cloud is assumed to be a gateway to both services, so that the key goes nowhere else.
    """
    parts = urlsplit(service_url)
    is_ibm_cloud = (parts.hostname or "").endswith(".cloud.ibm.com")
    origin = "https://iam.cloud.ibm.com" if is_ibm_cloud else f"{parts.scheme}://{parts.netloc}"
    return f"{origin}/identity/token"


def _get_refresh_time(_key: object, token: IamToken, now: float) -> float:
    return now + token.ttl_seconds / 2


@cached(TLRUCache[object, IamToken](1000, _get_refresh_time, timer=time.time), lock=threading.Lock())
def fetch_token(token_url: str, api_key: str) -> IamToken:
    """Return a token for `api_key`, which is cached for half of its lifetime."""
    form = {
        "grant_type": "urn:ibm:params:oauth:grant-type:apikey",
        "apikey": api_key,
        "response_type": "cloud_iam",
    }
    with send_request(
        get_guarded_client(),
        "POST",
        token_url,
        error_class=IbmTokenError,
        timeout_seconds=TOKEN_TIMEOUT_SECONDS,
        headers={"Accept": "application/json"},
        data=form,
    ) as response:
        payload = orjson.loads(response.read())
    token = get_text_field(payload, "access_token")
    if not re.fullmatch(r"[!-~]+", token):  # It must be valid in a header.
        raise KeyError("access_token")
    return IamToken(token, min(float(payload["expires_in"]), MAX_TOKEN_TTL_SECONDS))
