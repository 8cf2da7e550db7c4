"""JSON Schemas of the messages that the hub sends. They are public, so that tools can fetch them."""

from flask import Blueprint, Response, jsonify

from hub.transcription import messages

blueprint = Blueprint("schemas", __name__)


@blueprint.get("/schemas/live-transcription.json")
def get_live_transcription_schema() -> Response:
    response = jsonify(messages.build_message_schema())
    response.access_control_allow_origin = "*"
    return response
