"""Test calls, in which the tester page or a saved test case talks to an agent over a node's WebSocket.

The client sends `TextInput` and `DtmfInput` as JSON and, in a voice test, 16-bit PCM at 8 kHz. It receives
the call's events as JSON, audio in the same format, and a WAITING_MESSAGE_TYPE message whenever the agent
starts to wait for input.
"""

import secrets
from typing import Annotated, Literal

import orjson
from pydantic import BaseModel, Discriminator, Field, TypeAdapter

from hub.config.agent.test_cases import MAX_MESSAGE_CHARS
from hub.config.snapshot import ConfigSnapshot
from hub.core.crypto import SIGNED_TOKEN_TTL_SECONDS, issue_signed_token, verify_signed_token
from hub.core.redis_client import get_redis

TEST_CALL_PATH = "/test/"  # Followed by the signed token.
WAITING_MESSAGE_TYPE = "waiting"
REJECTED_CLOSE_CODE = 4000  # The WebSocket close code. The close reason is shown to the admin.
REDIS_UNAVAILABLE_MESSAGE = "Redis is down, and tests need it. Calls carry on."
_TOKEN_PURPOSE = "trial"


class TestCallRequest(BaseModel):
    """The parameters of a test call, stored in Redis until a media node redeems them."""

    __test__ = False  # Stops pytest from collecting this class in the test modules that import it.

    plan: ConfigSnapshot  # The tenant's configuration as if the draft were published.
    slug: str
    caller: str
    spoken: bool  # True for a voice test, False for a text test.


class TextInput(BaseModel):
    type: Literal["text"] = "text"
    text: str = Field(min_length=1, max_length=MAX_MESSAGE_CHARS)


class DtmfInput(BaseModel):
    type: Literal["key"] = "key"
    key: str = Field(pattern=r"^[0-9*#]$")


CLIENT_INPUT_ADAPTER: TypeAdapter[TextInput | DtmfInput] = TypeAdapter(
    Annotated[TextInput | DtmfInput, Discriminator("type")]
)


def create_test_call(request: TestCallRequest) -> str:
    """Store `request`, and return a single-use WebSocket path that expires with its signed token."""
    key = f"trial:{secrets.token_hex()}"
    get_redis().set(key, request.model_dump_json(), ex=SIGNED_TOKEN_TTL_SECONDS)
    return TEST_CALL_PATH + issue_signed_token(_TOKEN_PURPOSE, key)


def redeem_test_call(path: str) -> TestCallRequest | None:
    """Consume the request that `path` refers to. Return None if its token is invalid, expired or used."""
    key = verify_signed_token(_TOKEN_PURPOSE, path.rpartition(TEST_CALL_PATH)[2])
    if not key:
        return None
    with get_redis().pipeline() as pipeline:
        pipeline.get(key)
        pipeline.delete(key)
        request_json, _ = pipeline.execute()
    if not request_json:
        return None
    fields = orjson.loads(request_json)
    snapshot = ConfigSnapshot.parse_cooperatively(fields["plan"])
    return TestCallRequest.model_validate(fields | {"plan": snapshot})
