"""A Twilio account whose numbers call the hub through Media Streams."""

from collections.abc import Iterator

from pydantic import Field

from hub.config.connection import ConnectionResource, Secret
from hub.schema.base import FieldPath, Name, OptionalNumber, ValidationIssue


class TwilioAccount(ConnectionResource):
    kind = "twilio_accounts"
    noun = "Twilio account"

    name: Name = Field(title="Name")
    auth_token: Secret = Field("", title="Auth token", repr=False)
    fallback: OptionalNumber = Field(
        "",
        title="Fallback number",
        description="Twilio dials it if the hub cannot take a call. Leave empty to apologise and hang up.",
    )

    def get_secret_paths(self) -> dict[str, FieldPath]:
        return {"auth_token": ("auth_token",)}

    def iter_issues(self) -> Iterator[ValidationIssue]:
        if not self.auth_token:
            yield ValidationIssue(("auth_token",), "This is required.")
