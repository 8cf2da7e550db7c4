"""Voicemail messages."""

from typing import Annotated

from flask import Response

from hub.schema.base import ConfigModel
from hub.services.calls import voicemail
from hub.services.serializers.voicemail import VoicemailResponse, serialize_voicemails
from webapp.api.framework.pagination import PageResponse, PaginationQuery, build_page_response
from webapp.api.framework.routing import ApiBlueprint, MediaTypes, get_tenant_api_url
from webapp.auth import access_audit
from webapp.auth.permissions import get_actor, get_tenant_scope
from webapp.exports import downloads

blueprint = ApiBlueprint("voicemail", "Voicemail")


class VoicemailListQuery(voicemail.VoicemailQuery, PaginationQuery):
    pass


class MarkVoicemailRequest(ConfigModel):
    heard: bool


@blueprint.get("/voicemail", operation_id="voicemail_index")
def list_messages(query: VoicemailListQuery) -> PageResponse[VoicemailResponse]:
    """List or search messages."""
    access_audit.record_read("the list of voicemail")
    page = voicemail.Mailboxes(get_tenant_scope()).search_messages(query, query.limit)
    return build_page_response(
        query, serialize_voicemails(get_tenant_scope(), page.items, get_tenant_api_url()), page.next_cursor
    )


@blueprint.get("/voicemail/<id>/audio", operation_id="voicemail_audio", status=[200, 206], errors=[416])
def download_audio(id: str) -> Annotated[Response, MediaTypes("audio/wav")]:
    """Download a message.

    A mono WAV (8 kHz mu-law). This takes Range, and does not mark the message heard.
    """
    return downloads.send_voicemail(voicemail.Mailboxes(get_tenant_scope()).get_message(id))


@blueprint.delete("/voicemail/<id>", operation_id="voicemail_delete")
def delete_message(id: str) -> None:
    """Delete a message, with its file and its text."""
    voicemail.Mailboxes(get_tenant_scope()).delete_message(id, get_actor())


@blueprint.patch("/voicemail/<id>", operation_id="voicemail_mark")
def mark_message(id: str, body: MarkVoicemailRequest) -> VoicemailResponse:
    """Mark a message as heard, or as new."""
    message = voicemail.Mailboxes(get_tenant_scope()).mark_message(id, heard=body.heard)
    access_audit.record_read(f"the voicemail of call {id}")
    return serialize_voicemails(get_tenant_scope(), [message], get_tenant_api_url())[0]
