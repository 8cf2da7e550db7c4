"""The response model of a voicemail message."""

from datetime import datetime

from pydantic import Field

from hub.db.tables import VoicemailRow
from hub.db.tenant_scope import TenantScope
from hub.services.calls import voicemail
from hub.services.serializers.base import ResponseModel


class VoicemailResponse(ResponseModel):
    id: str = Field(description="Its call's.")
    extension: str = Field(description="Its number now or, if it was deleted, the number that was called.")
    extension_deleted: bool
    caller: str
    left_at: datetime
    seconds: float
    heard: bool
    text: str | None = Field(description="Null until it is transcribed, and empty if it holds no speech.")
    text_state: str = Field(description="none, working, failed or done.")
    audio: str
    call: str


def serialize_voicemails(
    tenant_scope: TenantScope, rows: list[VoicemailRow], base_url: str
) -> list[VoicemailResponse]:
    texts = voicemail.get_voicemail_texts(tenant_scope, rows)
    return [_serialize_voicemail(row, texts[row.id], base_url) for row in rows]


def _serialize_voicemail(
    message: VoicemailRow, text: voicemail.VoicemailText, base_url: str
) -> VoicemailResponse:
    return VoicemailResponse(
        id=message.id,
        extension=voicemail.get_mailbox_number(message),
        extension_deleted=message.extension_id is None,
        caller=message.caller,
        left_at=message.left_at,
        seconds=message.seconds,
        heard=message.heard,
        text=text.text,
        text_state=text.progress.state,
        audio=f"{base_url}/voicemail/{message.id}/audio",
        call=f"{base_url}/calls/{message.id}",
    )
