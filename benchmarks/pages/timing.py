"""Times the views on one data set, through Flask's test client."""

import logging
import time
from dataclasses import dataclass, field
from math import ceil
from statistics import median

import psutil
from sqlalchemy import Engine, event

from benchmarks.pages import data_set, views
from benchmarks.pages.tenants import USERS
from hub.core import gc_tuning
from hub.db.engine import open_session
from hub.db.tenant_scope import TenantScope
from hub.services.accounts import api_tokens
from hub.services.audit.log import OPERATOR_ACTOR
from tests.support.lookups import find_user_row
from webapp.app import create_app
from webapp.auth.sessions import SessionUser

MIN_REQUESTS = 2
MAX_REQUESTS = 20  # For a view that takes over a third of its target.
VIEW_BUDGET_SECONDS = 0.6
EXPORT_READ_SECONDS = 0.5


@dataclass
class ViewTiming:
    kind: str
    status: int = 0
    first_ms: float = 0
    times_ms: list[float] = field(default_factory=list)
    cpu_ms: float = 0
    query_count: int = 0
    rows: int = 0  # Rows read from an export.
    memory_growth_mb: float = 0  # RSS growth while reading the export.

    @property
    def p50(self):
        return median(self.times_ms)

    @property
    def p95(self):
        return sorted(self.times_ms)[ceil(0.95 * len(self.times_ms)) - 1]


def time_views(directory, database, calls, only):
    """Return timings by view name and user. The user is None for a view that no user can open."""
    with data_set.open_data_set(directory, database, calls) as metadata, open_session() as session:
        app = create_app()
        tenant_scope = TenantScope.from_slug(session, "acme")
        results = {}
        logging.disable(logging.WARNING)
        gc_tuning.freeze_and_enable_gc()  # As `webapp.server` does.
        clients = {name: _create_client(app, session, name) for name in USERS}
        for view in [view for view in views.iter_views(app, tenant_scope, metadata) if only in view.name]:
            timings_by_user = {name: _time_view(client, view) for name, client in clients.items()}
            accessible = {
                (view.name, name): view_timing
                for name, view_timing in timings_by_user.items()
                if view_timing.status == 200
            }
            results |= accessible or {(view.name, None): timings_by_user["root"]}
        return results


def _create_client(app, session, name):
    user = find_user_row(session, name)
    client = app.test_client()
    with client.session_transaction() as cookie:
        cookie["_user_id"] = SessionUser(user).get_id()
    if name != "clerk":  # End users have no API token.
        _, token = api_tokens.issue_api_token(
            session, OPERATOR_ACTOR, user.tenant, api_tokens.TokenSettings()
        )
        client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {token}"
    return client


def _time_view(client, view):
    view_timing = ViewTiming(view.kind)
    view_timing.first_ms = _time_request(client, view, view_timing)
    cpu_before = time.process_time()
    deadline = time.monotonic() + VIEW_BUDGET_SECONDS
    while view_timing.status == 200 and _needs_more_samples(view_timing, deadline):
        view_timing.times_ms.append(_time_request(client, view, view_timing))
        view_timing.cpu_ms = 1000 * (time.process_time() - cpu_before) / len(view_timing.times_ms)
    if view_timing.status == 200 and view.kind == "export" and not view.path.startswith("/api/"):
        _stream_export(client, view, view_timing)
    return view_timing


def _needs_more_samples(view_timing, deadline):
    if len(view_timing.times_ms) < MIN_REQUESTS:
        return True
    is_near_target = (
        min(view_timing.times_ms) > views.TARGETS_MS[view_timing.kind] / 3
        or view_timing.p95 > views.TARGETS_MS[view_timing.kind]
    )
    return is_near_target and len(view_timing.times_ms) < MAX_REQUESTS and time.monotonic() < deadline


def _time_request(client, view, view_timing):
    def count_query(*_):
        view_timing.query_count += 1

    view_timing.query_count = 0
    event.listen(Engine, "before_cursor_execute", count_query)
    started_at = time.perf_counter()
    # An unbuffered request returns after the first chunk.
    with client.get(view.path, buffered=view.kind != "export") as response:
        view_timing.status = response.status_code
        elapsed_ms = 1000 * (time.perf_counter() - started_at)
    event.remove(Engine, "before_cursor_execute", count_query)
    return elapsed_ms


def _stream_export(client, view, view_timing):
    process = psutil.Process()
    with client.get(view.path) as response:
        rss_before = process.memory_info().rss
        deadline = time.monotonic() + EXPORT_READ_SECONDS
        for chunk in response.iter_encoded():
            view_timing.rows += chunk.count(b"\n")
            view_timing.memory_growth_mb = max(
                view_timing.memory_growth_mb, (process.memory_info().rss - rss_before) / 1e6
            )
            if time.monotonic() > deadline:
                break
