"""The timed views: every GET route, and the lists again with filters and late pages."""

from datetime import datetime, timedelta
from typing import NamedTuple

from benchmarks.pages.data_set import DAYS
from hub.services.common.pagination import encode_cursor
from tests.support.factories import all_resources

# An export is timed to its first rows.
TARGETS_MS = {"page": 100, "search": 300, "report": 300, "export": 300}
PAGE_PREFIX = "/t/acme/"
API_PREFIX = "/api/v1/tenants/acme/"
SEARCH_TERMS = {
    "no call": "nowhere",
    "0.1% of calls": "w7000x",
    "0.2% of calls": "w3500x",
    "0.5% of calls": "w1600x",
    "3% of calls": "w240x",
    "every call": "w1x",
    "a phrase of common words": '"w3x w2x w1x"',
}
UNUSED_NUMBER = "49301234567"


class View(NamedTuple):
    name: str  # The same in every data set, unlike `path`.
    path: str
    kind: str = "page"


def iter_views(app, tenant_scope, metadata):
    for rule in app.url_map.iter_rules():
        if "GET" in rule.methods:
            path = all_resources.build_readable_path(rule.rule, metadata["ids"], tenant_scope)
            yield View(rule.rule, path, "export" if path.endswith(".csv") else "page")
    start = datetime.fromisoformat(metadata["start"])
    last_day = (start + timedelta(days=DAYS)).date()
    values = {
        "late": f"cursor={encode_cursor(start + timedelta(days=1), '0')}",
        "month": f"month={start + timedelta(days=DAYS // 2):%Y-%m}",
        "old_day": f"since={start.date()}&until={start.date()}",
        "31_days": f"since={last_day - timedelta(days=30)}&until={last_day}",
        "31st_day": f"cursor={encode_cursor(start + timedelta(days=DAYS - 29), '0')}",
        "long_call": metadata["long_call"],
    }
    for kind, paths in _build_path_variants().items():
        for path in paths:
            yield View(path, path.format_map(values), kind)


def _build_path_variants():
    def add_prefixes(*paths):
        return [prefix + path for path in paths for prefix in (PAGE_PREFIX, API_PREFIX)]

    def add_queries(list_paths, *queries):
        return [f"{path}?{query}" for path in list_paths for query in queries]

    calls = [*add_prefixes("calls"), f"{PAGE_PREFIX}my-calls"]
    audit = [f"{PAGE_PREFIX}audit", "/system/audit"]
    search_queries = [f"q={term}" for term in SEARCH_TERMS.values()]
    return {
        "page": [
            *add_queries(calls, "{late}", "{old_day}", "outcome=failed", "direction=outbound", "test=true"),
            *add_queries(calls, "extension=299", "extension=299&outcome=failed"),
            *add_queries(add_prefixes("voicemail"), "{late}", "heard=false", "extension=299"),
            *add_queries(add_prefixes("tickets"), "status=open", "queue=Sales", "priority=High"),
            *add_queries(
                add_prefixes("webhook-deliveries"), "{late}", "status=failed", "event=ticket.created"
            ),
            *add_queries(audit, "{late}", "{old_day}", "kind=sign_in", "address=192.0.2.2"),
            *add_queries([*add_prefixes("usage"), "/system/usage", "/api/v1/usage"], "{month}"),
            *add_queries(
                [f"{API_PREFIX}{name}" for name in ("calls", "tickets", "voicemail", "audit")], "limit=200"
            ),
            *add_prefixes("calls/{long_call}"),
            f"{PAGE_PREFIX}calls/{{long_call}}?tab=events&start=26950",
            f"{PAGE_PREFIX}tickets?before=100",
            *add_queries(
                [f"/system/{name}" for name in ("tenants", "providers", "users")], "page=10", "q=499"
            ),
            "/t/t1/calls",
            "/t/t1/calls?outcome=failed",
        ],
        "search": [
            *add_queries(
                calls,
                *search_queries,
                "number=1555",
                f"number={UNUSED_NUMBER}",
                f"q=w1x&number={UNUSED_NUMBER}",
            ),
            *add_queries([f"{PAGE_PREFIX}voicemail", "/t/t1/calls"], *search_queries),
            *add_queries([f"{PAGE_PREFIX}tickets"], "text=w1x", "text=nowhere"),
            *add_queries(audit, "q=recording", "q=nowhere", "actor=nobody"),
        ],
        "report": [
            *add_queries(add_prefixes("reports/agents"), "{31_days}", "{31_days}&agent=sales"),
            *add_queries(
                [f"{PAGE_PREFIX}reports/agents", f"{API_PREFIX}reports/agents/calls"], "{31_days}&{31st_day}"
            ),
            "/t/t1/reports/agents?{31_days}",
        ],
        "export": [
            f"{PAGE_PREFIX}reports/agents.csv?{{31_days}}",
            *add_queries(["/system/usage.csv"], "{month}"),
        ],
    }
