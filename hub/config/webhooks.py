"""A webhook endpoint that receives a tenant's events, signed according to Standard Webhooks."""

import re
import time
from base64 import b64decode, b64encode
from contextlib import suppress
from secrets import token_bytes
from typing import Annotated, Literal, Self

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from hub.config.connection import ConnectionResource, Secret, Url
from hub.core.crypto import WrongKeyError, decrypt_secret, encrypt_secret
from hub.schema.base import ChoiceLabels, FieldPath, InvalidInputError, Name, ValidationIssue

WebhookEventType = Literal[
    "call.ended",
    "transcript.ready",
    "summary.ready",
    "voicemail.received",
    "voicemail.transcribed",
    "ticket.created",
]
WEBHOOK_EVENT_LABELS: dict[str, str] = {
    "call.ended": "A call has ended",
    "transcript.ready": "A transcript is ready",
    "summary.ready": "A summary is ready",
    "voicemail.received": "A voicemail was left",
    "voicemail.transcribed": "A voicemail's text is ready",
    "ticket.created": "A ticket was created",
}
MAX_WEBHOOKS = 20  # Per tenant, because each adds delivery rows to every call.
SECRET_OVERLAP_SECONDS = 24 * 3600  # How long a replaced secret continues to sign, alongside the new one.
SECRET_PREFIX = "whsec_"


def generate_signing_secret() -> str:
    return SECRET_PREFIX + b64encode(token_bytes(32)).decode()


def decode_signing_secret(secret: str) -> bytes:
    """Return the HMAC key in `secret`. Raise InvalidInputError if it is malformed."""
    with suppress(ValueError):
        if re.fullmatch(SECRET_PREFIX + r"[A-Za-z0-9+/]+={0,2}", secret):
            key = b64decode(secret.removeprefix(SECRET_PREFIX) + "==")
            if 24 <= len(key) <= 64:
                return key
    message = f"Write {SECRET_PREFIX} and then 24 to 64 random bytes in base64, or leave it empty."
    raise InvalidInputError(ValidationIssue(("signing_secret",), message))


class Webhook(ConnectionResource):
    kind = "webhooks"
    noun = "webhook"

    name: Name = Field(title="Name")
    url: Annotated[Url, Field(min_length=1)] = Field(
        title="URL", description="Your receiver. The hub posts JSON to it."
    )
    events: Annotated[list[WebhookEventType], ChoiceLabels(WEBHOOK_EVENT_LABELS)] = Field(
        min_length=1, max_length=20, title="Events"
    )
    enabled: bool = Field(True, title="Enabled", description="While it is off, events are not kept for it.")
    signing_secret: Secret = Field(
        "",
        title="Signing secret",
        description="Leave empty to keep the saved one, or for the hub to make one.",
        repr=False,
    )
    former_secret: SkipJsonSchema[Secret] = Field("", repr=False)  # Internal: "EXPIRY SECRET", encrypted.

    def get_secret_paths(self) -> dict[str, FieldPath]:
        return {"signing": ("signing_secret",), "former": ("former_secret",)}

    def encrypt_secrets(self, previous: ConnectionResource | None) -> Self:
        """Encrypt a new or generated signing secret, and keep the replaced one as `former_secret`.

        A changed URL does not require the secret again, because the secret itself is never sent.
        """
        if self.former_secret:
            raise InvalidInputError(ValidationIssue(("former_secret",), "There is no such setting."))
        current_ciphertext = ""
        former_ciphertext = ""
        if isinstance(previous, Webhook):
            current_ciphertext = previous.signing_secret
            former_ciphertext = previous.former_secret
        if self.signing_secret or not current_ciphertext:
            new_secret = self.signing_secret or generate_signing_secret()
            decode_signing_secret(new_secret)  # Validates the format.
            with suppress(WrongKeyError):
                if current_ciphertext and (old_secret := decrypt_secret(current_ciphertext)) != new_secret:
                    expires_at = int(time.time()) + SECRET_OVERLAP_SECONDS
                    former_ciphertext = encrypt_secret(f"{expires_at} {old_secret}")
            current_ciphertext = encrypt_secret(new_secret)
        return self.model_copy(
            update={"signing_secret": current_ciphertext, "former_secret": former_ciphertext}
        )

    def get_signing_keys(self) -> list[bytes]:
        """Return a saved webhook's current HMAC key, and the former one until it expires.

        Raise WrongKeyError if the current secret cannot be decrypted.
        """
        keys = [decode_signing_secret(decrypt_secret(self.signing_secret))]
        if self.former_secret:
            with suppress(WrongKeyError):
                expires_at, former_secret = decrypt_secret(self.former_secret).split()
                if time.time() < int(expires_at):
                    keys.append(decode_signing_secret(former_secret))
        return keys
