"""Reports → Voicemail."""

from flask import Response, flash, redirect, render_template, url_for
from flask.typing import ResponseReturnValue
from htmx_flask import request

from hub.services.calls import voicemail
from webapp.auth import access_audit
from webapp.auth.permissions import (
    ADMIN_ROLES,
    ALL_ROLES,
    ProtectedBlueprint,
    get_actor,
    get_current_user,
    get_tenant_scope,
)
from webapp.core import query_string
from webapp.exports import downloads

blueprint = ProtectedBlueprint("voicemail", tenant=ALL_ROLES)

MESSAGES_PER_PAGE = 50


@blueprint.get("/voicemail")
def list_messages() -> str:
    search = query_string.parse_query_string(voicemail.VoicemailQuery)
    mailboxes = _get_mailboxes()
    access_audit.record_read("the list of voicemail")
    page = mailboxes.search_messages(search, MESSAGES_PER_PAGE)
    texts = voicemail.get_voicemail_texts(get_tenant_scope(), page.items)
    return render_template("voicemail/index.html", page=page, texts=texts, search=search, mailboxes=mailboxes)


@blueprint.get("/voicemail/<id>/text")
def show_transcript(id: str) -> str:
    mailboxes = _get_mailboxes()
    message = mailboxes.get_message(id)
    access_audit.record_read(f"the voicemail of call {id}")
    text = voicemail.get_voicemail_texts(get_tenant_scope(), [message])[id]
    return render_template("voicemail/text.html", message=message, text=text, mailboxes=mailboxes)


@blueprint.post("/voicemail/<id>/retry")
def retry_transcription(id: str) -> str:
    _get_mailboxes().retry_transcription(id, get_actor())
    return show_transcript(id)


@blueprint.get("/voicemail/<id>/audio")
def download_audio(id: str) -> Response:
    return downloads.send_voicemail(_get_mailboxes().get_message(id))


@blueprint.post("/voicemail/<id>/mark")
def mark_message(id: str) -> ResponseReturnValue:
    message = _get_mailboxes().mark_message(id, heard=request.form.get("heard") != "false")
    if request.htmx:  # Swap only the state, so that playback continues.
        return render_template("voicemail/state.html", message=message)
    return redirect(url_for(".list_messages"))


@blueprint.post("/voicemail/<id>/delete")
def delete_message(id: str) -> ResponseReturnValue:
    search = query_string.parse_query_string(voicemail.VoicemailQuery)
    _get_mailboxes().delete_message(id, get_actor())
    flash("The message is deleted.")
    return redirect(url_for(".list_messages", **search.filter_params))


def _get_mailboxes() -> voicemail.Mailboxes:
    user = get_current_user()
    owner = None if user.role in ADMIN_ROLES else user.username
    return voicemail.Mailboxes(get_tenant_scope(), owner)
