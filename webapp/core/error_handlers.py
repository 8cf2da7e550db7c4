"""Error handlers, and the security and cache headers of every response."""

from flask import Flask, Response, abort, jsonify, render_template
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import CSRFError
from htmx_flask import request
from sqlalchemy.exc import OperationalError
from werkzeug.exceptions import HTTPException
from werkzeug.http import HTTP_STATUS_CODES

from hub.db.tenant_scope import NotFoundError
from hub.schema.base import InvalidInputError
from hub.services.common.errors import PermissionDeniedError
from hub.storage.base import StorageUnavailableError
from webapp.core.stream_url import get_stream_url

# Tabler uses data: images for check marks and arrows, and voice samples are sent as data: audio.
CONTENT_SECURITY_POLICY = (
    "default-src 'self'; img-src 'self' data:; media-src 'self' data:; connect-src 'self' {streams}/; "
    "object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)
SECURITY_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
}

ERROR_MESSAGES = {
    403: "Your role does not allow this. Ask your administrator.",
    404: "There is nothing at this address. It may have been deleted.",
    405: "This address does not take that kind of request.",
    413: "That is more than the hub takes in one request.",
    429: "There were too many wrong passwords. Wait ten minutes, then try again.",
    500: "Something went wrong in the hub. The operator will find the cause in its log.",
}
CSRF_ERROR_MESSAGE = "This form is from an earlier session. Load the page again, then retry."


def init_app(app: Flask) -> None:
    @app.before_request
    def reject_null_characters() -> None:
        """Reject a URL that contains NUL, which PostgreSQL cannot even compare."""
        if any("\0" in text for text in (request.path, *request.args.values())):
            abort(400, "The address holds a null character.")

    @app.errorhandler(OperationalError)
    def handle_database_error(error: OperationalError) -> ResponseReturnValue:
        app.logger.error("The database does not answer: %s", error.orig)
        return _build_error_response(503, "The database does not answer. Calls carry on. Try again shortly.")

    @app.errorhandler(StorageUnavailableError)
    def handle_storage_error(error: StorageUnavailableError) -> ResponseReturnValue:
        app.logger.error("The storage does not answer: %s", error.strerror)
        return _build_error_response(
            503, "The storage of recordings and files does not answer. Try again shortly."
        )

    app.after_request(_finalize_response)
    app.register_error_handler(HTTPException, _handle_http_error)
    app.register_error_handler(CSRFError, lambda _: _build_error_response(400, CSRF_ERROR_MESSAGE))
    app.register_error_handler(InvalidInputError, lambda error: _build_error_response(400, str(error)))
    app.register_error_handler(PermissionDeniedError, lambda error: _build_error_response(403, str(error)))
    app.register_error_handler(NotFoundError, lambda _: _build_error_response(404, ERROR_MESSAGES[404]))


def _finalize_response(response: Response) -> Response:
    response.headers.update(SECURITY_HEADERS)
    response.headers["Content-Security-Policy"] = CONTENT_SECURITY_POLICY.format(streams=get_stream_url())
    if request.endpoint != "static":
        response.headers["Cache-Control"] = "no-store"
    if request.htmx and response.status_code in (302, 303):
        # Otherwise the browser follows the redirect itself, and htmx swaps a full page into the target.
        response.headers["HX-Redirect"] = response.headers.pop("Location")
        response.status_code = 204
    return response


def _handle_http_error(error: HTTPException) -> Response:
    status = error.code or 500
    response = _build_error_response(status, ERROR_MESSAGES.get(status, error.description or ""))
    response.headers.extend(header for header in error.get_headers() if header[0] != "Content-Type")
    return response


def _build_error_response(status: int, message: str) -> Response:
    """Build JSON for the API, an HTML fragment for htmx, or a full error page."""
    if request.path.startswith("/api/"):
        response = jsonify(error={"status": status, "message": message})
    elif request.htmx:
        response = Response(render_template("error_toast.html", message=message))
        if request.method == "POST":  # Show a toast, so that the form keeps the user's input.
            response.headers.update(
                {"HX-Retarget": "#error-toast", "HX-Reswap": "innerHTML", "HX-Reselect": ".notice"}
            )
    else:
        title = HTTP_STATUS_CODES[status].capitalize()
        response = Response(render_template("error.html", status=status, title=title, message=message))
    response.status_code = status
    return response
