"""The Flask application factory."""

from datetime import timedelta

import htmx_flask
from flask import Flask
from flask_wtf import CSRFProtect
from werkzeug.middleware.proxy_fix import ProxyFix
from werkzeug.routing import IntegerConverter

from hub.core import logging_config
from hub.core.paths import get_package_data_path
from hub.core.settings import get_settings
from hub.providers.vendor_sdks import enable_vendor_sdks
from webapp import api
from webapp.api import docs
from webapp.api.framework.routing import ResourceKeyConverter
from webapp.auth import access_audit, permissions, sessions
from webapp.core import database, error_handlers
from webapp.endpoints import health, json_schemas, knowledge_search, metrics, twilio_webhook
from webapp.ui import jinja
from webapp.views import PAGE_BLUEPRINTS
from webapp.views.auth import login

MAX_REQUEST_BYTES = 4_000_000
# These authenticate with a token or a signature, or not at all. They ignore cookies, so need no CSRF check.
STATELESS_BLUEPRINTS = (
    api.blueprint,
    docs.blueprint,
    twilio_webhook.blueprint,
    health.blueprint,
    knowledge_search.blueprint,
    metrics.blueprint,
    json_schemas.blueprint,
)


class RowIdConverter(IntegerConverter):
    regex = r"[0-9]{1,9}"  # A longer number would overflow a PostgreSQL integer.


def create_app() -> Flask:
    logging_config.configure_logging("web")
    enable_vendor_sdks()
    app = Flask(
        __name__,
        static_folder=get_package_data_path("static"),
        template_folder=get_package_data_path("templates"),
    )
    app.config.update(
        MAX_CONTENT_LENGTH=MAX_REQUEST_BYTES,
        MAX_FORM_MEMORY_SIZE=MAX_REQUEST_BYTES,
        SEND_FILE_MAX_AGE_DEFAULT=timedelta(days=365),
    )
    app.url_map.converters.update(id=RowIdConverter, key=ResourceKeyConverter)
    if proxy_count := get_settings().http_proxies:
        app.wsgi_app = ProxyFix(app.wsgi_app, x_for=proxy_count, x_proto=proxy_count, x_host=proxy_count)  # type: ignore[method-assign]

    for blueprint in (*STATELESS_BLUEPRINTS, login.blueprint, *PAGE_BLUEPRINTS):
        app.register_blueprint(blueprint)
    htmx_flask.Htmx(app)
    for extension in (database, access_audit, jinja, error_handlers, sessions):
        extension.init_app(app)
    permissions.init_app(app, public_blueprints=(*STATELESS_BLUEPRINTS, login.blueprint))
    csrf = CSRFProtect(app)
    for blueprint in (*STATELESS_BLUEPRINTS, *api.API_BLUEPRINTS):
        csrf.exempt(blueprint)
    sessions.limit_login_attempts(
        app,
        "sign_in.sign_in",
        "account.edit_account",
        "two_factor.edit_two_factor",
        "two_factor.set_up_two_factor",
    )
    return app
