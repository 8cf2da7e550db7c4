"""The Prometheus scrape endpoint."""

import hmac

from flask import Blueprint, Response, request
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from hub.core.settings import get_settings
from hub.services.health.metrics_collector import ClusterMetricsCollector

blueprint = Blueprint("metrics", __name__)


@blueprint.get("/metrics")
def export_metrics() -> Response:
    """Serve the metrics. Loopback needs the token too, since a reverse proxy connects from there."""
    token = get_settings().metrics_token
    authorization = request.authorization
    if not token:
        return Response("Set AIHUB_METRICS_TOKEN to turn metrics on.\n", 404, mimetype="text/plain")
    if not (authorization and hmac.compare_digest((authorization.token or "").encode(), token.encode())):
        message = "Send AIHUB_METRICS_TOKEN in the header Authorization: Bearer TOKEN.\n"
        return Response(message, 401, {"WWW-Authenticate": "Bearer"}, mimetype="text/plain")
    return Response(generate_latest(ClusterMetricsCollector()), content_type=CONTENT_TYPE_PLAIN_0_0_4)
