"""Alert e-mail to the operator. It is not a job, because jobs need the disk and the database."""

import logging
from datetime import UTC, datetime
from uuid import uuid4

from redis import RedisError

from hub.core.errors import ProviderError
from hub.core.redis_client import get_redis
from hub.core.settings import get_settings
from hub.net import smtp
from hub.services.health.issues import HealthIssue

MIN_ISSUE_SECONDS = 10  # Shorter issues are not reported.
REALERT_AFTER_SECONDS = 3600  # How long an issue must be absent before it is reported again.
RETRY_SECONDS = 60
# Between two alerts of a category. Provider alerts have their own, so that they never delay cluster alerts.
MIN_INTERVAL_SECONDS = {"hub": 300, "providers": 1800}
MAX_LISTED_ISSUES = 30

log = logging.getLogger(__name__)


class AlertMailer:
    """Sends alerts, deduplicated across processes through Redis.

    While Redis is down, only a mailer with `send_without_redis` sends.
    """

    def __init__(self, *, send_without_redis: bool) -> None:
        self._send_without_redis = send_without_redis
        self._first_seen_at: dict[str, float] = {}
        self._alerted_at: dict[str, float] = {}  # When each reported issue was last active.
        self._not_before = dict.fromkeys(MIN_INTERVAL_SECONDS, 0.0)

    def process_issues(self, issues: list[HealthIssue], now: float) -> None:
        """Send an alert for those `issues` that have persisted and have not been reported."""
        if not get_settings().alert_email or smtp.get_email_unavailable_reason():
            return
        active = {f"{issue.tenant}:{issue.subject}": issue for issue in issues}
        self._first_seen_at = {key: self._first_seen_at.get(key, now) for key in active}
        self._alerted_at = {
            key: now if key in active else last_active_at
            for key, last_active_at in self._alerted_at.items()
            if now - last_active_at < REALERT_AFTER_SECONDS
        }
        persistent = {
            key: issue for key, issue in active.items() if now - self._first_seen_at[key] >= MIN_ISSUE_SECONDS
        }
        try:
            self._alerted_at |= dict.fromkeys(_sync_alerted_keys(list(active), list(self._alerted_at)), now)
            has_redis = True
        except RedisError:
            has_redis = False
        if not (has_redis or self._send_without_redis):
            return
        for category in MIN_INTERVAL_SECONDS:
            new_issues = {
                key: issue
                for key, issue in persistent.items()
                if key not in self._alerted_at and _get_category(issue) == category
            }
            if (
                new_issues
                and now >= self._not_before[category]
                and (not has_redis or _acquire_send_lock(category))
            ):
                self._send_alert(category, new_issues, now, has_redis=has_redis)

    def _send_alert(
        self, category: str, new_issues: dict[str, HealthIssue], now: float, *, has_redis: bool
    ) -> None:
        try:
            smtp.send_email(_build_email(list(new_issues.values())))
        except ProviderError as error:
            log.warning("Cannot send an alert e-mail to the operator: %s", error)
            cooldown_seconds = RETRY_SECONDS
        else:
            self._alerted_at |= dict.fromkeys(new_issues, now)
            cooldown_seconds = MIN_INTERVAL_SECONDS[category]
        self._not_before[category] = now + cooldown_seconds
        if has_redis:
            _sync_alerted_keys(list(new_issues), list(self._alerted_at))
            get_redis().expire(f"alerts:turn:{category}", cooldown_seconds)


def _get_category(issue: HealthIssue) -> str:
    return "providers" if issue.tenant else "hub"


def _sync_alerted_keys(active: list[str], locally_alerted: list[str]) -> list[str]:
    """Publish the `locally_alerted` keys, and return the `active` keys that any process has reported."""
    with get_redis().pipeline(transaction=False) as pipeline:
        for key in set(active) & set(locally_alerted):
            pipeline.set(f"alerts:told:{key}", "", ex=REALERT_AFTER_SECONDS)
        for key in active:
            pipeline.exists(f"alerts:told:{key}")
        results = pipeline.execute()
    return [
        key
        for key, is_alerted in zip(active, results[len(results) - len(active) :], strict=True)
        if is_alerted
    ]


def _acquire_send_lock(category: str) -> bool:
    return bool(get_redis().set(f"alerts:turn:{category}", "", nx=True, ex=MIN_INTERVAL_SECONDS[category]))


def _build_email(issues: list[HealthIssue]) -> smtp.OutgoingEmail:
    titles = [f"{issue.subject}, for {issue.tenant}" if issue.tenant else issue.subject for issue in issues]
    parts = [
        f"{title}.\n{issue.detail}" for title, issue in zip(titles[:MAX_LISTED_ISSUES], issues, strict=False)
    ]
    if omitted_count := len(issues) - len(parts):
        parts.append(f"And {omitted_count} more.")
    if public_url := get_settings().public_url.rstrip("/"):
        parts.append(f"{public_url}/system/status")
    suffix = f", and {len(issues) - 1} more" if issues[1:] else ""
    subject = f"AI Hub: {titles[0]}{suffix}"
    body = "\n\n".join(parts) + "\n"
    return smtp.OutgoingEmail(
        f"alert.{uuid4().hex}", get_settings().alert_email, subject, body, datetime.now(UTC)
    )
