import pytest

from hub.services.health import alert_mail
from hub.services.health.alert_mail import (
    MIN_INTERVAL_SECONDS,
    MIN_ISSUE_SECONDS,
    REALERT_AFTER_SECONDS,
    AlertMailer,
)
from hub.services.health.issues import HealthIssue
from tests.support.smtp_server import run_smtp_server

DISK_ISSUE = HealthIssue(kind="disk", subject="The disk is full", detail="Free some space.")
NODE_ISSUE = HealthIssue(kind="gone", subject="A node is gone", detail="Start it.")
PROVIDER_ISSUE = HealthIssue(kind="provider", subject="Main is failing", detail="429.", tenant="acme")


@pytest.fixture
def mailbox(redis, set_env, tmp_path):
    set_env(AIHUB_ALERT_EMAIL="operator@example.com")
    with run_smtp_server(set_env, tmp_path) as mailbox:
        yield mailbox


def report_persistent_issues(issues, start_time, *mailers):
    for now in (start_time, start_time + MIN_ISSUE_SECONDS, start_time + 2 * MIN_ISSUE_SECONDS):
        for mailer in mailers:
            mailer.process_issues(issues, now)


def list_subjects(mailbox):
    return [message["Subject"].removeprefix("AI Hub: ") for message in mailbox.messages]


def expire_send_locks(redis):
    redis.delete(*(f"alerts:turn:{category}" for category in MIN_INTERVAL_SECONDS))


def test_one_alert_lists_all_new_issues_across_mailers(mailbox, redis):
    mailers = AlertMailer(send_without_redis=True), AlertMailer(send_without_redis=False)
    report_persistent_issues([DISK_ISSUE, NODE_ISSUE], 0, *mailers)
    expire_send_locks(redis)
    report_persistent_issues([DISK_ISSUE, NODE_ISSUE], 1000, *mailers, AlertMailer(send_without_redis=True))
    assert (list_subjects(mailbox), mailbox.recipients) == (
        ["The disk is full, and 1 more"],
        ["operator@example.com"],
    )
    body = mailbox.messages[0].get_content()
    assert "A node is gone.\nStart it." in body
    assert "https://hub.example.com/system/status" in body


def test_transient_issue_sends_no_alert(mailbox):
    mailer = AlertMailer(send_without_redis=True)
    for now, issues in enumerate([[NODE_ISSUE], [], [NODE_ISSUE], []]):
        mailer.process_issues(issues, now * MIN_ISSUE_SECONDS)
    assert list_subjects(mailbox) == []


def test_alert_interval_applies_separately_to_each_category(mailbox, redis):
    mailer = AlertMailer(send_without_redis=True)
    report_persistent_issues([PROVIDER_ISSUE], 0, mailer)
    report_persistent_issues([PROVIDER_ISSUE, DISK_ISSUE], 30, mailer)
    report_persistent_issues([PROVIDER_ISSUE, DISK_ISSUE, NODE_ISSUE], 60, mailer)
    assert list_subjects(mailbox) == ["Main is failing, for acme", "The disk is full"]
    expire_send_locks(redis)
    report_persistent_issues(
        [PROVIDER_ISSUE, DISK_ISSUE, NODE_ISSUE], 60 + MIN_INTERVAL_SECONDS["hub"], mailer
    )
    assert list_subjects(mailbox)[2:] == ["A node is gone"]


def test_without_redis_one_mailer_alerts_and_repeats_only_after_a_long_absence(mailbox, set_env, tmp_path):
    set_env(REDIS_URL=f"unix://{tmp_path}/none")
    mailers = AlertMailer(send_without_redis=True), AlertMailer(send_without_redis=False)
    for start_time, issues in ((0, [DISK_ISSUE]), (100, []), (1000, [DISK_ISSUE]), (1100, [])):
        report_persistent_issues(issues, start_time, *mailers)
    assert len(list_subjects(mailbox)) == 1
    report_persistent_issues([DISK_ISSUE], 1100 + REALERT_AFTER_SECONDS, *mailers)
    assert len(list_subjects(mailbox)) == 2


def test_rejected_alert_is_retried(mailbox, redis):
    mailbox.replies.append("451 Not now")
    mailer = AlertMailer(send_without_redis=True)
    report_persistent_issues([DISK_ISSUE], 0, mailer)
    assert (len(mailbox.attempted_messages), list_subjects(mailbox)) == (1, [])
    expire_send_locks(redis)
    report_persistent_issues([DISK_ISSUE], 20 + alert_mail.RETRY_SECONDS, mailer)
    assert list_subjects(mailbox) == ["The disk is full"]


def test_nothing_is_sent_without_an_address(mailbox, set_env):
    set_env(AIHUB_ALERT_EMAIL="")
    report_persistent_issues([DISK_ISSUE], 0, AlertMailer(send_without_redis=True))
    assert mailbox.attempted_messages == []
