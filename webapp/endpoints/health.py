"""The readiness probe, for supervisors and load balancers."""

from flask import Blueprint
from redis import RedisError
from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError

from hub.cluster import node_registry
from hub.core.settings import get_settings
from hub.db.tables import TenantRow
from hub.providers.builtin.client import are_models_ready
from webapp.core.database import session

blueprint = Blueprint("health", __name__)


@blueprint.get("/readyz")
def check_readiness() -> tuple[dict[str, object], int]:
    reason = get_not_ready_reason()
    return ({"ready": False, "reason": reason}, 503) if reason else ({"ready": True}, 200)


def get_not_ready_reason() -> str | None:
    """Return why the hub cannot take calls, or None if it can."""
    if get_settings().draining_flag_path.exists():
        return "This machine is finishing its calls before it stops."
    try:
        session.execute(select(TenantRow.id).limit(1))
        if not (nodes := node_registry.list_running_nodes()):
            return "No media node is running."
        if all(node.draining for node in nodes):
            return "Every media node is finishing its calls before it stops."
    except SQLAlchemyError:
        return "The database does not answer."
    except RedisError:
        return "Redis does not answer."
    return None if are_models_ready() else "The built-in models are not ready."
