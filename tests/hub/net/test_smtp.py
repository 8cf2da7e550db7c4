import pytest
from hypothesis import example, given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from pydantic import ValidationError

from hub.core.errors import ProviderError
from hub.core.settings import get_settings
from hub.db.tables import get_utc_now
from hub.net import smtp
from tests.doubles.http_server import create_certificate
from tests.support.smtp_server import SMTP_PASSWORD, run_smtp_server

EMAIL = smtp.OutgoingEmail("one", "ann@example.com", "Hello", "Some text.", get_utc_now())


def expect_send_error(email=EMAIL):
    with pytest.raises(ProviderError) as caught:
        smtp.send_email(email)
    assert SMTP_PASSWORD not in str(caught.value)
    return caught.value


@pytest.mark.parametrize("scheme", ["smtp", "smtp+starttls", "smtps"])
@pytest.mark.parametrize("password", [SMTP_PASSWORD, "hasło-żółw"])
def test_an_email_is_delivered(set_env, tmp_path, scheme, password):
    with run_smtp_server(set_env, tmp_path, scheme, password=password) as mailbox:
        smtp.send_email(EMAIL._replace(to="ann@bücher.example"))
    [message] = mailbox.messages
    assert (message["From"], message["Message-ID"]) == ("AI Hub <hub@example.com>", "<one@example.com>")
    assert (mailbox.recipients, message.get_content()) == (["ann@xn--bcher-kva.example"], "Some text.\n")


@pytest.mark.parametrize("scheme", ["smtp+starttls", "smtps"])
def test_a_certificate_must_be_trusted_and_name_the_host(set_env, tmp_path, scheme):
    with run_smtp_server(set_env, tmp_path, scheme) as mailbox:
        set_env(AIHUB_SMTP_URL=mailbox.url.replace("localhost", "127.0.0.1"))
        assert "certificate is not trusted" in str(expect_send_error())
        set_env(AIHUB_SMTP_URL=mailbox.url, SSL_CERT_FILE=create_certificate(tmp_path, "other"))
        assert "certificate is not trusted" in str(expect_send_error())
    assert mailbox.received_passwords == []


def test_a_password_is_never_sent_in_the_clear(set_env, tmp_path):
    with run_smtp_server(set_env, tmp_path, "smtp") as mailbox:
        set_env(AIHUB_SMTP_URL=mailbox.url.replace("//", "//hub:secret@"))
        assert "STARTTLS" in str(expect_send_error())
    assert (mailbox.received_passwords, mailbox.attempted_messages) == ([], [])


def test_only_temporary_failures_are_retryable(set_env, tmp_path):
    with run_smtp_server(set_env, tmp_path) as mailbox:
        mailbox.replies += ["451 Busy", "554 Spam"]
        assert (expect_send_error().retryable, expect_send_error().retryable) == (True, False)
        error = expect_send_error(EMAIL._replace(to="nobody@example.com"))
        assert (error.retryable, "550 No such user" in str(error)) == (False, True)
        mailbox.password = "changed"
        assert (expect_send_error().retryable, "password" in str(expect_send_error())) == (False, True)
    assert expect_send_error().retryable


def test_subject_and_body_cannot_inject_headers_or_commands(set_env, tmp_path):
    with run_smtp_server(set_env, tmp_path, "smtp") as mailbox:

        @hypothesis_settings(max_examples=40)
        @example("Hi\r\nBcc: eve@example.com\r\n\r\n.\r\nQUIT")
        @example("=?utf-8?q?Hi=0D=0ABcc:_eve@example.com?=")
        @example("مرحبا " * 30)
        @given(st.text(st.characters(codec="utf-8"), max_size=150))
        def check_round_trip(text):
            smtp.send_email(EMAIL._replace(subject=f"A {text}", body=text))
            message = mailbox.messages[-1]
            assert (len(message.keys()), message["Bcc"]) == (9, None)
            assert (
                message["Subject"].split()
                == "".join(max(character, " ") for character in f"A {text}").split()
            )
            assert message.get_content().split() == text.split()

        check_round_trip()
    assert set(mailbox.recipients) == {"ann@example.com"}


@pytest.mark.parametrize(
    "variables",
    [
        {"AIHUB_SMTP_URL": "mail.example.com"},
        {"AIHUB_SMTP_URL": "smtp+tls://mail.example.com"},
        {"AIHUB_SMTP_URL": "smtps://hub:12/b@mail.example.com"},
        {"AIHUB_MAIL_FROM": "AI Hub"},
        {"AIHUB_PUBLIC_URL": "hub.example.com"},
    ],
)
def test_a_wrong_setting_is_refused(set_env, variables):
    set_env(**variables)
    with pytest.raises(ValidationError):
        get_settings()
